"""Stored exports follow the state of their release."""

import io
import zipfile

import pytest

from benchmark import deriving
from benchmark.actions.publishing import withdraw_release
from benchmark.downloads import export_for
from benchmark.exports import FORMATS


def read_archive(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return b"".join(archive.read(name) for name in archive.namelist())


def test_export_stored_before_withdrawal_shows_withdrawal(release, team):
    client = team.api(team.curator)
    urls = [f"/api/v1/projects/lab/releases/{release.pk}/exports/{kind}/" for kind in FORMATS]
    etags = {}
    for url in urls:
        response = client.get(url)
        assert b"withdrawn" not in read_archive(response.getvalue())
        etags[url] = response["ETag"]
    withdraw_release(team.admin, release, "The gold is wrong.")
    for url in urls:
        response = client.get(url, headers={"If-None-Match": etags[url]})
        assert b"Reason: The gold is wrong." in read_archive(response.getvalue()), url
        assert "lab-v1-withdrawn" in response["Content-Disposition"]
    assert release.derived.count() == len(FORMATS)
    response = client.get(f"/api/v1/projects/lab/releases/{release.pk}/file/")
    assert "lab-v1-withdrawn.json" in response["Content-Disposition"]
    assert response.getvalue() == release.file().read()


def test_export_for_resumes_interrupted_export_without_worker(release, team, monkeypatch):
    def exit_process(derived):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(deriving, "_derive", exit_process)
        export_for(team.curator, release, "csv")
    assert export_for(team.curator, release, "csv").size > 0
