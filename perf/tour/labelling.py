"""Labelling, agreement, disputes, and running the study."""

import random
from typing import Any

from accounts.models import Member
from perf.study import Site, Study
from perf.tour.visitor import Api, Browser, Record, Terminal, fields_in

SUBSET = {"raters": 3, "size": 30, "seed": 1}


def label(record: Record, site: Site, study: Study) -> None:
    api, browser = (visitor(record, site, study.annotators[0]) for visitor in (Api, Browser))
    curator, pages = (visitor(record, site, study.admin) for visitor in (Api, Browser))
    browser.get("", "of an annotator")
    browser.get("label/")
    for _ in range(10):
        browser.post("label/")
        browser.get(browser.client.location)
        pack = api.send("POST", "labelling/next/")["pack"]
        api.get(f"labelling/{pack['id']}/")
        _answer(api, pack["items"], "items/{}/label/")
        for text in ("No trial in a school.", "No trial in a clinic."):
            api.send("POST", f"labelling/{pack['id']}/gaps/", {"text": text})
        api.send("POST", f"labelling/{pack['id']}/hand-in/")
    proposals = f"packs/{pack['id']}/proposals/"
    one, other = curator.json(proposals)["results"]
    curator.send("PUT", f"{proposals}{one['id']}/", {"accept": False})
    pages.fill_in(f"{proposals}{other['id']}/", {})

    for taker in (curator, pages):
        member = study.annotators[1]
        Api(record, site, member).send("POST", "labelling/next/")
        address, body = (
            f"progress/slots/{member.slots.get(handed_in_at=None).pk}/take-back/",
            {"holder": member.pk},
        )
        taker.send("POST", address, body) if isinstance(taker, Api) else taker.post(address, body)


def _answer(api: Api, items: list[dict[str, Any]], address: str) -> None:
    for item in items:
        api.send("PUT", address.format(item["id"]), {"value": next(iter(item["choices"]))})


def compare(record: Record, site: Site, study: Study, terminal: Terminal, items: int) -> None:
    api, browser = Api(record, site, study.admin), Browser(record, site, study.admin)
    browser.read("", "agreement/schemes/role/", "agreement/upload/")
    for visitor in (api, browser):
        visitor.read("agreement/", "agreement/table/latex/", "progress/", "progress/packs/", "rounds/")
        visitor.read(*(f"agreement/schemes/role/{part}" for part in ("pairs/csv/", "packs/")))
        visitor.get("agreement/schemes/role/items/?row=other&column=empirical_method")
        visitor.get("progress/packs/?unfinished=1", "unfinished ones")
    api.read("items/", "items/export/", f"rounds/{api.first('rounds/')['id']}/items/")
    api.get("items/?page=last", "the last page")

    # Every item is then checked for blindness.
    blind = study.annotators[-1]
    Member.objects.filter(pk=blind.pk).update(role="curator")
    labelling_curator = Browser(record, site, blind)
    for path in ("", "agreement/", "disputes/"):
        labelling_curator.get(path, "for a curator who labels")
    Api(record, site, blind).send("POST", "items/reveal/", {"state": "disputed"})
    labelling_curator.post("reveal/")

    chance = random.Random(0)
    rows = (f"i{n},{chance.choice('ab')},{chance.choice('ab')}\n" for n in range(items))
    table = ("item,ann,bob\n" + "".join(rows)).encode()
    (terminal.folder / "labels.csv").write_bytes(table)
    terminal.run("agreement", "labels.csv", "--raters", "ann,bob")
    file, columns = ("files", "labels.csv", table), {"raters": ["ann", "bob"], "item": "item"}
    api.upload("agreement/upload/", file, **columns)
    browser.upload("agreement/upload/", file, layout="wide", **columns)
    short = ("files", "labels.csv", b"".join(table.splitlines(keepends=True)[:481]))
    elsewhere = "/api/v1/projects/from-the-api/agreement/import/"
    api.upload(elsewhere, short, "480 items", new_scheme="Sorted", create_items="true", **columns)


def adjudicate(record: Record, site: Site, study: Study) -> None:
    api, browser = Api(record, site, study.admin), Browser(record, site, study.admin)
    browser.get("disputes/")
    disputed = api.json("items/?state=disputed", "the disputes")["results"]
    for by_api, in_page in zip(disputed[:5], disputed[5:10], strict=True):
        api.get(f"items/{by_api['id']}/")
        ruling = {"value": by_api["labels"][0]["value"], "reason": "The first is right."}
        api.send("POST", f"items/{by_api['id']}/decision/", ruling)
        browser.fill_in(f"items/{in_page['id']}/", ruling | {"value": in_page["labels"][0]["value"]})
    api.send("POST", "items/accept/", note="every agreed item")
    browser.post("disputes/accept/", note="with none left")


def practise(record: Record, site: Site, study: Study) -> None:
    api, browser = Api(record, site, study.admin), Browser(record, site, study.admin)
    pk = api.first("packs/")["id"]
    browser.get("practice/packs/")
    browser.post(f"practice/packs/{pk}/switch/", {"offered": "on"})
    api.send("DELETE", f"practice/packs/{pk}/")
    api.send("PUT", f"practice/packs/{pk}/")
    browser.post(f"practice/packs/{pk}/start/")
    attempt = browser.landed_on
    _answer(api, api.send("POST", f"practice/packs/{pk}/start/")["items"], "practice/items/{}/answer/")
    api.send("POST", f"practice/packs/{pk}/hand-in/")
    api.read("practice/packs/", "practice/attempts/", f"practice/attempts/{attempt}/")
    browser.read("practice/", f"practice/{attempt}/")


def change_the_study(record: Record, site: Site, study: Study) -> None:
    """Late, since these ask for new labels everywhere."""
    api, browser = Api(record, site, study.admin), Browser(record, site, study.admin)
    api.send("POST", "rounds/preview/", {"name": "Drawn", **SUBSET})
    api.send("POST", "rounds/", {"name": "Drawn", **SUBSET}, "a subset")
    browser.fill_in("rounds/new/subset/", {"name": "Again", "rest_once": [], "open": "on"})
    everything = api.first("rounds/")["id"]
    api.send("PATCH", f"rounds/{everything}/", {"closed": True}, "closing the round of everything")
    browser.post(f"rounds/{everything}/switch/", note="reopening it")
    browser.fill_in("rounds/new/everything/", {"name": "Thrice", "raters": 3, "open": "on"})

    api.read("schemes/", "schemes/role/versions/")
    role, pk = api.json("schemes/role/"), study.admin.project.schemes.get(key="role").pk
    api.send("PUT", "schemes/role/", role | {"guideline": "Read the abstract."}, "a new guideline")
    browser.fill_in(f"schemes/{pk}/edit/", {"guideline": "Read the paper."}, note="a new guideline")
    browser.read("schemes/", f"schemes/{pk}/history/")
    browser.post("schemes/preview/", {"guideline": "**Read** it."}, stays=True)
    api.send("PATCH", "schemes/role/", {"active": False}, "off, for a third of the items")
    browser.post(f"schemes/{pk}/switch/", {"active": "on"}, note="on again")
    browser.post("schemes/grade/", note="a new item for every conclusion")
    labels = [{"id": name, "name": name} for name in ("yes", "no")]
    scheme = {"name": "Clear", "subject": "claim", "question": "Is it clear?"}
    api.send("POST", "schemes/", scheme | {"id": "clear", "labels": labels}, "with nothing to ask")
    typed = {"name": "Short", "label_id": ["", ""], "label_name": ["Yes", "No"], "label_definition": ["", ""]}
    browser.post(
        "schemes/new/", fields_in(browser.get("schemes/new/")) | scheme | typed, note="with nothing to ask"
    )
