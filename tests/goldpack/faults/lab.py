"""A new project, worked through the API by an admin, and each kind of job that it can give a worker."""

import hashlib
import io
import secrets
import zipfile

from tests.fixtures.pdfs import STUDY
from tests.fixtures.server import wait_for
from tests.fixtures.team import jsonl, set_record
from tests.goldpack.faults.installation import logged_in


class Lab:
    def __init__(self, site, *records, labels=False):
        self.site, self.slug = site, f"lab-{secrets.token_hex(4)}"
        self.client = logged_in(site.url, site.session)
        # A connection that was kept would belong to a web server that has since been killed.
        self.client.headers["Connection"] = "close"
        self.call("POST", "/api/v1/projects/", json={"name": self.slug, "labels": labels})
        self.id = site.value(f"id FROM accounts_project WHERE slug = '{self.slug}'")
        if records:
            self.load(*records)

    def request(self, method, path, **options):
        root = "" if path.startswith("/") else f"/api/v1/projects/{self.slug}/"
        return self.client.request(method, root + path, **options)

    def call(self, method, path, **options):
        response = self.request(method, path, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def upload(self, *records):
        return self.request("POST", "imports/", files={"file": ("data.jsonl", jsonl(*records))})

    def load(self, *records):
        return self.upload(*records).raise_for_status().json()

    def add_endpoint(self, provider, **settings):
        name = f"mock-{secrets.token_hex(4)}"
        self.call("POST", "/api/v1/endpoints/", json=provider.settings(name=name, **settings))
        return name

    def start_runs(self, kind, *configs, **options):
        runs = self.call("POST", "runs/", json={"kind": kind, "release": 1, "configs": configs}, **options)
        return [run["id"] for run in runs["runs"]]

    def finished(self, run):
        wait_for(lambda: self.site.value(f"state <> 'active' FROM scoring_run WHERE id = {run}"), 180)
        found = self.call("GET", f"runs/{run}/")
        assert found["state"] == "finished", found["message"]
        return found


def published_lab(site, sets):
    lab = Lab(site, *(set_record(f"s{number:02}") for number in range(sets)))
    publication = Publication(lab, None)
    publication.wait()
    lab.release = site.value(f"id FROM benchmark_release WHERE project_id = {lab.id}")
    return lab


class Job:
    """Making one asks for it. It is a row of `table`, whose last write makes `done` true or sets `error`."""

    queue = "default"

    def __init__(self, lab, provider):
        self.lab, self.site, self.provider = lab, lab.site, provider
        self.ask()
        self.id = self.site.value(f"max(id) FROM {self.table}")

    def column(self, expression):
        return self.site.value(f"{expression} FROM {self.table} WHERE id = {self.id}")

    def has_ended(self):
        return self.column(f"{self.done} OR {self.error} <> ''")

    def wait(self):
        wait_for(self.has_ended)
        assert self.column(self.done), self.column(self.error)
        self.check()

    def attempts(self):
        return self.column("attempts")


class Publication(Job):
    table, done, error = "benchmark_publication", "state = 'published'", "error"

    def ask(self):
        if self.lab.call("GET", "releases/")["results"]:
            self.lab.load(set_record(secrets.token_hex(4)))
        self.lab.call("POST", "releases/", json={})

    def check(self):
        assert_releases_are_whole(self.site)
        address = f"releases/{self.column('release_id')}/"
        digest = hashlib.sha256(self.lab.request("GET", f"{address}file/").content).hexdigest()
        assert digest == self.lab.call("GET", address)["file"]["sha256"]


def assert_releases_are_whole(site):
    counts = [
        "benchmark_release",
        "benchmark_releasefile",
        "benchmark_publication WHERE state = 'published'",
        "accounts_event WHERE action = 'release.publish'",
    ]
    assert len({site.value(f"count(*) FROM {rows}") for rows in counts}) == 1


class Export(Job):
    table, done, error = "benchmark_derived", "sha256 <> ''", "error"

    def ask(self):
        self.address = f"releases/{self.lab.release}/exports/csv/"
        assert self.lab.request("GET", self.address).status_code == 202

    def check(self):
        archive = zipfile.ZipFile(io.BytesIO(self.lab.request("GET", self.address).content))
        assert b"Yeast releases carbon dioxide." in b"".join(map(archive.read, archive.namelist()))


class Pdf(Job):
    table, done = "annotation_reference", "text_state = 'ready'"
    error = "CASE text_state WHEN 'failed' THEN text_note ELSE '' END"

    def ask(self):
        paper = self.lab.call("POST", "library/", json={"title": "Sleep and recall"})["id"]
        self.lab.call("POST", "library/shortlist/", json={"papers": [paper]})
        self.lab.call("PUT", f"library/{paper}/pdf/", files={"file": ("study.pdf", STUDY)})

    def check(self):
        assert self.lab.request("GET", f"library/{self.id}/text/").text.count("Naps made no difference") == 1

    def attempts(self):
        return self.site.value(f"attempts FROM annotation_pdf WHERE reference_id = {self.id}")


class EndpointCheck(Job):
    table, done, error = "scoring_endpoint", "check_state = 'passed'", "check_message"
    queue = "calls"

    def ask(self):
        self.lab.call("POST", f"/api/v1/endpoints/{self.lab.add_endpoint(self.provider)}/test/")

    def check(self):
        assert sum("status is ready" in call.text for call in self.provider.calls) == self.attempts()


class Run(Job):
    table, done, error = "scoring_run", "state = 'finished'", "message"
    queue = "calls"

    def ask(self):
        self.lab.start_runs("judge", {"endpoint": self.lab.add_endpoint(self.provider), "shuffles": 1})

    def check(self):
        progress = self.lab.finished(self.id)["progress"]
        calls = self.site.value(f"count(*) FROM scoring_call WHERE run_id = {self.id}")
        assert progress["ok"] == progress["total"] == calls
        assert self.site.value(f"count(*) FROM scoring_prediction WHERE run_id = {self.id}") == 1


JOBS = [Publication, Export, Pdf, EndpointCheck, Run]
