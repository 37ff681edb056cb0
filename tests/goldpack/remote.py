"""A project on a running installation, driven as people would: by its commands, and over HTTP."""

import re

import httpx2

from tests.fixtures.server import wait_for
from tests.fixtures.team import PASSWORD, jsonl


def logged_in(url, name, password=PASSWORD):
    client = httpx2.Client(base_url=url, timeout=60, trust_env=False)
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get("/login/").text)[1]
    answer = client.post(
        "/login/", data={"username": name, "password": password, "csrfmiddlewaretoken": token}
    )
    assert answer.status_code == 302, f"{name} could not log in"
    client.headers["X-CSRFToken"] = client.cookies["goldpack_csrf"]
    return client


class Person:
    """Someone who is logged in, and works in one project."""

    def __init__(self, url, name, password=PASSWORD, project="lab"):
        self.url, self.project = url, project
        self.client = logged_in(url, name, password)

    def call(self, method, path, **request):
        answer = self.client.request(method, f"/api/v1/projects/{self.project}/{path}", **request)
        assert answer.is_success, answer.text
        return answer

    def get(self, path):
        return self.call("GET", path).json()

    def post(self, path, **body):
        answer = self.call("POST", path, json=body)
        return answer.json() if answer.content else None

    def create_project(self, *records):
        assert self.client.post("/api/v1/projects/", json={"name": "Lab"}).status_code == 201
        self.call("POST", "imports/", files={"file": ("data.jsonl", jsonl(*records))})

    def invite(self, name):
        link = self.post("invitations/", role="annotator")["link"]
        with httpx2.Client(trust_env=False, timeout=60) as guest:
            guest.get(link)
            form = {
                "username": name,
                "password": PASSWORD,
                "csrfmiddlewaretoken": guest.cookies["goldpack_csrf"],
            }
            assert guest.post(link, data=form).status_code == 302
        return Person(self.url, name)

    def label_pack(self, pack=None, **values):
        """Gives the values by subject id, or else the first label. Returns the pack, if there was one."""
        pack = self.post("labelling/next/", **({"pack": pack} if pack else {}))["pack"]
        if pack:
            for item in pack["items"]:
                value = values.get(item["subject"], next(iter(item["choices"])))
                self.call("PUT", f"items/{item['id']}/label/", json={"value": value})
            self.post(f"labelling/{pack['id']}/hand-in/")
        return pack

    def publish(self):
        """By a worker. Returns the release's file."""
        self.post("releases/")
        [release] = wait_for(lambda: self.get("releases/")["results"])
        return self.call("GET", f"releases/{release['id']}/file/").content
