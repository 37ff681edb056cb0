"""A demo installation goes through the chain, and contacts only what a site admin has named.

Python's audit hook does not see the sockets of C libraries, such as the connection to PostgreSQL.
"""

import os
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import requests

from benchmark.exports import FORMATS
from scoring.logit.hub import SETTING, may_download
from tests.fixtures.pdfs import STUDY
from tests.fixtures.server import Server, wait_for


class EmptyHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append((self.path, self.headers["User-Agent"]))
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()

    do_GET = do_POST = do_HEAD

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub():
    with HTTPServer(("127.0.0.1", 0), EmptyHub) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def watched(tmp_path, hub, tiny_model):
    """The model lab/held is in its cache. Unlike the demo's default, its setting lists no model."""
    held = tmp_path / "hf/hub/models--lab--held"
    shutil.copytree(tiny_model, held / "snapshots" / ("a" * 40))
    (held / "refs").mkdir()
    (held / "refs/main").write_text("a" * 40)
    env = {name: "" for name in os.environ if name.lower().endswith("_proxy") or name == "HF_HUB_OFFLINE"} | {
        "PYTHONPATH": str(Path(__file__).with_name("watched")),
        "WATCH_LOG": str(tmp_path / "watch.log"),
        "HF_HOME": str(tmp_path / "hf"),
        "HF_HUB_CACHE": str(held.parent),
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        SETTING: "",
    }
    with Server(tmp_path, "--demo", env=env) as server:
        yield server


class Caller:
    def __init__(self, server, name):
        self.api, self.session = f"{server.url}/api/v1/", requests.Session()
        self.session.trust_env = False
        self.session.get(f"{server.url}/login/")
        login = {"username": name, "password": server.logins[name]}
        self.session.post(f"{server.url}/login/", login, headers=self.csrf())

    def csrf(self):
        return {"X-CSRFToken": self.session.cookies["goldpack_csrf"]}

    def __call__(self, method, path, **options):
        path = path.replace("~", "projects/demo")
        answer = self.session.request(method, self.api + path, headers=self.csrf(), **options)
        assert answer.ok, answer.text
        return answer

    def wait(self, path, field, passing):
        return wait_for(lambda: (row := self("GET", path).json())[field] not in passing and row, 300)

    def run(self, kind, **config):
        [run] = self("POST", "~/runs/", json={"kind": kind, "configs": [config], "limit": 2}).json()["runs"]
        return self.wait(f"~/runs/{run['id']}/", "state", ["active"])


def test_nothing_is_contacted_but_what_a_site_admin_named(watched, hub, provider, tmp_path):
    admin, curator = Caller(watched, "admin"), Caller(watched, "curator")
    cited = {"title": "Sleep", "doi": "10.1000/sleep", "url": provider.url}
    paper = curator("POST", "~/library/", json=cited).json()["id"]
    curator("PUT", f"~/library/{paper}/pdf/", files={"file": ("sleep.pdf", STUDY)})
    curator("POST", "~/library/shortlist/", json={"papers": [paper]})
    assert curator.wait(f"~/library/{paper}/", "text_state", ["unread"])["text_state"] == "ready"
    [release] = curator("GET", "~/releases/").json()["results"]
    attribution = {"licence": "MIT", "creator": "Lab", "url": provider.url}
    for kind in FORMATS:
        export = f"~/releases/{release['id']}/exports/{kind}/"
        assert curator("GET", export, params=attribution).status_code == 200

    assert curator.run("logit", model="lab/held")["state"] == "finished"
    assert SETTING in curator.run("logit", model="lab/absent")["message"]
    assert (hub.asked, provider.calls) == ([], [])

    admin("POST", "endpoints/", json=provider.settings(name="mock"))
    assert curator.run("judge", endpoint="mock", shuffles=1)["state"] == "finished"
    assert "no folder or Hugging Face model" in admin.run("logit", model="lab/absent")["message"]
    [(path, agent)] = hub.asked
    assert path == "/lab/absent/resolve/main/config.json" and "torch" not in agent

    log = (tmp_path / "watch.log").read_text()
    for process in ("serve", "web", "default", "calls", "models", "--scheduler", "pdf_text"):
        assert re.search(f"^started .*{process}", log, re.MULTILINE), process
    ports = {"", watched.url.rpartition(":")[2], hub.server_port, provider.server_port}
    assert set(re.findall("^contact (.*)", log, re.MULTILINE)) == {f"127.0.0.1:{port}" for port in ports}


@pytest.mark.parametrize(
    ("setting", "allowed"), [("", False), ("*", True), ("gpt2, LAB/*", True), ("lab/other lab", False)]
)
def test_the_setting_lists_models_for_anyone(monkeypatch, setting, allowed):
    monkeypatch.setenv(SETTING, setting)
    assert may_download("Lab/model", by_site_admin=False) == allowed
