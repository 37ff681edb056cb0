"""Importing, the library, and editing and signing packs."""

import json
import random

from accounts.models import Member
from perf.calls import synthetic_sets
from perf.study import WORDS, Site, synthetic_packs
from perf.tour.visitor import Api, Browser, Record, Terminal, fields_in, wait_for
from tests.fixtures.pdfs import pdf

# ResearchBench's size.
MOST_SETS = 1_323
CHANCE = random.Random(0)
QUOTE = "Those who slept eight hours recalled more."


def prose(words: int) -> str:
    return " ".join(CHANCE.choices(WORDS, k=words))


def visit(record: Record, site: Site, admin: Member, terminal: Terminal, items: int) -> None:
    api, browser = Api(record, site, admin), Browser(record, site, admin)
    _import(api, browser, terminal, items)
    papers = _library(api, browser, max(items // 100, 20))
    _lists(api, browser)
    _edit_by_api(api, papers[:2])
    _edit_in_pages(api, browser, papers[2:])


def _import(api: Api, browser: Browser, terminal: Terminal, items: int) -> None:
    def packs(name: str) -> bytes:
        return json.dumps(synthetic_packs(16, name)).encode()

    sets = synthetic_sets(min(max(items // 100, 20), MOST_SETS))
    api.upload("imports/", ("file", "sets.json", sets), "the hypothesis sets")
    api.upload("imports/", ("file", "packs.json", packs("api")), "16 packs")
    browser.get("import/")
    preview = browser.upload("import/", ("file", "packs.json", packs("page")), "16 packs")
    browser.post("import/confirm/", fields_in(preview) | {"on_conflict": "refuse"}, note="16 packs")
    (terminal.folder / "packs.json").write_bytes(packs("terminal"))
    terminal.run("import", "packs.json", "--project", "study", note="16 packs")


def _library(api: Api, browser: Browser, size: int) -> list[int]:
    """Returns the ids of some papers that have a PDF."""

    def ris(first: int) -> tuple[str, str, bytes]:
        records = (
            f"TY  - JOUR\nTI  - {prose(10)}\nAU  - {prose(2)}\nPY  - 2020\nDO  - 10.1000/{number}\n"
            f"AB  - {prose(200)}\nER  - \n"
            for number in range(first, first + size)
        )
        return "file", "library.ris", "".join(records).encode()

    api.upload("library/import/", ris(0))
    browser.get("library/import/")
    browser.post("library/import/confirm/", fields_in(browser.upload("library/import/", ris(size))))
    papers = [each["id"] for each in api.json("library/")["results"]][:4]
    api.send("POST", "library/shortlist/", {"papers": papers[:2], "shortlisted": True})
    browser.post("library/", {"paper": papers[2], "action": "list"})
    browser.post(f"library/{papers[3]}/", {"action": "list"})

    with api.record.job("Read four PDFs of 12 pages"):
        for paper in papers[:2]:
            api.upload(f"library/{paper}/pdf/", _pdf("file"), method="PUT")
        for paper in papers[2:]:
            browser.upload(f"library/{paper}/pdf/", _pdf("pdf"))
        wait_for(lambda: api.peek("library/?text=ready")["count"] == len(papers))
    one = f"library/{papers[0]}/"
    api.read(one, f"{one}pdf/", f"{one}text/")
    browser.read("library/", one, f"{one}pdf/", f"{one}progress/")
    browser.get(f"library/?q={WORDS[0]}", "a search")

    paper = api.send("POST", "library/", {"title": "Added by hand"})
    api.send("PUT", f"library/{paper['id']}/", {"title": "Renamed", "revision": paper["revision"]})
    api.upload(f"library/{paper['id']}/pdf/", _pdf("file"), method="PUT")
    api.send("DELETE", f"library/{paper['id']}/pdf/")
    api.send("DELETE", f"library/{paper['id']}/")
    browser.fill_in("library/new/", {"title": "Typed in"})
    browser.fill_in(f"library/{browser.landed_on}/edit/", {"title": "Retyped"})
    browser.post(f"library/{browser.landed_on}/remove/")
    return papers


def _pdf(field: str) -> tuple[str, str, bytes]:
    return field, "paper.pdf", pdf(*([QUOTE, *(prose(12) for _ in range(45))] for _ in range(12)))


def _lists(api: Api, browser: Browser) -> None:
    for visitor in (api, browser):
        visitor.read("packs/", "sets/")
        visitor.get(f"packs/?q={'+'.join(WORDS[:3])}", "a search that every pack matches")
        visitor.get("packs/?q=zzzzzz", "a search that none matches")
    api.get("packs/?page=last", "the last page")
    for noun in ("packs", "sets"):
        one = f"{noun}/{api.first(f'{noun}/')['id']}/"
        api.get(one)
        browser.read(one, f"{one}history/")


def _edit_by_api(api: Api, papers: list[int]) -> None:
    pk = api.send("POST", "packs/", {"question": "Does sleep help?"})["id"]
    pack = f"packs/{pk}/"

    def now() -> dict[str, int]:
        return {"revision": api.peek(pack)["revision"]}

    api.send("PUT", pack, {"question": "Does sleep help recall?", **now()})
    api.send("POST", f"{pack}papers/", {"papers": papers})
    for kind in ("conclusion", "gap"):
        api.send("POST", f"{pack}subjects/", {"kind": kind, "content": {"text": prose(20)}})
    paper, _, conclusion, gap = api.peek(pack)["subjects"]
    api.send("PUT", f"{pack}subjects/{conclusion['id']}/", {"content": {"text": prose(20)}, **now()})
    api.send("POST", f"{pack}subjects/{conclusion['id']}/evidence/", {"paper": paper["key"], "quote": QUOTE})
    api.send("DELETE", f"{pack}subjects/{gap['id']}/?revision={now()['revision']}")
    api.read(f"{pack}history/", f"{pack}papers/{paper['id']}/pdf/", f"{pack}papers/{paper['id']}/text/")
    api.upload(f"{pack}papers/{paper['id']}/pdf/", _pdf("file"), method="PUT")
    api.get("verification/")
    checks = api.json(f"verification/{pk}/")
    api.send("POST", f"verification/{pk}/", {"checked": list(checks["checklist"]), "note": "Fine.", **now()})
    api.send("PUT", f"{pack}archived/", {"archived": True})

    content = {"candidates": [{"text": prose(20), "is_gold": number == 0} for number in range(16)]}
    made = api.send("POST", "sets/", {"question": "Why?", "content": content})
    api.send(
        "PUT", f"sets/{made['id']}/", {"question": "How?", "content": content, "revision": made["revision"]}
    )


def _edit_in_pages(api: Api, browser: Browser, papers: list[int]) -> None:
    browser.fill_in("packs/new/", {"question": "Do naps help?"})
    pk = browser.landed_on
    pack = f"packs/{pk}/"
    browser.fill_in(f"{pack}edit/", {"title": "Naps"})
    browser.post("library/", {"paper": papers, "action": "add", "pack": pk})
    for kind in ("conclusion", "gap"):
        browser.fill_in(f"{pack}new/{kind}/", {"text": prose(20)})
    paper, _, conclusion, gap = (each["id"] for each in api.peek(pack)["subjects"])
    browser.fill_in(f"{pack}subjects/{conclusion}/", {"text": prose(20)})
    browser.fill_in(f"{pack}subjects/{gap}/remove/", {})
    browser.fill_in(f"{pack}papers/{paper}/", {"quote": QUOTE})
    browser.read(f"{pack}papers/{paper}/text/", f"{pack}papers/{paper}/pdf/", "verification/")
    browser.upload(f"{pack}papers/{paper}/upload/", _pdf("pdf"))
    checklist = list(api.peek(f"verification/{pk}/")["checklist"])
    browser.fill_in(f"verification/{pk}/", {"checked": checklist, "note": "Fine."})
    browser.post(f"{pack}archive/")

    browser.fill_in("sets/new/", {"question": "Why?", "candidate": [prose(20) for _ in range(16)]})
    browser.fill_in(f"sets/{browser.landed_on}/edit/", {"title": "Why"})
    browser.post(f"sets/{browser.landed_on}/archive/")
