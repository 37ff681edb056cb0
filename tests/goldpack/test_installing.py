"""Goldpack as pip installs it: in a fresh environment, away from the checkout, without the scoring extra."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmark.exports import FORMATS
from tests.fixtures.providers import truth_first
from tests.fixtures.server import Server, wait_for
from tests.fixtures.team import pack_record, set_record
from tests.goldpack.remote import Person

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("goldpack-*.whl"))


def git_url(folder):
    """Of a repository that holds the working tree as it is now."""
    git = ["git", "--git-dir", folder / "goldpack.git", "--work-tree", ROOT]
    run("git", "init", "--bare", folder / "goldpack.git")
    run(*git, "add", "--all", cwd=ROOT)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    run(*git, *author, "commit", "--message", "All", cwd=ROOT)
    return f"git+{(folder / 'goldpack.git').as_uri()}"


@pytest.fixture(params=[wheel, git_url])
def environment(request, tmp_path, monkeypatch):
    folder = tmp_path / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    options = ["--no-compile", "--constraint", ROOT / "requirements.lock"]
    run(*PIP, "--python", folder, "install", *options, request.param(tmp_path))
    for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE"):
        monkeypatch.delenv(name, raising=False)
    return folder


def test_the_whole_chain_runs_without_the_checkout_or_torch(environment, tmp_path, crowded_folder, provider):
    modules = "import goldpack, importlib.util as util; print(goldpack.__file__, util.find_spec('torch'))"
    assert re.fullmatch(rf"{environment}/.* None\n", run(environment / "bin/python", "-Pc", modules))

    command = [environment / "bin/goldpack"]
    with Server(tmp_path, "--demo", command=command, cwd=crowded_folder) as server:
        admin = Person(server.url, "admin", server.logins["admin"])
        for path in ["/", "/status/", "/api/v1/docs/", "/projects/demo/", "/projects/demo/agreement/"]:
            page = admin.client.get(path)
            assets = re.findall(r'(?:src|href)="(/static/[^"]+)"', page.text)
            assert page.status_code == 200 and assets, path
            assert {admin.client.get(asset).status_code for asset in assets} == {200}
        assert admin.client.get("/api/v1/projects/demo/releases/").json()["count"] == 1

        admin.create_project(pack_record(), *(set_record(f"s{n}") for n in range(3)))
        admin.invite("first").label_pack(c2="weak")
        admin.invite("second").label_pack(c2="moderate")
        reports = [scheme["report"] for scheme in admin.get("agreement/")["schemes"] if scheme["report"]]
        assert sorted(report["pairs"][0]["agreement"] for report in reports) == [0.5, 1, 1]

        [dispute] = admin.get("items/?state=disputed")["results"]
        admin.post(f"items/{dispute['id']}/decision/", value="weak", reason="One study.")
        assert admin.post("items/accept/")["accepted"] == 4
        release = tmp_path / "release.json"
        release.write_bytes(admin.publish())
        server.cli("verify", release)

        provider.respond = truth_first
        server.cli(
            "endpoint", "add", "mock", "--provider=compatible", "--model=m", f"--base-url={provider.url}"
        )
        [judged] = admin.post("runs/", kind="judge", configs=[{"endpoint": "mock"}])["runs"]
        wait_for(lambda: admin.get(f"runs/{judged['id']}/")["progress"]["status"] == "finished")
        [published] = admin.get("releases/")["results"]
        board = admin.get(f"releases/{published['id']}/leaderboard/")["results"]
        assert {row["metrics"]["hit@1"]["value"] for row in board if "mock" in row["name"]} == {1}

        assert "shortest" in json.loads(server.cli("audit", release, "--json").stdout)["baselines"]
        for kind in FORMATS:
            export = f"/api/v1/projects/lab/releases/{published['id']}/exports/{kind}/"
            export += "?licence=MIT&creator=Lab&url=https://example.org/lab"
            wait_for(lambda: admin.client.get(export).status_code == 200)  # noqa: B023

        [local] = admin.post("runs/", kind="logit", configs=[{"model": "some/model"}])["runs"]
        assert "scoring extra" in local["progress"]["warning"]
        refused = server.cli("score", release, "--model=some/model", "--out=scores.jsonl", check=False)
        for text in (server.output, refused.stderr):
            assert re.search(rf"scoring extra.*{environment}/bin/python\S* -m pip install .*'torch", text)
    assert not (crowded_folder / "imported").exists()
