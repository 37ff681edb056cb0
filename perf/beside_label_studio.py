"""Goldpack beside Label Studio Community, through their APIs, on one PostgreSQL server.

python3.11 -m venv .venv-label-studio && .venv-label-studio/bin/pip install label-studio==1.23.2
python perf/beside_label_studio.py .venv-label-studio/bin/label-studio postgresql://USER:PASSWORD@HOST:PORT/NAME

Label Studio needs PostgreSQL's contrib modules, which the embedded server lacks. The user must be able to
create databases: each tool gets a new one, which is dropped afterwards.
"""

import argparse
import json
import os
import random
import secrets
import statistics
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from perf.startup import answers, free_port
from perf.study import GOLDPACK, WORDS, Client, publish, timed

LABELS = ["moderate", "weak"]
Item = tuple[str, str | None]  # Its text, and its label if it has one.


class Tool(ABC):
    """One server, of which only one runs at a time."""

    name: str
    health: str
    command: list[str]
    env: dict[str, str]

    def __init__(self) -> None:
        self.port = free_port()

    @contextmanager
    def running(self) -> Iterator[float]:
        """Yields the seconds to its first answer."""
        began, quiet = time.perf_counter(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(self.command, env=os.environ | self.env, **quiet) as server:
            try:
                while not answers(self.port, self.health):
                    assert server.poll() is None, f"{self.name} ended"
                    time.sleep(0.02)
                yield time.perf_counter() - began
            finally:
                server.terminate()

    @abstractmethod
    def new_project(self) -> None: ...

    @abstractmethod
    def as_file(self, items: list[Item]) -> bytes: ...

    @abstractmethod
    def load(self, file: bytes) -> int:
        """Returns how many items were imported."""

    @abstractmethod
    def label_next(self) -> None: ...

    @abstractmethod
    def page(self, number: int) -> list[object]: ...

    @abstractmethod
    def export(self) -> bytes: ...

    @abstractmethod
    def labels_in(self, export: bytes) -> list[str]: ...


class LabelStudio(Tool):
    name, health = "Label Studio", "/health/"
    CONFIG = (
        '<View><Text name="text" value="$text"/><Choices name="strength" toName="text">'
        '<Choice value="moderate"/><Choice value="weak"/></Choices></View>'
    )

    def __init__(self, program: str, database: str, folder: Path) -> None:
        super().__init__()
        token, address = secrets.token_hex(20), urlsplit(database)
        self.client = Client(self.port, {"Authorization": f"Token {token}"})
        self.command = [program, "start", "--no-browser", "--enable-legacy-api-token"]
        self.command += ["--internal-host=127.0.0.1", f"--port={self.port}", f"--data-dir={folder}"]
        settings = {
            "COLLECT_ANALYTICS": "false",
            "LATEST_VERSION_CHECK": "false",
            "SENTRY_DSN": "",
            "FRONTEND_SENTRY_DSN": "",
            "USERNAME": "admin@example.org",
            "PASSWORD": secrets.token_hex(),
            "USER_TOKEN": token,
            "DJANGO_DB": "default",
            "POSTGRE_HOST": address.hostname,
            "POSTGRE_PORT": address.port or 5432,
            "POSTGRE_USER": address.username,
            "POSTGRE_PASSWORD": address.password,
            "POSTGRE_NAME": address.path[1:],
        }
        self.env = {f"LABEL_STUDIO_{name}": str(value) for name, value in settings.items()}

    def new_project(self) -> None:
        project = {"title": "Timing", "label_config": self.CONFIG}
        self.project = self.client.json("POST", "/api/projects/", project)["id"]

    def as_file(self, items: list[Item]) -> bytes:
        tasks = [
            {"data": {"text": text}, "annotations": [self._annotation(label)] if label else []}
            for text, label in items
        ]
        return json.dumps(tasks).encode()

    def load(self, file: bytes) -> int:
        return json.loads(self.client.send("POST", f"/api/projects/{self.project}/import", file))[
            "task_count"
        ]

    def label_next(self) -> None:
        task = json.loads(self.client.get(f"/api/projects/{self.project}/next/"))
        self.client.json("POST", f"/api/tasks/{task['id']}/annotations/", self._annotation(LABELS[0]))

    def page(self, number: int) -> list[object]:
        path = f"/api/tasks/?project={self.project}&page={number}&page_size=30"
        return json.loads(self.client.get(path))["tasks"]

    def export(self) -> bytes:
        return self.client.get(f"/api/projects/{self.project}/export?exportType=JSON")

    def labels_in(self, export: bytes) -> list[str]:
        tasks = sorted(json.loads(export), key=lambda task: task["id"])
        return [task["annotations"][0]["result"][0]["value"]["choices"][0] for task in tasks]

    @staticmethod
    def _annotation(label: str) -> dict[str, object]:
        choice = {
            "from_name": "strength",
            "to_name": "text",
            "type": "choices",
            "value": {"choices": [label]},
        }
        return {"result": [choice]}


class Goldpack(Tool):
    """Each item is a pack of its own, which is Goldpack's worst case: three requests for every label."""

    name, health = "Goldpack", "/healthz"

    def __init__(self, database: str, folder: Path) -> None:
        super().__init__()
        self.command = [GOLDPACK, "serve", f"--port={self.port}"]
        self.env = {"DATABASE_URL": database, "GOLDPACK_DATA_DIR": str(folder)}
        self._numbers = count()

    def new_project(self) -> None:
        slug = f"timing-{next(self._numbers)}"
        self.api = f"/api/v1/projects/{slug}"
        self._run("project", "create", slug, "--as", "admin")
        self._run("user", "create", slug)
        self._run("user", "add", slug, "--project", slug, "--role", "annotator")
        tokens = (self._run("user", "token", "--project", slug, "--as", name) for name in ("admin", slug))
        self.admin, self.annotator = (
            Client(self.port, {"Authorization": f"Bearer {each}"}) for each in tokens
        )
        # One label for each item, as in Label Studio.
        [twice] = json.loads(self.admin.get(f"{self.api}/rounds/"))["results"]
        self.admin.json("PATCH", f"{self.api}/rounds/{twice['id']}/", {"closed": True})
        self.admin.json("POST", f"{self.api}/rounds/", {"name": "Once", "raters": 1})

    def as_file(self, items: list[Item]) -> bytes:
        def conclusion(text: str, label: str | None) -> dict[str, object]:
            labels = [{"scheme": "strength", "annotator": "ann", "label": label}] if label else []
            return {"id": "c", "text": text, "labels": labels}

        packs = [
            {"id": f"item-{number}", "question": "How strong is it?", "conclusions": [conclusion(*item)]}
            for number, item in enumerate(items)
        ]
        return json.dumps(packs).encode()

    def load(self, file: bytes) -> int:
        return json.loads(self.admin.upload(f"{self.api}/imports/", ("file", "items.json", file)))["new"]

    def label_next(self) -> None:
        pack = self.annotator.json("POST", f"{self.api}/labelling/next/")["pack"]
        self.annotator.json("PUT", f"{self.api}/items/{pack['items'][0]['id']}/label/", {"value": LABELS[0]})
        self.annotator.json("POST", f"{self.api}/labelling/{pack['id']}/hand-in/")

    def page(self, number: int) -> list[object]:
        return json.loads(self.admin.get(f"{self.api}/items/?page={number}"))["results"]

    def export(self) -> bytes:
        return self.admin.get(f"{self.api}/items/export/")

    def labels_in(self, export: bytes) -> list[str]:
        return [json.loads(line)["labels"][0]["value"] for line in export.splitlines()]

    def release(self) -> bytes:
        self.admin.json("POST", f"{self.api}/items/accept/", {"single": True})
        return self.admin.get(f"{self.api}/releases/{publish(self.admin, self.api)}/file/")

    def _run(self, *arguments: str) -> str:
        done = subprocess.run(
            [GOLDPACK, *arguments], env=os.environ | self.env, check=True, capture_output=True
        )
        return done.stdout.decode().strip()


def measure(tool: Tool, items: list[Item], repeats: int) -> dict[str, float]:
    """Medians, in milliseconds."""
    times: dict[str, list[float]] = {}

    def once(step: str, action: partial[object]) -> object:
        began = time.perf_counter()
        result = action()
        times.setdefault(step, []).append((time.perf_counter() - began) * 1000)
        return result

    bare, labelled = tool.as_file([(text, None) for text, _ in items]), tool.as_file(items)
    with tool.running():
        for _ in range(repeats):
            tool.new_project()
            assert once("Import, bare", partial(tool.load, bare)) == len(items)
            times.setdefault("Next item and submit", []).extend(timed(tool.label_next, 100, 5).milliseconds)
            tool.new_project()
            assert once("Import, with labels", partial(tool.load, labelled)) == len(items)
            for number in random.Random(0).choices(range(1, len(items) // 30), k=50):
                assert len(once("A page of 30 items", partial(tool.page, number))) == 30
            assert tool.labels_in(once("Export", partial(tool.export))) == [label for _, label in items]
            if isinstance(tool, Goldpack):
                once("Accept as gold, publish a release and download it", partial(tool.release))
    for _ in range(repeats):
        with tool.running() as seconds:
            times.setdefault("Restart to first answer", []).append(seconds * 1000)
    return {step: statistics.median(each) for step, each in times.items()}


@contextmanager
def new_database(server: str) -> Iterator[str]:
    name = f"timing_{secrets.token_hex(4)}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        try:
            yield urlsplit(server)._replace(path=f"/{name}").geturl()
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program", help="the label-studio command")
    parser.add_argument("server", help="the address of a PostgreSQL server")
    parser.add_argument("--items", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    chance = random.Random(0)
    items = [(" ".join(chance.choices(WORDS, k=60)), chance.choice(LABELS)) for _ in range(args.items)]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        one, other = (stack.enter_context(new_database(args.server)) for _ in range(2))
        ours = measure(Goldpack(one, folder / "goldpack"), items, args.repeats)
        theirs = measure(LabelStudio(args.program, other, folder / "label-studio"), items, args.repeats)
    print("| Step | Label Studio | Goldpack | Ratio |\n|---|--:|--:|--:|")
    for step, ms in ours.items():
        peer = theirs.get(step, theirs["Export"])
        print(f"| {step} | {peer:,.0f} ms | {ms:,.1f} ms | {peer / ms:.1f}x |")


if __name__ == "__main__":
    main()
