import datetime

import pytest
from django.db import IntegrityError, transaction
from django.test import Client
from django.utils import timezone
from rest_framework.test import APIClient

from accounts.database import execute, fetch
from accounts.models import Event, Token, User
from tests.fixtures.team import PASSWORD

API = "/api/v1/projects/lab"


def bearer(secret):
    return APIClient(headers={"Authorization": f"Bearer {secret}"})


def test_an_invitation_admits_one_person(team):
    link = team.browser(team.admin).post("/projects/lab/team/", {"role": "curator"}).context["link"]
    newcomer = Client()
    assert "is taken" in newcomer.post(link, {"username": "ANN", "password": PASSWORD}).text
    assert "too short" in newcomer.post(link, {"username": "dee", "password": "x"}).text
    assert newcomer.post(link, {"username": "dee", "password": PASSWORD}).url == "/projects/lab/"
    assert team.project.members.get(name="dee").role == "curator"
    assert Client().post(link, {"username": "eve", "password": PASSWORD}).status_code == 409
    assert not User.objects.filter(username="eve").exists()


def test_an_existing_account_joins_unless_the_link_is_withdrawn(team):
    admin, outsider = team.api(team.admin), team.browser(team.outsider)
    withdrawn, live = (admin.post(f"{API}/invitations/", {"role": "annotator"}).json() for _ in range(2))
    admin.delete(f"{API}/invitations/{withdrawn['invitation']['id']}/")
    assert outsider.post(withdrawn["link"]).status_code == 409
    assert outsider.post(live["link"]).status_code == 302
    assert team.project.members.get(name="outsider").labels


def test_a_token_is_stored_hashed_and_works_in_one_project_until_revoked(team):
    page = team.browser(team.outsider).post("/projects/other/tokens/", {"name": "script", "days": 30})
    secret, token = page.context["secret"], Token.objects.get(name="script")
    assert secret not in str(vars(token))
    assert [each["slug"] for each in bearer(secret).get("/api/v1/projects/").json()["results"]] == ["other"]
    assert bearer(secret).get(f"{API}/").status_code == 404
    assert bearer(secret).post("/api/v1/projects/other/tokens/", {"name": "heir"}).status_code == 403
    assert bearer(secret).delete(f"/api/v1/projects/other/tokens/{token.pk}/").status_code == 204
    assert bearer(secret).get("/api/v1/projects/").json()["error"]["code"] == "authentication_failed"


def test_a_token_stops_when_it_expires_or_its_member_is_deactivated(team):
    ann, bob = team.api(team.ann), team.api(team.bob)
    team.ann.tokens.update(expires_at=timezone.now() - datetime.timedelta(seconds=1))
    change = {"role": "annotator", "labels": True, "active": False}
    assert team.api(team.admin).put(f"{API}/members/{team.bob.pk}/", change).status_code == 200
    assert ann.get(f"{API}/").status_code == bob.get(f"{API}/").status_code == 401


def test_only_an_admin_who_does_not_label_makes_evaluation_tokens(team):
    wanted = {"name": "job", "evaluation": True}
    assert team.api(team.curator).post(f"{API}/tokens/", wanted).status_code == 403
    assert team.api(team.add("dee", "admin", labels=True)).post(f"{API}/tokens/", wanted).status_code == 403
    secret = team.api(team.admin).post(f"{API}/tokens/", wanted).json()["secret"]
    assert bearer(secret).get(f"{API}/").json()["role"] == "evaluator"


def test_a_project_keeps_an_admin(team):
    change = {"role": "curator", "labels": False, "active": True}
    assert team.api(team.admin).put(f"{API}/members/{team.admin.pk}/", change).status_code == 409
    team.admin.refresh_from_db()
    assert team.admin.is_admin


def test_only_a_site_admin_creates_projects(team):
    assert "Only a site admin" not in team.browser(team.admin).post("/", {"name": "Third"}, follow=True).text
    team.browser(team.curator).post("/", {"name": "Fourth"})
    assert sorted(Event.objects.filter(action="project.create").values_list("target", flat=True)) == [
        "Lab",
        "Other",
        "Third",
    ]


def test_the_audit_trail_cannot_be_changed(team):
    assert "member.add" in team.browser(team.admin).get("/projects/lab/events/").text
    for change in (lambda: Event.objects.update(action="x"), Event.objects.all().delete):
        with pytest.raises(IntegrityError), transaction.atomic():
            change()


def test_no_permanent_record_can_be_truncated(db):
    tables = fetch("SELECT tgrelid::regclass::text FROM pg_trigger WHERE tgname = 'refuse_changes'", {})
    assert ("accounts_event",) in tables
    for (table,) in tables:
        with pytest.raises(IntegrityError, match=table), transaction.atomic():
            execute(f"TRUNCATE {table} CASCADE", {})


def test_site_admins_read_the_events_that_belong_to_no_project(team, provider):
    provider.register()
    admin = team.browser(team.admin)
    admin.post("/accounts/", {"user": team.ann.user_id})
    events = admin.get("/api/v1/events/").json()["results"]
    assert [(each["user"], each["action"], each["target"]) for each in events[:2]] == [
        ("admin", "user.reset_link", "ann"),
        (None, "endpoint.register", "mock"),
    ]
    page = admin.get("/events/").text
    assert "user.reset_link" in page and "member.add" not in page


def test_every_error_has_one_shape(team):
    api = team.api(team.admin)
    answers = [
        api.post(f"{API}/invitations/", {"role": "king"}),
        api.post(f"{API}/invitations/", "[" * 100_000, content_type="application/json"),
        api.get(f"{API}/nothing/"),
        api.patch(f"{API}/"),
        APIClient().get(f"{API}/"),
    ]
    assert [answer.status_code for answer in answers] == [400, 400, 404, 405, 401]
    assert all(answer.json()["error"].keys() == {"code", "message", "details"} for answer in answers)
