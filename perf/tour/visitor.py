"""Makes requests and runs commands, and writes down how long each took."""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html.parser import HTMLParser
from typing import Any
from urllib.parse import urlencode, urlsplit

from django.urls import resolve

from accounts.models import Member
from perf.study import GOLDPACK, Client, Site
from tests.goldpack.routes import all_routes

PROJECT = "projects/<slug:project>/"
# A read is repeated until it has been timed this often, or for this long.
REPEATS, SECONDS = 5, 1.5
# What a first view costs is listed apart if later ones are spared this much of it.
CACHED_SECONDS = 0.5


class Record:
    """Seconds by (interface, step). A step that is taken several times counts with its median."""

    def __init__(self) -> None:
        self.seconds: dict[tuple[str, str], list[float]] = {}
        self.routes: set[tuple[str, str]] = set()

    def add(self, interface: str, step: str, seconds: float) -> None:
        self.seconds.setdefault((interface, step), []).append(seconds)
        if seconds > 0.2:
            print(f"{seconds:7.2f} s  {interface}: {step}", file=sys.stderr, flush=True)

    def add_request(self, method: str, path: str, note: str, seconds: float) -> None:
        route = resolve(urlsplit(path).path).route
        self.routes.add((method, route))
        name = route.removeprefix("api/v1/")
        name = name.removeprefix(PROJECT) or "." if name.startswith(PROJECT) else f"/{name}"
        name = name.replace("<int:", "<").replace("<slug:", "<")
        self.add("API" if route.startswith("api/") else "Pages", f"`{method} {name}` {note}".strip(), seconds)

    def untimed(self) -> list[str]:
        seen = {route for _, route in self.routes}
        return [
            f"{method} {route.pattern}".strip()
            for route in all_routes()
            for method in route.access or [""]
            if ((method, route.pattern) not in self.routes if method else route.pattern not in seen)
        ]

    @contextmanager
    def job(self, step: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.add("Workers", step, time.perf_counter() - began)


class Visitor:
    """A path without a leading slash is relative to `base`."""

    def __init__(self, record: Record, client: Client, base: str) -> None:
        self.record, self.client, self.base = record, client, base

    def address(self, path: str) -> str:
        return path if path.startswith("/") else self.base + path

    def get(self, path: str, note: str = "") -> bytes:
        path, times = self.address(path), []
        while len(times) < 2 or (len(times) <= REPEATS and sum(times[1:]) < SECONDS):
            began = time.perf_counter()
            answer = self.client.get(path)
            times.append(time.perf_counter() - began)
        usual = statistics.median(times[1:])
        self.record.add_request("GET", path, note, usual)
        if times[0] > 2 * usual + CACHED_SECONDS:
            self.record.add_request("GET", path, f"{note}, first view".lstrip(", "), times[0])
        return answer

    def read(self, *paths: str) -> None:
        for path in paths:
            self.get(path)

    def upload(self, path: str, file: tuple[str, str, bytes], note: str = "", **fields: str) -> bytes:
        """`file` is the field, the file's name and its bytes."""
        method = fields.pop("method", "POST")
        return self._once(method, path, note, lambda to: self.client.upload(to, file, method, **fields))

    def _once(self, method: str, path: str, note: str, request: Callable[[str], bytes]) -> bytes:
        began = time.perf_counter()
        answer = request(self.address(path))
        self.record.add_request(method, self.address(path), note, time.perf_counter() - began)
        return answer


class Api(Visitor):
    def __init__(self, record: Record, site: Site, member: Member) -> None:
        super().__init__(record, site.client(member), f"/api/v1/projects/{member.project.slug}/")

    def json(self, path: str, note: str = "") -> Any:
        return json.loads(self.get(path, note))

    def first(self, path: str) -> Any:
        """The first row of a list, untimed."""
        return self.peek(path)["results"][0]

    def peek(self, path: str) -> Any:
        return json.loads(self.client.get(self.address(path)))

    def send(self, method: str, path: str, body: object = None, note: str = "") -> Any:
        data = json.dumps(body or {}).encode()
        return json.loads(
            self._once(method, path, note, lambda to: self.client.send(method, to, data)) or "0"
        )


class Browser(Visitor):
    def __init__(self, record: Record, site: Site, member: Member) -> None:
        super().__init__(record, site.client(member), f"/projects/{member.project.slug}/")

    def post(
        self, path: str, fields: dict[str, Any] | None = None, *, stays: bool = False, note: str = ""
    ) -> bytes:
        """A form that is accepted redirects, unless it `stays` on its page."""
        data, kind = urlencode(fields or {}, doseq=True).encode(), "application/x-www-form-urlencoded"
        answer = self._once("POST", path, note, lambda to: self.client.send("POST", to, data, kind))
        assert stays or self.client.status == 302, (path, re.findall(rb"(?:alert|errorlist).{0,300}", answer))
        if self.client.status == 302 and re.search(r"/jobs/\d+/$", urlsplit(self.client.location).path):
            step = re.sub(r"\d+", "<pk>", f"The job of `POST {path}` {note}".strip())
            self._wait_for_job(urlsplit(self.client.location).path, step)
        return answer

    def _wait_for_job(self, page: str, step: str) -> None:
        with self.record.job(step):
            while (state := json.loads(self.client.get(f"/api/v1{page}"))["state"]) != "finished":
                assert state != "failed", page
                time.sleep(0.1)
        self.read(page, f"/api/v1{page}")

    def fill_in(self, path: str, changes: dict[str, Any], **options: Any) -> bytes:
        """Opens the page, and sends its fields back with these changes."""
        return self.post(path, fields_in(self.get(path)) | changes, **options)

    @property
    def landed_on(self) -> int:
        """The id at the end of the address that the last answer redirected to."""
        return int(urlsplit(self.client.location).path.split("/")[-2])


class Terminal:
    def __init__(self, record: Record, site: Site) -> None:
        self.record, self.folder = record, site.data_dir.parent
        self._env = os.environ | {"GOLDPACK_DATA_DIR": str(site.data_dir)}

    def run(self, command: str, *arguments: object, note: str = "", **env: str) -> str:
        began = time.perf_counter()
        done = subprocess.run(
            [GOLDPACK, *command.split(), *map(str, arguments)],
            env=self._env | env,
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, (command, done.stderr[-3000:])
        self.record.add("Commands", f"`{command}` {note}".strip(), time.perf_counter() - began)
        return done.stdout


def fields_in(page: bytes) -> dict[str, list[str]]:
    """What a browser would send for the page's fields, untouched."""
    parser = _Fields()
    parser.feed(page.decode())
    parser.fields.pop("csrfmiddlewaretoken", None)
    return parser.fields


class _Fields(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, list[str]] = {}
        self._open, self._first = "", False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if tag == "input" and "name" in given:
            if given.get("type") not in ("checkbox", "radio") or "checked" in given:
                self.fields.setdefault(given["name"], []).append(
                    given.get("value", "checked" in given and "on") or ""
                )
        elif tag in ("select", "textarea") and "name" in given:
            self._open, self._first = given["name"], True
            self.fields.setdefault(self._open, []).append("")
        elif tag == "option" and self._open and ("selected" in given or self._first):
            self.fields[self._open][-1], self._first = given["value"], False

    def handle_endtag(self, tag: str) -> None:
        if tag in ("select", "textarea"):
            self._open = ""

    def handle_data(self, data: str) -> None:
        if self._open and self.lasttag == "textarea":
            self.fields[self._open][-1] += data.removeprefix("\n")


def wait_for(condition: Callable[[], Any]) -> Any:
    while not (value := condition()):
        time.sleep(0.05)
    return value
