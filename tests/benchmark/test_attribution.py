"""Supplying a licence, a URL and a creator at export, and the exports that a server stores."""

import io
import json
import zipfile
from pathlib import Path

import pytest

from annotation.formats.canonical import canonical, sha256
from benchmark.downloads import MAX_VARIANTS, export_for
from goldpack.cli import main
from tests.fixtures.releases import label_and_settle
from tests.fixtures.team import PASSWORD

FORMAT_1 = Path(__file__).with_name("format-1.json")
ATTRIBUTION = {"url": "https://example.org/lab?a=1&b=2", "creator": "实验室 <Lab>"}


@pytest.fixture
def unattributed_release(team, publish):
    label_and_settle(team)
    return publish(licence="MIT")


def get_croissant(team, release, **query):
    return team.api(team.evaluator).get(
        f"/api/v1/projects/lab/releases/{release.pk}/exports/croissant/", query
    )


def read_attribution(archive_bytes):
    with zipfile.ZipFile(io.BytesIO(archive_bytes)) as archive:
        metadata = json.loads(archive.read("croissant.json"))
    return {"licence": metadata["license"], "url": metadata["url"], "creator": metadata["creator"]["name"]}


def test_export_api_requires_and_uses_attribution(team, unattributed_release):
    response = get_croissant(team, unattributed_release)
    assert response.status_code == 400 and "missing_attribution" in response.text
    for invalid in ({"url": "javascript:x"}, {"creator": " "}, {"creator": "\0"}, {"licence": "CC0-1.0"}):
        assert get_croissant(team, unattributed_release, **ATTRIBUTION | invalid).status_code == 400
    assert not unattributed_release.derived.exists()
    for supplied in (ATTRIBUTION, ATTRIBUTION | {"creator": "Another", "licence": "MIT"}):
        response = get_croissant(team, unattributed_release, **supplied)
        assert read_attribution(response.getvalue()) == supplied | {"licence": "MIT"}


def test_export_for_bounds_stored_variants(team, unattributed_release):
    exports = [
        export_for(team.evaluator, unattributed_release, "csv", {"creator": f"Lab {number}"})
        for number in range(MAX_VARIANTS + 2)
    ]
    assert list(unattributed_release.derived.order_by("pk")) == exports[-MAX_VARIANTS:]


@pytest.mark.parametrize("parameters", [None, {"writer_version": 1, "warnings": [], "attribution": {}}])
def test_export_for_replaces_export_of_earlier_writer(team, release, parameters):
    key = {"parameters": parameters, "parameters_hash": sha256(canonical(parameters))} if parameters else {}
    release.derived.create(kind="inspect", public=False, data=b"old", size=3, sha256=sha256(b"old"), **key)
    export = export_for(team.curator, release, "inspect")
    assert "goldpack_inspect.py" in zipfile.ZipFile(io.BytesIO(export.read())).namelist()
    assert release.derived.get() == export


def test_export_command_names_missing_options(tmp_path):
    command = ["export", str(FORMAT_1), "--format", "croissant", "--out", str(tmp_path / "out")]
    with pytest.raises(SystemExit, match="Supply --url, --creator"):
        main(command)
    with pytest.raises(SystemExit, match="http or https URL"):
        main([*command, "--url", "example.org", "--creator", "Lab"])
    assert not (tmp_path / "out").exists()


def test_export_page_asks_for_missing_fields(team, unattributed_release, work, monkeypatch):
    monkeypatch.setattr("benchmark.downloads.SMALL", 0)
    client = team.browser(team.curator)
    url = f"/projects/lab/releases/{unattributed_release.pk}/exports/croissant/"
    assert list(client.get(url).context["form"].fields) == ["creator", "url"]
    form = client.get(url, ATTRIBUTION | {"url": "ftp://example.org"}).context["form"]
    assert form.errors and form["creator"].value() == ATTRIBUTION["creator"]

    assert client.get(url, ATTRIBUTION).context["made"] is None
    work()
    poll = client.get(url, ATTRIBUTION, headers={"HX-Request": "true"})
    assert f'href="{url}?url=' in poll.text
    assert read_attribution(client.get(url, ATTRIBUTION).getvalue()) == ATTRIBUTION | {"licence": "MIT"}


def test_export_page_downloads_in_browser(page, live_server, unattributed_release, log_in, assert_accessible):
    log_in(page, live_server.url, "curator", PASSWORD)
    page.goto(f"{live_server.url}/projects/lab/releases/{unattributed_release.pk}/")
    page.get_by_role("link", name="Croissant").click()
    assert_accessible(page)
    page.get_by_label("Home page").fill(ATTRIBUTION["url"])
    for creator in ("A typo", ATTRIBUTION["creator"]):
        page.get_by_label("Creator").fill(creator)
        with page.expect_download() as download:
            page.get_by_role("button", name="Export").click()
        assert read_attribution(download.value.path().read_bytes())["creator"] == creator
