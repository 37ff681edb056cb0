"""A throwaway installation filled with a synthetic study, for the timing scripts.

with installation() as site:
    study = fill(items=100_000)
    print(timed(lambda: site.client(study.admin).get("/projects/study/")))
"""

import http.client
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.cookies import SimpleCookie
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import httpx2

from goldpack.installation import opened

if TYPE_CHECKING:
    from accounts.models import Member

GOLDPACK = str(Path(sys.executable).with_name("goldpack"))
WORDS = [
    f"{head}{tail}" for head in "bcdfgklmnprstvz" for tail in ("ora", "ilen", "astic", "umber", "ext", "ine")
]


class Client:
    """One keep-alive connection. An answer of 400 or above raises."""

    def __init__(self, port: int, headers: dict[str, str]) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
        self.headers = headers
        self.location = ""  # Where the last answer redirected to.
        self.status = 0
        self.cookies = SimpleCookie()

    @classmethod
    def anonymous(cls, port: int) -> Self:
        """With a browser's cookies, and not logged in."""
        client = cls(port, {})
        client.cookies["goldpack_csrf"] = "a" * 32
        return client

    def send(self, method: str, path: str, body: bytes | None = None, content_type: str = "") -> bytes:
        headers = {**self.headers, "Content-Type": content_type or "application/json"}
        if self.cookies:
            headers["Cookie"] = "; ".join(f"{name}={each.coded_value}" for name, each in self.cookies.items())
            headers["X-CSRFToken"] = self.cookies["goldpack_csrf"].value
        try:
            self.connection.request(method, path, body, headers)
            response = self.connection.getresponse()
        except http.client.RemoteDisconnected, ConnectionError:
            # The server closes a connection that lies idle.
            self.connection.close()
            self.connection.request(method, path, body, headers)
            response = self.connection.getresponse()
        answer, self.location = response.read(), response.getheader("Location", "")
        self.status = response.status
        for cookie in response.headers.get_all("Set-Cookie", []) if self.cookies else []:
            self.cookies.load(cookie)
        if response.status >= 400:
            raise RuntimeError(f"{method} {path}: {response.status} {answer[:500]!r}")
        return answer

    def get(self, path: str) -> bytes:
        return self.send("GET", path)

    def json(self, method: str, path: str, body: object = None) -> Any:
        return json.loads(self.send(method, path, json.dumps(body or {}).encode()) or "null")

    def upload(
        self, path: str, file: tuple[str, str, bytes], method: str = "POST", **fields: str | list[str]
    ) -> bytes:
        """`file` is the field, the file's name and its bytes."""
        field, name, data = file
        form = httpx2.Request(method, path, data=fields, files={field: (name, data)})
        return self.send(method, path, form.read(), form.headers["Content-Type"])


@dataclass(frozen=True)
class Site:
    port: int
    data_dir: Path

    def client(self, member: Member) -> Client:
        """Logged in as the member, for pages and for the API."""
        from django.test import Client as Browser

        browser, client = Browser(), Client.anonymous(self.port)
        browser.force_login(member.user)
        client.cookies.update(browser.cookies)
        return client


@contextmanager
def installation(copy_of: Path | None = None) -> Iterator[Site]:
    """A real `goldpack serve` in a temporary folder, with Django set up on its database in this process."""
    with tempfile.TemporaryDirectory() as folder:
        data_dir = Path(folder) / "data"
        if copy_of:
            subprocess.run(["cp", "-a", copy_of, data_dir], check=True)
        command = [GOLDPACK, "serve", "--port", "0", "--data-dir", str(data_dir)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                port = next(
                    found[1] for line in server.stdout if (found := re.search(r"127\.0\.0\.1:(\d+)", line))
                )
                with opened(data_dir):
                    yield Site(int(port), data_dir)
            finally:
                server.terminate()


def synthetic_packs(number: int, prefix: str = "pack") -> list[dict[str, Any]]:
    """Packs of 30 items: 10 papers, 14 conclusions and 6 gaps."""
    chance = random.Random(prefix)

    def text(words: int) -> str:
        return " ".join(chance.choices(WORDS, k=words)).capitalize() + "."

    return [
        {
            "id": f"{prefix}-{index}",
            "question": text(14),
            "discipline": f"Field {index % 12}",
            "papers": [{"id": f"p{n}", "title": text(9), "abstract": text(150)} for n in range(10)],
            "conclusions": [{"id": f"c{n}", "text": text(25), "papers": [f"p{n % 10}"]} for n in range(14)],
            "gaps": [{"id": f"g{n}", "text": text(15)} for n in range(6)],
        }
        for index in range(number)
    ]


@dataclass(frozen=True)
class Study:
    admin: Member
    annotators: list[Member]


_TAKE_SLOTS = """
UPDATE annotation_slot SET lease_until = now(), handed_in_at = now(), seconds = 300 + id %% 600,
  holder_id = (%(people)s::bigint[])[1 + (pack_id + (number - 1) * (1 + pack_id / 10 %% 9)) %% 10]
WHERE project_id = %(project)s
"""

# Each label is the item's own with probability 0.85, and any of the scheme's otherwise.
_LABEL = """
INSERT INTO annotation_label (item_id, annotator_id, value, note, scheme_version, final, source)
SELECT item.id, slot.holder_id, scheme.labels -> (
    CASE WHEN random() < 0.85 THEN item.id ELSE floor(random() * 420) END::int
    %% jsonb_array_length(scheme.labels)) ->> 'id', '', 1, true, ''
FROM annotation_item item
JOIN annotation_slot slot ON slot.pack_id = item.pack_id
JOIN annotation_scheme scheme ON scheme.id = item.scheme_id
WHERE item.project_id = %(project)s ORDER BY slot.id, item.id
"""


def fill(items: int, *, spare_packs: int = 100, slug: str = "study") -> Study:
    """A project in which ten people have labelled `items` items twice, and `spare_packs` packs wait."""
    from django.db import transaction

    from accounts.actions.members import add_member
    from accounts.actions.users import stand_in
    from accounts.database import execute
    from accounts.models import User
    from annotation.actions.importing import import_bundle
    from annotation.actions.projects import create_project
    from annotation.formats.files import InputFile
    from annotation.formats.layouts import read_bundle
    from annotation.planning import replan

    admin = create_project(User.objects.get(username="admin"), slug)
    people = [add_member(admin, stand_in("annotator"), "annotator") for _ in range(10)]

    def load(packs: int, prefix: str) -> None:
        for start in range(0, packs, 4_000):
            records = synthetic_packs(min(4_000, packs - start), f"{prefix}{start}")
            import_bundle(admin, read_bundle(InputFile("study.json", json.dumps(records).encode())))

    load(-(-items // 30), "pack")
    with transaction.atomic():
        params = {"project": admin.project_id, "people": [person.pk for person in people]}
        for statement in ("SELECT setseed(0.5)", _TAKE_SLOTS, _LABEL, "ANALYZE"):
            execute(statement, params)
        replan(admin.project, admin.project.packs.values_list("id", flat=True))
    load(spare_packs, "spare")
    execute("VACUUM ANALYZE", {})
    return Study(admin, people)


def settle(study: Study) -> None:
    """Gives every labelled item gold, so that the project can be released."""
    from django.db import transaction

    from annotation.actions.adjudication import accept_agreed, disputes, with_answers, write_gold
    from annotation.planning import replan

    accept_agreed(study.admin)
    with transaction.atomic():
        labels = [item.handed_in for item in with_answers(disputes(study.admin))]  # type: ignore[attr-defined]
        rulings = [
            (each[0].item_id, each[0].value, "adjudicated", "Synthetic.", [x.pk for x in each])
            for each in labels
        ]
        write_gold(study.admin, rulings)
        replan(study.admin.project, study.admin.project.packs.values_list("id", flat=True))


def publish(client: Client, api: str, **options: object) -> int:
    """Has a worker publish the project at `api`. Returns the release's id."""
    publication = client.json("POST", f"{api}/releases/", options)
    while publication["state"] != "published":
        assert publication["state"] != "failed", publication
        time.sleep(0.05)
        publication = json.loads(client.get(f"{api}/publications/{publication['id']}/"))
    return int(publication["release"])


@dataclass(frozen=True)
class Timing:
    milliseconds: list[float]

    @property
    def p50(self) -> float:
        return statistics.median(self.milliseconds)

    @property
    def p95(self) -> float:
        return sorted(self.milliseconds)[int(0.95 * (len(self.milliseconds) - 1) + 0.5)]

    def __str__(self) -> str:
        return f"p50 {self.p50:.1f} ms, p95 {self.p95:.1f} ms (n={len(self.milliseconds)})"


def timed(action: Callable[[], object], repeats: int = 10, warm_up: int = 2) -> Timing:
    times = []
    for _ in range(warm_up + repeats):
        start = time.perf_counter()
        action()
        times.append((time.perf_counter() - start) * 1000)
    return Timing(times[warm_up:])
