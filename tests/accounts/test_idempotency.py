"""Repeated POST requests. tests/goldpack/test_repeated_posts.py covers every route."""

import datetime
import re
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth import get_user
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from accounts.actions.members import invite
from accounts.database import fetch
from accounts.idempotency import middleware
from accounts.idempotency.records import NONCE_BYTES, RETENTION
from accounts.models import IdempotencyRecord, Token, User
from accounts.pages import tokens as token_pages
from annotation.actions.labelling import take_pack
from tests.fixtures.server import wait_for
from tests.fixtures.team import PASSWORD, jsonl, pack_record

TOKENS_URL = "/projects/lab/tokens/"
INVITATIONS_API_URL = "/api/v1/projects/lab/invitations/"
KEY_HEADERS = {"Idempotency-Key": "1"}


def load_form(client, url=TOKENS_URL, **values):
    """Return a body with the CSRF token of a newly rendered page."""
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(url).text)[1]
    return {"csrfmiddlewaretoken": token, **values}


def load_token_form(client):
    return load_form(client, name="script", days=5)


def get_secret(response):
    return re.search(r"gp_[\w-]+", response.text)[0]


def count_tokens():
    return Token.objects.filter(name="script").count()


@pytest.fixture
def admin_client(team):
    return team.browser(team.admin)


def test_form_repeat_gets_first_response(admin_client):
    body = load_token_form(admin_client)
    first, second = (admin_client.post(TOKENS_URL, body) for _ in range(2))
    assert count_tokens() == 1
    assert second.content == first.content and get_secret(second)
    assert second["Idempotent-Replayed"] == "true"
    assert "no-store" in second["Cache-Control"] and "Content-Security-Policy" in second


def test_form_from_new_page_or_with_other_values_takes_effect(admin_client):
    body = load_token_form(admin_client)
    bodies = [body, body | {"days": 6}, load_token_form(admin_client)]
    assert len({get_secret(admin_client.post(TOKENS_URL, each)) for each in bodies}) == count_tokens() == 3


def test_form_with_unmasked_csrf_token_is_not_deduplicated(admin_client):
    body = load_token_form(admin_client) | {
        "csrfmiddlewaretoken": admin_client.cookies["goldpack_csrf"].value
    }
    for _ in range(2):
        admin_client.post(TOKENS_URL, body)
    assert count_tokens() == 2


def test_submission_key_outlasts_csrf_token_and_sets_receipt(admin_client):
    key = "k" * 64
    for _ in range(2):
        response = admin_client.post(TOKENS_URL, load_token_form(admin_client) | {"idempotency_key": key})
        assert f"goldpack_receipt_{key}" in response.cookies
    assert count_tokens() == 1
    invalid = admin_client.post(TOKENS_URL, {"idempotency_key": key, "name": "script", "days": 0})
    assert f"goldpack_receipt_{key}" not in invalid.cookies


def test_response_is_not_replayed_to_other_user_or_after_logout(team, admin_client):
    body = load_token_form(admin_client)
    secret = get_secret(admin_client.post(TOKENS_URL, body))
    assert get_secret(team.browser(team.curator).post(TOKENS_URL, body)) != secret
    admin_client.logout()
    assert admin_client.post(TOKENS_URL, body).url.startswith("/login/")


def test_record_holds_no_readable_secret_or_key(admin_client):
    body = load_token_form(admin_client)
    secret = get_secret(admin_client.post(TOKENS_URL, body))
    [[row, encrypted]] = fetch("SELECT r::text, encrypted_response FROM accounts_idempotencyrecord r", {})
    assert body["csrfmiddlewaretoken"] not in row and secret.encode() not in encrypted
    with pytest.raises(zlib.error):
        zlib.decompress(encrypted[NONCE_BYTES:])


def test_replayed_redirect_shows_message_once(team, admin_client):
    url = f"/projects/lab/team/invitations/{invite(team.admin, 'annotator')[0].pk}/withdraw/"
    body = load_form(admin_client)
    admin_client.post(url, body)
    # After a double click, the browser may or may not have processed the first response's cookies.
    for is_first_response_lost in (False, True):
        if is_first_response_lost:
            admin_client.cookies.pop("messages")
        assert admin_client.post(url, body, follow=True).text.count("The invitation is withdrawn.") == 1


def test_retry_after_refusal_takes_effect(team, admin_client):
    body = load_token_form(admin_client) | {"evaluation": "on"}
    team.project.members.filter(pk=team.admin.pk).update(labels=True)
    admin_client.post(TOKENS_URL, body)
    assert count_tokens() == 0
    team.project.members.filter(pk=team.admin.pk).update(labels=False)
    admin_client.post(TOKENS_URL, body)
    assert count_tokens() == 1


@pytest.mark.parametrize(("module", "name"), [(token_pages, "render"), (middleware, "save_response")])
def test_retry_after_crash_takes_effect_once(admin_client, monkeypatch, module, name):
    body = load_token_form(admin_client)
    admin_client.raise_request_exception = False
    with monkeypatch.context() as patch:
        patch.setattr(module, name, lambda *args: 1 / 0)
        assert admin_client.post(TOKENS_URL, body).status_code == 500
    assert count_tokens() == 0
    assert get_secret(admin_client.post(TOKENS_URL, body)) and count_tokens() == 1


def test_preview_is_computed_again(team, admin_client):
    body = load_form(admin_client)
    for _ in range(2):
        file = SimpleUploadedFile("packs.jsonl", jsonl(pack_record()))
        response = admin_client.post("/projects/lab/import/", body | {"file": file})
        assert response.context["summary"].packs == 1
        assert "Idempotent-Replayed" not in response


@pytest.mark.django_db(transaction=True)
def test_concurrent_repeat_waits_for_first_response(team, admin_client, monkeypatch):
    body = load_token_form(admin_client)
    create_token = token_pages.create_token
    is_repeat_waiting = threading.Event()

    def create_token_after_repeat_arrives(*args, **kwargs):
        assert is_repeat_waiting.wait(30)
        return create_token(*args, **kwargs)

    def post_form(client):
        try:
            return client.post(TOKENS_URL, body)
        finally:
            connection.close()

    monkeypatch.setattr(token_pages, "create_token", create_token_after_repeat_arrives)
    with ThreadPoolExecutor() as pool:
        responses = pool.map(post_form, [team.browser(team.admin) for _ in range(2)])
        wait_for(lambda: fetch("SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted", {}))
        is_repeat_waiting.set()
        assert len({get_secret(response) for response in responses}) == count_tokens() == 1


def test_join_repeat_logs_in_when_first_response_was_lost(team):
    url = f"/join/{invite(team.admin, 'annotator')[1]}/"
    body = load_form(Client(), url, username="dana", password=PASSWORD)
    for client in (Client(), Client()):
        assert client.post(url, body).url == "/projects/lab/"
        assert get_user(client) == User.objects.get(username="dana")


def test_expired_records_are_ignored_and_deleted(admin_client):
    bodies = [load_token_form(admin_client) for _ in range(2)]
    for body in bodies:
        admin_client.post(TOKENS_URL, body)
    IdempotencyRecord.objects.update(created_at=timezone.now() - RETENTION - datetime.timedelta(seconds=1))
    for _ in range(2):
        admin_client.post(TOKENS_URL, bodies[0])
    assert (count_tokens(), IdempotencyRecord.objects.count()) == (3, 1)


def test_api_repeat_gets_first_response(team):
    api = team.api(team.admin)
    first, second = (api.post(INVITATIONS_API_URL, {"role": "admin"}, headers=KEY_HEADERS) for _ in range(2))
    assert (second.status_code, second.json()) == (201, first.json())
    assert team.project.invitations.count() == 1


def test_api_key_with_other_body_is_conflict(team):
    api = team.api(team.admin)
    assert api.post(INVITATIONS_API_URL, {"role": "king"}, headers=KEY_HEADERS).status_code == 400
    assert api.post(INVITATIONS_API_URL, {"role": "admin"}, headers=KEY_HEADERS).status_code == 201
    response = api.post(INVITATIONS_API_URL, {"role": "curator"}, headers=KEY_HEADERS)
    assert (response.status_code, response.json()["error"]["code"]) == (409, "conflict")


def test_api_key_covers_file_content(team):
    api = team.api(team.curator)

    def import_pack(key):
        file = SimpleUploadedFile("packs.jsonl", jsonl(pack_record(key)))
        return api.post("/api/v1/projects/lab/imports/", {"file": file}, "multipart", headers=KEY_HEADERS)

    first = import_pack("p1")
    assert first.json()["new"] == 1 and import_pack("p1").json() == first.json()
    assert import_pack("p2").status_code == 409


def test_api_key_is_scoped_to_valid_token(team):
    clients = [team.api(team.admin), team.api(team.admin)]
    for api in clients:
        api.post(INVITATIONS_API_URL, {"role": "admin"}, headers=KEY_HEADERS)
    assert team.project.invitations.count() == 2
    Token.objects.update(revoked_at=timezone.now())
    assert clients[0].post(INVITATIONS_API_URL, {"role": "admin"}, headers=KEY_HEADERS).status_code == 401


@pytest.mark.parametrize(
    ("key", "content_type"), [("k" * 201, "application/json"), ("1", "multipart/form-data; boundary=")]
)
def test_api_bad_key_or_body_is_refused(team, key, content_type):
    response = team.api(team.admin).generic(
        "POST", INVITATIONS_API_URL, '{"role": "admin"}', content_type, headers={"Idempotency-Key": key}
    )
    assert (response.status_code, response.json()["error"]["code"]) == (400, "invalid")


def test_saving_label_makes_no_extra_query(team, settings):
    team.load(pack_record())
    take_pack(team.ann)

    def count_queries(subject):
        client = team.browser(team.ann)
        url = f"/api/v1/projects/lab/items/{team.item(subject).pk}/label/"
        with CaptureQueriesContext(connection) as queries:
            assert client.put(url, {"value": "weak"}, "application/json").status_code == 200
        return len(queries)

    query_count = count_queries("c1")
    settings.MIDDLEWARE = [name for name in settings.MIDDLEWARE if "idempotency" not in name]
    assert count_queries("c2") == query_count
