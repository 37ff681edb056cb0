"""Releases through the API, the pages and the command."""

import datetime
import hashlib
import io
import re
import zipfile

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts import queues
from annotation.actions.adjudication import decide
from annotation.actions.team import reveal
from benchmark import blobs, downloads, tasks
from benchmark.models import Release
from goldpack.cli import main
from tests.fixtures.releases import label_and_settle
from tests.fixtures.team import PASSWORD, pack_record, set_record

API = "/api/v1/projects/lab/"
PAGES = "/projects/lab/releases/"


def test_publishing_by_api(team, work):
    label_and_settle(team)
    client = team.api(team.admin)
    assert client.get(f"{API}releases/next/").json()["gold"] == 10
    asked = client.post(f"{API}releases/", {"notes": "First.", "dev_percent": 20})
    assert (asked.status_code, asked.json()["state"], asked.json()["served"]) == (202, "waiting", False)
    work()
    pk = client.get(f"{API}publications/{asked.json()['id']}/").json()["release"]
    assert client.get(f"{API}releases/{pk}/").json()["notes"] == "First."
    assert client.get(f"{API}releases/{pk}/summary/").json()["labellers"] == [["person", 2]]
    assert client.delete(f"{API}publications/{asked.json()['id']}/").status_code == 409
    withdrawn = client.post(f"{API}releases/{pk}/withdrawal/", {"reason": "Too soon."}).json()
    assert withdrawn["withdrawal"]["reason"] == "Too soon."
    assert client.get(f"{API}releases/{pk}/file/").status_code == 200
    assert team.api(team.evaluator).get(f"{API}releases/").json()["count"] == 0


def test_bad_requests_are_refused(release, team):
    client = team.api(team.admin)
    for body in (
        [],
        {"seed": 2**40},
        {"notes": "\0"},
        {"dev_percent": 100},
        {"hiden": True},
        {"licence": None},
    ):
        assert client.post(f"{API}releases/", body).status_code == 400, body
    for part in (f"{10**30}/", f"{release.pk}/exports/diff/", f"{release.pk}/changes-since/{10**30}/"):
        assert client.get(f"{API}releases/{part}").status_code == 404, part


def test_downloading_with_an_etag(release, team, client, monkeypatch):
    monkeypatch.setattr(blobs, "PIECE", 1_000)
    token, address = team.api(team.evaluator), f"{API}releases/{release.pk}/file/"
    [listed] = token.get(f"{API}releases/").json()["results"]
    response = token.get(address)
    assert hashlib.sha256(response.getvalue()).hexdigest() == listed["file"]["sha256"] == release.sha256
    assert response["ETag"] == f'"{release.sha256}"'
    assert token.get(address, headers={"If-None-Match": response["ETag"]}).status_code == 304
    assert client.get("/api/v1/release-schema/").json()["title"] == "Goldpack release"


def with_gold(release):
    pk = release.pk
    return [
        *(
            f"{API}releases/{pk}/{part}"
            for part in ("file/", "exports/csv/", f"changes-since/{pk}/", "summary/")
        ),
        *(f"{PAGES}{pk}/{part}" for part in ("file/", "exports/csv/", f"diff/?with={pk}")),
    ]


def test_annotators_and_outsiders_get_nothing(release, team):
    for member, status in ((team.ann, 403), (team.outsider, 404)):
        client = team.browser(member)
        for address in [
            *with_gold(release),
            f"{API}releases/",
            PAGES,
            f"{PAGES}{release.pk}/",
            f"{PAGES}new/",
        ]:
            assert client.get(address).status_code == status, address


def test_an_admin_who_labels_publishes_but_sees_no_gold(team, work):
    admin = team.add("boss", "admin", labels=True)
    label_and_settle(team)
    client = team.browser(admin)
    client.post(f"{PAGES}new/", {"seed": 0, "dev_percent": 0})
    work()
    release = Release.objects.get()
    assert {client.get(address).status_code for address in with_gold(release)} == {403}
    page = client.get(f"{PAGES}{release.pk}/").text
    assert "hidden from you" in page
    assert "Moderate" not in page
    reveal(admin)
    assert {client.get(address).status_code for address in with_gold(release)} == {200}


def test_large_exports_and_diffs_are_made_once_on_a_worker(release, team, work, monkeypatch):
    monkeypatch.setattr(downloads, "SMALL", 0)
    client = team.api(team.evaluator)
    addresses = [
        f"{API}releases/{release.pk}/{part}/" for part in ("exports/csv", f"changes-since/{release.pk}")
    ]
    assert [client.get(address).status_code for address in addresses * 2] == [202] * 4
    assert "No worker serves" in team.browser(team.curator).get(f"{PAGES}{release.pk}/exports/csv/").text
    connection.run_on_commit.clear()
    tasks.sweep()
    assert work() == 2
    assert "labels.csv" in zipfile.ZipFile(io.BytesIO(client.get(addresses[0]).getvalue())).namelist()
    assert client.get(addresses[1]).json()["count"] == work() == 0


def test_an_export_that_cannot_be_made_says_why(team, publish):
    team.load(set_record(background="x" * 40_000))
    address = f"releases/{publish().pk}/exports/xlsx/"
    assert "Export CSV instead" in team.api(team.curator).get(API + address).json()["error"]["message"]
    assert "Export CSV instead" in team.browser(team.curator).get(f"/projects/lab/{address}").text


@pytest.mark.slow
def test_query_counts_do_not_grow(release, team, publish):
    client = team.browser(team.admin)

    def queries():
        with CaptureQueriesContext(connection) as captured:
            for address in (PAGES, f"{PAGES}new/", f"{PAGES}{release.pk}/", f"{API}releases/"):
                assert client.get(address).status_code == 200
        return len(captured)

    team.load(set_record("more"))
    publish()
    before = queries()
    for number in range(2):
        team.load(pack_record(f"more{number}"))
        publish()
    assert queries() == before


def test_the_command(study, tmp_path, capsys):
    def run(*args):
        main(["release", *map(str, args), "--project", "lab"])
        return capsys.readouterr()

    assert re.match(r"3 packs, .*10 gold labels", run("check").out)
    done = run("publish", "--hidden", "--licence", "MIT", "--out", tmp_path / "full.json")
    assert "Published version 1" in done.out
    assert "Excluded by a curator" in done.err
    assert (tmp_path / "full.json").read_bytes() == Release.objects.get().file().read()
    assert '"view":"public"' in run("download", "--public").out
    run("withdraw", 1, "--reason", "A test.")
    assert "withdrawn" in run("list").out
    with pytest.raises(SystemExit, match="no such release"):
        run("download")


def test_in_a_browser(page, live_server, study, work, log_in, assert_accessible, monkeypatch):
    monkeypatch.setattr(queues, "SILENCE", datetime.timedelta(hours=1))
    log_in(page, live_server.url, "admin", PASSWORD)
    page.goto(live_server.url + PAGES)
    assert_accessible(page)
    for version in (1, 2):
        page.goto(f"{live_server.url}{PAGES}new/")
        assert_accessible(page)
        page.fill("[name=notes]", "<b>Notes</b> stay text.")
        page.get_by_role("button", name="Publish").click()
        if version == 1:
            page.get_by_text("No worker serves this queue").wait_for()
            assert_accessible(page)
            queues.heartbeat("test", [queues.DEFAULT])
        page.get_by_text("Waiting for a worker to be free").wait_for()
        work()
        page.get_by_text(f"Version {version} is published").wait_for()
        item = study.item("c1")
        decide(study.curator, item, "weak", "A second look.", replaces=item.gold_id)
    assert page.get_by_text("<b>Notes</b> stay text.").is_visible()
    assert_accessible(page)
    address = page.url

    monkeypatch.setattr(downloads, "SMALL", 0)
    page.get_by_role("link", name="Hugging Face").click()
    page.get_by_text("A worker is making the export").wait_for()
    work()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.suggested_filename == "lab-v2-huggingface.zip"
    assert_accessible(page)

    page.goto(address)
    page.get_by_role("button", name="Compare").click()
    page.get_by_text("A worker is comparing").wait_for()
    work()
    page.get_by_role("link", name="Gold (1)").click()
    page.locator("td ins", has_text="weak").wait_for()
    assert_accessible(page)

    page.goto(address)
    page.get_by_text("Withdraw this version").click()
    page.fill("[name=reason]", "Published too soon.")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Withdraw").click()
    page.get_by_text("Published too soon.").wait_for()
    page.goto(live_server.url + PAGES)
    assert_accessible(page)
