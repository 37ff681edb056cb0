"""Input past a limit in docs/limits.md is refused with a reason, by processes whose memory is capped."""

import http.client
import io
import json
import resource
import subprocess
import sys
import zipfile
from functools import cache

import openpyxl
import psutil
import pytest
import requests

from tests.fixtures.pdfs import pdf
from tests.fixtures.server import GOLDPACK, wait_for
from tests.fixtures.team import pack_record

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it caps memory as Linux does")

MB = 2**20
CAP = 1200 * MB
API = "/api/v1/projects/limits/"


def workbook(*rows, strings=None):
    """The rows are XML."""
    blank, out = io.BytesIO(), io.BytesIO()
    openpyxl.Workbook().save(blank)
    with (
        zipfile.ZipFile(blank) as old,
        zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        parts = {name: [old.read(name)] for name in old.namelist()}
        parts["xl/worksheets/sheet1.xml"] = [b"<worksheet><sheetData>", *rows, b"</sheetData></worksheet>"]
        if strings:
            parts["xl/sharedStrings.xml"] = [b"<sst><si><t>%s</t></si></sst>" % strings]
        for name, pieces in parts.items():
            with new.open(name, "w") as part:
                part.writelines(pieces)
    return out.getvalue()


def nested(depth):
    return "[" * depth + "]" * depth


def nested_pack(depth):
    return json.dumps(pack_record(details={"x": "@"})).replace('"@"', nested(depth))


FIRST_CELL = b'<row r="1"><c r="A1"><v>1</v></c></row>'
WORKBOOKS = {
    "unpacks to more than 256 MB": lambda: workbook(*[b" " * MB] * 257),
    "spans more than 20,000,000 cells": lambda: workbook(
        FIRST_CELL, b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'
    ),
    # The quick check misses these two, which the reader's own cap then stops.
    "more than can be read": lambda: workbook(
        FIRST_CELL, b'<row r="1048576">' + b"<c/>" * 90 + b"<c><v>1</v></c></row>"
    ),
    "unpacks to more than can": lambda: workbook(
        *[b'<row><c t="s"><v>0</v></c></row>'] * 100_000, strings=b"x" * MB
    ),
}
WORKBOOKS = {reason: cache(make) for reason, make in WORKBOOKS.items()}


def refusal(*args):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))

    done = subprocess.run([GOLDPACK, *map(str, args)], capture_output=True, text=True, preexec_fn=cap)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done.stderr


@pytest.mark.slow
def test_commands_refuse_a_file_that_is_too_large(tmp_path):
    path = tmp_path / "large.json"
    for command, size in [(["audit"], 256), (["agreement", "--raters", "a,b"], 256), (["verify"], 900)]:
        with path.open("wb") as file:
            file.truncate(size * MB + 1)
        assert f"larger than {size} MB" in refusal(*command, path)


@pytest.mark.slow
def test_commands_refuse_deep_nesting(tmp_path):
    (path := tmp_path / "deep.json").write_text(nested_pack(5_000_000))
    assert "too deeply nested" in refusal("audit", path)
    assert "not a Goldpack release" in refusal("verify", path)


@pytest.mark.slow
@pytest.mark.parametrize("reason", WORKBOOKS)
def test_commands_refuse_a_workbook_that_unfolds(tmp_path, reason):
    (path := tmp_path / "labels.xlsx").write_bytes(WORKBOOKS[reason]())
    assert reason in refusal("agreement", path, "--raters", "a,b")


@pytest.fixture(scope="module")
def web(server):
    """Calls the API. The web server may grow by CAP, and none of its processes may die."""
    server.cli("project", "create", "Limits", "--as", "admin")
    token = server.cli("user", "token", "--project", "limits", "--as", "admin").stdout.strip()
    processes = [
        each for each in psutil.Process(server.process.pid).children(True) if "web" in each.cmdline()
    ]
    assert processes
    for each in processes:
        each.rlimit(resource.RLIMIT_AS, (each.memory_info().vms + CAP, resource.RLIM_INFINITY))

    def call(method, path, **options):
        headers = {"Authorization": f"Bearer {token}", **options.pop("headers", {})}
        return requests.request(method, server.url + API + path, headers=headers, **options)

    yield call
    for each in processes:
        each.rlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)


def refused(answer, status):
    assert answer.status_code == status, answer.text[:1000]
    return str(answer.json()["error"])


def test_a_request_that_is_too_large_is_refused_unread(server, web):
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
    connection.request(
        "POST",
        f"{API}imports/",
        headers={"Content-Length": 512 * MB + 1, "Content-Type": "multipart/form-data"},
    )
    assert connection.getresponse().status == 413
    connection.close()


def test_a_body_in_chunks_is_never_taken_for_an_empty_one(web):
    as_json = {"Content-Type": "application/json"}
    chunked = web("POST", "releases/", data=iter([b'{"hidden": true}']), headers=as_json)
    assert "Content-Length" in refused(chunked, 411)
    assert web("POST", "items/accept/", data=iter([]), headers=as_json).status_code == 200


def test_the_web_refuses_a_large_file_or_body(web):
    assert "256 MB" in refused(web("POST", "imports/", files={"file": ("a.json", bytes(256 * MB + 1))}), 413)
    assert "16 MB" in refused(web("POST", "packs/", json={"question": "x" * 16 * MB}), 413)


@pytest.mark.parametrize("depth", [200, 900, 5_000, 25_000, 50_000, 5_000_000])
def test_the_web_refuses_deep_nesting(web, depth):
    deep = nested(depth)
    bodies = {
        "packs/": nested_pack(depth),
        "tokens/": f'{{"name": {deep}}}',
        "runs/": f'{{"kind": "audit", "configs": [{{"seed": {deep}}}]}}',
        "submissions/": f'{{"name": "x", "predictions": [{{"id": "x", "scores": {deep}}}]}}',
    }
    for path, body in bodies.items():
        refused(web("POST", path, data=body, headers={"Content-Type": "application/json"}), 400)
    refused(web("POST", "imports/", files={"file": ("a.json", nested_pack(depth))}), 400)
    refused(web("POST", "library/import/", files={"file": ("a.json", f'[{{"title": {deep}}}]')}), 400)


def test_braces_in_bibtex_nest_to_any_depth_that_a_text_holds(web):
    def send(depth):
        entry = "@article{a, title = {" + "{" * depth + "Deep" + "}" * depth + "}}"
        return web("POST", "library/import/", files={"file": ("a.bib", entry)})

    assert send(200_000).json()["new"] == 1


@pytest.mark.parametrize("reason", WORKBOOKS)
def test_the_web_refuses_a_workbook_that_unfolds(web, reason):
    assert reason in refused(web("POST", "imports/", files={"file": ("a.xlsx", WORKBOOKS[reason]())}), 413)


def test_a_pdf_that_is_too_large_or_too_long_is_refused(web):
    paper = web("POST", "library/", json={"title": "A long paper"}).json()["id"]
    web("POST", "library/shortlist/", json={"papers": [paper]})

    def attach(data):
        return web("PUT", f"library/{paper}/pdf/", files={"file": ("a.pdf", data)})

    assert "100 MB" in refused(attach(pdf(["Text"]) + bytes(100 * MB)), 413)
    attach(pdf(*[["Text"]] * 1001))
    assert "more than 1,000 pages" in wait_for(lambda: web("GET", f"library/{paper}/").json()["text_note"])
