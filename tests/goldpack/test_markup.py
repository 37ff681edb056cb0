"""Whatever people and models write stays text, on every page and in every download that access.txt lists."""

import csv
import io
import re
import zipfile
from email.message import Message
from xml.etree import ElementTree

import openpyxl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from markdown_it import MarkdownIt

from accounts.web import POLICY
from tests.fixtures.team import PASSWORD, jsonl
from tests.goldpack.routes import all_rules
from tests.goldpack.world import MARKUP, World, marked, pack

RUNS = ["logit", "briefing", "diagnostic", "strength", "submission", "audit", "draft"]
TABLES = ["scores", "methods", "policies", "rules"]
# Other states of the pages in access.txt.
MORE = [
    *(f"runs/{{{kind}}}/" for kind in RUNS),
    *(f"runs/{{briefing}}/analysis/tables/{name}/latex/" for name in TABLES),
    "runs/{diagnostic}/analysis/tables/split/latex/",
    "releases/{withdrawn}/",
    "leaderboard/?task=strength",
    "prompts/judge/?from=own",
    *(f"{place}/?q={{pack_key}}" for place in ("packs", "sets", "library", "practice/packs")),
    "packs/{pack}/papers/{paper}/?quote={pack_key}",
]


def check_html(data):
    text = data.decode()
    assert "<x-y" not in text and "\"'>" not in text, re.findall(".{0,80}<x-y", text)
    assert not re.search(r"""(href|src|action)=["']?javascript:""", text)
    # A prompt escapes its data, and the page of a call shows the prompt.
    assert "&amp;lt;x-y" not in text or "&lt;/data&gt;" in text, "escaped twice"


def check_svg(data):
    assert not [each for each in ElementTree.fromstring(data).iter() if "x-y" in each.tag]


def check_latex(data):
    assert rb"\input" not in data and b"$&%" not in data


def check_markdown(data):
    text = data.decode()
    body = text.split("\n---\n", 1)[1] if text.startswith("---\n") else text
    assert not re.search("<x-y|<img", MarkdownIt().enable("table").render(body))


def check_csv(data):
    rows = csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""))
    assert not [cell for row in rows for cell in row if cell.startswith("=")]


def check_xlsx(data):
    cells = [cell for sheet in openpyxl.load_workbook(io.BytesIO(data)) for row in sheet for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]


def check_zip(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for name in archive.namelist():
            assert re.fullmatch(r"[\w-]+(/[\w-]+)*\.\w+", name)
            if check := CHECKS.get(name.rpartition(".")[2]):
                check(archive.read(name))


CHECKS = {"html": check_html, "svg": check_svg, "tex": check_latex, "md": check_markdown}
CHECKS |= {"csv": check_csv, "xlsx": check_xlsx, "zip": check_zip}


def check(answer):
    """Returns the kind of file, and whether any of the markup is in it."""
    header = Message()
    header["Content-Disposition"] = answer.get("Content-Disposition", "")
    kind = (header.get_filename() or "html").rpartition(".")[2]
    assert answer["X-Content-Type-Options"] == "nosniff"
    if kind == "pdf":
        assert header.get_filename() == f"{MARKUP}.pdf"
        assert "script-src 'none'" in answer["Content-Security-Policy"]
    else:
        assert answer["Content-Security-Policy"] == POLICY
    data = answer.getvalue()
    CHECKS.get(kind, len)(data)
    return kind, b"x-y" in data or kind in ("zip", "xlsx")


def posted(client, world):
    """Pages that only a form leads to: previews, refusals and messages."""

    def file(text, extension):
        return SimpleUploadedFile(
            f"<x-y z=1>.{extension}", text if isinstance(text, bytes) else text.encode()
        )

    cell = MARKUP.replace('"', '""')
    labels = f'id,"a {cell}","b {cell}"\n' + "".join(
        f'{n},"{cell} {n % 2}","{cell} {n % 3}"\n' for n in range(9)
    )
    forms = [
        ("import/", {"file": file(jsonl(pack(marked()), pack("given")), "jsonl")}),
        ("import/", {"file": file(jsonl(pack("x") | {MARKUP: 1}), "jsonl")}),
        ("library/import/", {"file": file(f'Title,Authors\n"{cell}","{cell}"', "csv")}),
        ("agreement/upload/", {"files": file(labels, "csv")}),
        ("schemes/preview/", {"guideline": MARKUP}),
        ("tokens/", {"name": marked(), "days": 1}),
        ("team/", {"note": marked(), "role": MARKUP}),
        ("runs/new/logit/", {"models": MARKUP, "dtype": "auto", "release": world.release.version}),
        ("rounds/new/subset/", {"name": marked(), "raters": 2, "size": 2, "seed": 1}),
    ]
    return [client.post(f"/projects/lab/{place}", data, follow=True) for place, data in forms]


@pytest.mark.django_db(transaction=True)
@pytest.mark.allow_console_errors("favicon.ico")  # A fragment of a page names no icon.
def test_markup_stays_text_and_no_page_asks_another_host(
    team, work, provider, tiny_model, tmp_path, live_server, page, log_in
):
    provider.register(open_to_tokens=True, model=MARKUP)
    (model := tmp_path / "=<x-y z=1> \\input{z}").symlink_to(tiny_model)
    world, client = World(team, work, provider, str(model)), team.browser(team.admin)
    rows = world.rows_of(team.admin)
    rules = [rule for rule in all_rules() if rule.method == "GET"]
    addresses = [address for rule in rules if not rule.is_api for address in rule.addresses(rows)]
    addresses += [f"/projects/lab/{place.format(**rows)}" for place in MORE]

    seen = {}
    for address in addresses:
        answer = client.get(address, follow=True)
        assert answer.status_code == 200, address
        try:
            seen[address] = check(answer)
        except AssertionError as error:
            raise AssertionError(address) from error
    assert {kind for kind, shows in seen.values() if shows} >= {*CHECKS, "json", "pdf"}
    assert [check(answer) for answer in posted(client, world)] == [("html", True)] * 9

    # Scripts draw too. The `page` fixture fails on any breach of the content policy.
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    log_in(page, live_server.url, "admin", PASSWORD)
    for address in ["/api/v1/docs/", *(address for address, (kind, _) in seen.items() if kind == "html")]:
        page.goto(live_server.url + address)
        assert page.locator("x-y, [z]").count() == 0, address
    assert [url for url in asked if not url.startswith((live_server.url + "/", "data:"))] == []
