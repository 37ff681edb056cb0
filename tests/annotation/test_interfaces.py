"""Import, labelling and adjudication through the API, the import page and the commands."""

import io
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotation.actions.adjudication import accept_agreed, with_answers
from annotation.actions.labelling import Answer
from annotation.api.items import ItemSerializer
from annotation.models import Pack, Upload
from goldpack.cli import main
from tests.fixtures.team import PASSWORD, jsonl, pack_record, set_record

API = "/api/v1/projects/lab"


def upload(*records):
    return SimpleUploadedFile("packs.jsonl", jsonl(*records))


def test_from_import_to_gold_through_the_api(team):
    curator = team.api(team.curator)
    for preview, packs in [(True, 0), (False, 1)]:
        sent = {"file": upload(pack_record()), "preview": preview}
        assert curator.post(f"{API}/imports/", sent, format="multipart").json()["new"] == 1
        assert Pack.objects.count() == packs

    for member, choice in [(team.ann, 0), (team.bob, 1)]:
        api = team.api(member)
        pack = api.post(f"{API}/labelling/next/").json()["pack"]
        for item in pack["items"]:
            value = list(item["choices"])[choice if item["subject"] == "c2" else 0]
            assert api.put(f"{API}/items/{item['id']}/label/", {"value": value}).json()["revision"] == 1
        assert all(item["answer"] for item in api.get(f"{API}/labelling/{pack['id']}/").json()["items"])
        waiting = team.api(team.cat).post(f"{API}/labelling/next/").json() if choice else None
        assert api.post(f"{API}/labelling/{pack['id']}/hand-in/").status_code == 204
    assert waiting == {"pack": None, "held_by_others": True}

    [dispute] = curator.get(f"{API}/items/?state=disputed").json()["results"]
    assert [(label["annotator"], label["value"]) for label in dispute["labels"]] == [
        ("ann", "moderate"),
        ("bob", "weak"),
    ]
    ruling = {"value": "weak", "reason": "One clinic."}
    assert curator.post(f"{API}/items/{dispute['id']}/decision/", ruling).status_code == 201
    assert curator.post(f"{API}/items/accept/").json() == {"accepted": 4}
    assert curator.get(f"{API}/items/?state=settled").json()["count"] == 5


def test_the_export_has_every_item_in_the_documented_shape(team, monkeypatch):
    monkeypatch.setattr("annotation.item_json.BATCH", 2)
    team.load(pack_record(), pack_record("p2"))
    team.label(team.ann, c1=Answer("weak", 'A "note"\nof two lines, in 中文.'))
    team.label(team.bob)
    team.label(team.ann, "p2", hand_in=False)
    accept_agreed(team.curator)
    api = team.api(team.curator)

    def exported(query=""):
        return [json.loads(line) for line in api.get(f"{API}/items/export/{query}").getvalue().splitlines()]

    documented = ItemSerializer(with_answers(team.project.items.order_by("id")), many=True).data
    assert exported() == api.get(f"{API}/items/").json()["results"] == json.loads(json.dumps(documented))
    assert [len(item["labels"]) for item in exported()] == [2] * 5 + [0] * 5
    assert [item["subject"]["key"] for item in exported("?state=disputed")] == ["c1"]


def test_renaming_a_project_keeps_its_description_and_notice(team):
    admin, texts = team.api(team.admin), {"description": "A pilot.", "notice": "Model-labelled."}
    admin.put(f"{API}/", {"name": "Lab", **texts}, format="json")
    renamed = admin.put(f"{API}/", {"name": "Other"}, format="json").json()
    assert renamed.items() >= {"name": "Other", **texts}.items()
    admin.put(f"{API}/", {"name": "Other", "notice": ""}, format="json")
    assert admin.get(f"{API}/").json().items() >= (texts | {"notice": ""}).items()


def test_the_page_previews_and_then_imports(team):
    browser = team.browser(team.curator)
    refused = browser.post("/projects/lab/import/", {"file": upload(pack_record(question=""))})
    assert "packs.jsonl, row 1, field question: is empty" in refused.text

    preview = browser.post("/projects/lab/import/", {"file": upload(pack_record(), set_record())})
    assert "1 pack and 1 hypothesis set" in preview.text
    assert not Pack.objects.exists()
    confirmation = preview.context["form"].initial | {"on_conflict": "refuse"}
    assert team.browser(team.admin).post("/projects/lab/import/confirm/", confirmation).status_code == 400
    assert browser.post("/projects/lab/import/confirm/", confirmation).status_code == 302
    assert (Pack.objects.count(), Upload.objects.count()) == (2, 0)


def test_the_commands_set_up_a_project_and_import(db, tmp_path, capsys, monkeypatch, client):
    def goldpack(*args):
        main([str(arg) for arg in args])
        return capsys.readouterr().out.strip()

    generated = goldpack("user", "create", "pat", "--site-admin")
    assert client.login(username="pat", password=generated)
    assert goldpack("project", "create", "Drug Trials") == "drug-trials"
    goldpack("user", "create", "sam")
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{PASSWORD}\n"))
    assert goldpack("user", "password", "sam", "--password-stdin") == ""
    assert client.login(username="sam", password=PASSWORD)
    goldpack("user", "add", "sam")
    assert goldpack("user", "list") == "pat\tadmin\tactive\nsam\tannotator\tactive"

    file = tmp_path / "packs.jsonl"
    file.write_bytes(jsonl(pack_record()))
    with pytest.raises(SystemExit, match="needs the role of curator or admin"):
        goldpack("import", file, "--as", "sam")
    assert "1 new" in goldpack("import", file, "--preview")
    assert [json.loads(goldpack("import", file, "--json"))["new"] for _ in range(2)] == [1, 0]

    headers = {"Authorization": f"Bearer {goldpack('user', 'token', '--as', 'sam')}"}
    assert client.get("/api/v1/projects/drug-trials/", headers=headers).json()["role"] == "annotator"


def test_query_counts_do_not_grow_with_the_data(team):
    def add_disputed_packs(*keys):
        team.load(*map(pack_record, keys))
        for key in keys:
            team.label(team.ann, key)
            team.label(team.bob, key, c1="weak", c2="weak")

    def queries(browser, path):
        with CaptureQueriesContext(connection) as captured:
            assert browser.get(path).status_code == 200
        return len(captured)

    add_disputed_packs("p1")
    curator = team.browser(team.curator)
    paths = ["/projects/lab/", "/projects/lab/disputes/", f"/projects/lab/items/{team.item('c1').pk}/"]
    paths += [f"{API}/items/"]
    few = [queries(curator, path) for path in paths]
    add_disputed_packs("p2", "p3", "p4")
    assert all(queries(curator, path) <= before + 1 for path, before in zip(paths, few, strict=True))


def test_the_preview_says_that_a_new_scheme_reopens_packs(team):
    labels = [{"id": name, "name": name} for name in ("low", "high")]
    scheme = {"id": "bias", "name": "Bias", "subject": "paper", "question": "How biased?", "labels": labels}
    for record, warned in [(pack_record(), False), (scheme, True)]:
        preview = team.browser(team.curator).post("/projects/lab/import/", {"file": upload(record)})
        assert ("go back to their annotators" in preview.text) == warned


def test_someone_who_starts_to_label_is_told_which_packs_are_lost_to_them(team):
    team.load(pack_record("p1"), pack_record("p2"))
    team.label(team.ann, "p1")
    browser = team.browser(team.admin)
    row = next(row for row in browser.get("/projects/lab/team/").context["rows"] if row.member == team.admin)
    sent = {field.html_name: field.value() for field in row} | {row.add_prefix("labels"): "on"}
    page = browser.post("/projects/lab/team/", sent, follow=True)
    assert "admin could already see labels or gold in 1 pack," in page.text
    assert "active: yes, labels: yes" in browser.get("/projects/lab/events/").text
