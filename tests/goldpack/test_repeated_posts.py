"""Every POST route in access.txt, sent twice under one key."""

import io
from urllib.parse import parse_qsl

import pytest
from django.apps import apps
from django.db import transaction

from accounts.database import fetch
from accounts.models import Member
from annotation.actions.editing import archive_pack
from annotation.models import BulkJob
from perf.tour.visitor import fields_in
from tests.fixtures.pdfs import STUDY
from tests.fixtures.team import PASSWORD, jsonl, pack_record
from tests.goldpack.routes import NAME, all_rules
from tests.goldpack.world import World

CSRF_TOKEN = "t" * 64
# A login has its own throttle. A preview holds a new copy of its file, so that it is never stale.
IGNORED_TABLES = {"accounts_loginattempt", "accounts_idempotencyrecord", "annotation_upload"}
PACKS = ("packs.jsonl", jsonl(pack_record("new")))
PDF = ("paper.pdf", STUDY)
BIBLIOGRAPHY = ("papers.csv", b"Title\nA new paper")
CANDIDATES = [{"text": "One.", "is_gold": True}, {"text": "Two."}]
LABELS = [{"id": "yes", "name": "Yes"}, {"id": "no", "name": "No"}]
# Values that make a request valid, beside those that its page shows. Each must then change the database.
VALUES = {
    "password/": {"old_password": PASSWORD, "new_password1": "x" * 12 + "1", "new_password2": "x" * 12 + "1"},
    "~/items/{item}/": {"value": "!", "reason": "A reason."},
    "~/import/confirm/": {"on_conflict": "refuse"},
    "~/library/import/confirm/": {},
    "~/library/{reference}/pdf/": {"pdf": PDF},
    "~/packs/{pack}/papers/{paper}/upload/": {"pdf": PDF},
    "~/packs/{pack}/subjects/{conclusion}/": {"text": "A new wording.", "reopen": "on"},
    "~/packs/{pack}/subjects/{conclusion}/remove/": {"reopen": "on"},
    "~/prompts/judge/": {"version": "new"},
    "~/releases/new/": {},
    "~/library/new/": {"title": "A new paper"},
    "~/library/{reference}/edit/": {"title": "A new title"},
    "~/packs/new/": {"question": "New?"},
    "~/packs/{pack}/edit/": {"title": "A new title"},
    "~/packs/{pack}/new/{subject_kind}/": {"text": "A new conclusion."},
    "~/packs/{pack}/proposals/{proposal}/": {"decline": "on"},
    "~/releases/{release}/withdraw/": {"reason": "A reason."},
    "~/rounds/new/everything/": {"name": "New", "raters": 3, "open": "on"},
    "~/rounds/new/subset/": {"name": "New", "size": 1, "open": "on"},
    "~/rounds/{round}/switch/": {"closed": "on"},
    "~/schemes/new/": {"name": "New", "question": "New?", "label_name": ["Yes", "No"]},
    "~/schemes/{scheme}/edit/": {"rule": "A new rule."},
    "~/sets/new/": {"question": "New?", "candidate": ["One.", "Two."], "true": 0},
    "~/sets/{set}/edit/": {"title": "A new title"},
    "~/settings/": {"name": "New"},
    "~/team/": {"role": "annotator"},
    "~/tokens/": {"name": "New"},
    "api/~/imports/": {"file": PACKS},
    "api/~/invitations/": {"role": "annotator"},
    "api/~/library/": {"title": "A new paper"},
    "api/~/packs/": {"question": "New?"},
    "api/~/releases/{release}/withdrawal/": {"reason": "A reason."},
    "api/~/library/import/": {"file": BIBLIOGRAPHY},
    "api/~/prompts/": {"family": "judge", "version": "new", "text": "{{question}} {{candidates}}"},
    "api/~/releases/": {},
    "api/~/sets/": {"question": "New?", "content": {"candidates": CANDIDATES}},
    "api/~/packs/{pack}/subjects/": {"kind": "gap", "content": {"text": "A new gap."}},
    "api/~/rounds/": {"name": "New", "raters": 3},
    "api/~/runs/": {"kind": "audit", "configs": [{}]},
    "api/~/schemes/": {"id": "new", "name": "New", "question": "New?", "subject": "gap", "labels": LABELS},
    "api/~/tokens/": {"name": "New"},
}
# These confirm a preview, which is posted first with this file.
PREVIEW_FILES = {"~/import/confirm/": PACKS, "~/library/import/confirm/": BIBLIOGRAPHY}


def count_writes():
    """Return each table's row count and newest row version, which any insert, update or delete changes."""
    tables = {model._meta.db_table for model in apps.get_models()} - IGNORED_TABLES - {"django_session"}
    queries = (f"SELECT '{table}', count(*), max(xmin::text::bigint) FROM {table}" for table in tables)
    return sorted(fetch(" UNION ALL ".join(queries), {}))


def build_sender(rule, client, rows):
    url = next(rule.addresses(rows))
    body = NAME.sub(lambda match: str(rows[match[1]]), rule.body)
    values = VALUES.get(rule.place, {"file": PDF} if body == "file" else {})
    headers = {"Idempotency-Key": "key"} if rule.is_api else {}
    if rule.is_api and "file" not in values:
        return lambda: client.post(url, values or body or {}, "application/json", headers=headers)
    if not rule.is_api:
        if rule.place in PREVIEW_FILES:
            page = client.post(url.removesuffix("confirm/"), {"file": open_file(PREVIEW_FILES[rule.place])})
        else:
            page = client.get(url)
        shown = fields_in(page.getvalue()) if page.status_code == 200 else {}
        values = shown | dict(parse_qsl(body)) | values | {"csrfmiddlewaretoken": CSRF_TOKEN}
    return lambda: client.post(url, {name: open_file(each) for name, each in values.items()}, headers=headers)


def open_file(value):
    if not isinstance(value, tuple):
        return value
    file = io.BytesIO(value[1])
    file.name = value[0]
    return file


def describe_response(response):
    return response.status_code, response.get("Location"), response.getvalue()


@pytest.mark.slow
def test_repeated_post_has_no_second_effect(team, work, provider, tiny_model):
    provider.register(open_to_tokens=True)
    world = World(team, work, provider, tiny_model)
    # Someone who labels is refused whatever would show them gold.
    Member.objects.filter(pk=team.admin.pk).update(labels=False)
    rows = world.rows_of(team.admin)
    rules = [rule for rule in all_rules() if rule.method == "POST"]
    assert set(VALUES) <= {rule.place for rule in rules}
    failures = []
    for rule in rules:
        with transaction.atomic():
            # Pending work and open disputes block publishing.
            if rule.place.endswith(("~/releases/new/", "~/releases/")):
                team.project.publications.filter(pk=rows["publication"]).delete()
                BulkJob.objects.all().delete()
                archive_pack(team.admin, team.pack("disputed"), archived=True)
            send = build_sender(rule, team.browser(team.admin), rows)
            before = count_writes()
            first = send()
            after_first = count_writes()
            second = send()
            if count_writes() != after_first:
                failures.append(f"{rule.place}: the repeat wrote to the database")
            if after_first != before:
                if describe_response(first) != describe_response(second):
                    failures.append(f"{rule.place}: the repeat got another response")
            elif rule.place in VALUES:
                failures.append(f"{rule.place}: no effect, status {first.status_code}")
            transaction.set_rollback(True)
    assert not failures, "\n".join(failures)
