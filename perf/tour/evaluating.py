"""Releases, runs and the leaderboard. The models are a tiny random one and a server that answers at once."""

import json
import random
import re
from typing import Any

from benchmark.exports import FORMATS
from perf.study import Site, Study, publish
from perf.tour.visitor import Api, Browser, Record, Terminal, fields_in, wait_for
from tests.fixtures.providers import Provider

# Runs cover this many sets or packs, since their time is the model's and not the study's.
LIMIT = 16
# Each export of a million items takes a minute, and a workbook cannot hold them.
EVERY_EXPORT_BELOW = 500_000
MOCK = {"endpoint": "mock"}


def release(record: Record, site: Site, study: Study, terminal: Terminal) -> int:
    """Returns the id of the latest release, which is also in release.json."""
    api, browser = Api(record, site, study.admin), Browser(record, site, study.admin)
    api.get("releases/next/")
    terminal.run("release check", "--project", "study")
    terminal.run("release publish", "--project", "study", "--out", "old.json")
    old = api.json("releases/")["results"][0]["id"]
    item = api.first("items/?state=settled")
    change = {"value": None, "reason": "Unclear.", "replaces": item["gold"]["id"]}
    api.send("POST", f"items/{item['id']}/decision/", change)
    with record.job("Publish a release"):
        pk = publish(api.client, api.base.rstrip("/"))

    terminal.run("release list", "--project", "study")
    terminal.run("release download", "--project", "study", "--out", "release.json")
    terminal.run("verify", "release.json")
    terminal.run("diff", "old.json", "release.json")
    terminal.run("audit", "release.json")
    one = f"releases/{pk}/"
    attribution = ["--licence=CC0-1.0", "--creator=Tour", "--url=https://example.org/tour"]
    for name in FORMATS if study.admin.project.items.count() < EVERY_EXPORT_BELOW else ["huggingface"]:
        terminal.run("export", "release.json", "--format", name, "--out", name, *attribution, note=name)
    _await(api, "Export a release for Hugging Face", f"{one}exports/huggingface/")
    _await(api, "Compare two releases", f"{one}changes-since/{old}/")
    api.read("/api/v1/release-schema/", f"{one}summary/", f"{one}changes-since/{old}/")
    browser.read("releases/", f"{one}diff/?with={old}", f"releases/look-up/?pack={item['pack_key']}")
    for visitor in (api, browser):
        visitor.read(one, f"{one}file/", f"{one}exports/huggingface/", f"{one}audit/")
    api.send("POST", f"releases/{old}/withdrawal/", {"reason": "Superseded."})
    return pk


def _await(api: Api, job: str, path: str) -> None:
    with api.record.job(job):
        wait_for(lambda: api.client.get(api.address(path)) and api.client.status == 200)


def evaluate(record: Record, site: Site, study: Study, terminal: Terminal, pk: int, model: str) -> None:
    api, browser = Api(record, site, study.admin), Browser(record, site, study.admin)
    with Provider() as provider:
        _register(api, browser, terminal, provider)
        _rank(api, browser, terminal, model)
        _steer(api, terminal, provider)
        _brief(api, browser, terminal)
        _draft(api, browser)
        sets = ("release.json", "--limit", LIMIT, "--model")
        terminal.run("score", *sets, model, "--out", "scores.jsonl")
        terminal.run("judge", *sets, "mock", "--base-url", provider.url, "--out", "judged.jsonl")
    _submit(api, browser, terminal, study, pk)
    with record.job("Audit the work in progress"):
        browser.post("releases/audit/")
        _finish(api, browser.landed_on)


def _register(api: Api, browser: Browser, terminal: Terminal, provider: Provider) -> None:
    entry = provider.settings(name="mock", input_price=1, output_price=4)
    api.send("POST", "/api/v1/endpoints/", entry)
    api.send("PUT", "/api/v1/endpoints/mock/", entry | {"concurrency": 8})
    api.send("POST", "/api/v1/endpoints/mock/test/")
    api.read("/api/v1/endpoints/", "endpoints/")
    browser.fill_in("/endpoints/new/", provider.settings(name="typed"))
    browser.fill_in("/endpoints/typed/edit/", {"concurrency": 2})
    browser.post("/endpoints/typed/test/")
    browser.read("/endpoints/", "prompts/")
    terminal.run(
        "endpoint add", "third", "--provider", "compatible", "--model", "m", "--base-url", provider.url
    )
    terminal.run("endpoint change", "third", "--concurrency", 2)
    terminal.run("endpoint test", "third")
    terminal.run("endpoint list")
    prompt = api.json("prompts/")[0]
    api.send(
        "POST",
        "prompts/",
        {"family": prompt["family"], "version": "api", "text": prompt["versions"][0]["text"]},
    )
    browser.fill_in(f"prompts/{prompt['family']}/", {"version": "page"})


def _run(api: Api, kind: str, config: dict[str, Any], **scope: object) -> int:
    with api.record.job(f"A {kind} run"):
        [run] = api.send("POST", "runs/", {"kind": kind, "configs": [config], **scope}, kind)["runs"]
        return _finish(api, run["id"])


def _finish(api: Api, run: int) -> int:
    ended = wait_for(lambda: (found := api.peek(f"runs/{run}/"))["state"] != "active" and found)
    assert ended["state"] == "finished", ended
    return run


def _links(page: bytes, browser: Browser, part: str) -> str:
    """The first link on the page that has this part, relative to the project."""
    return re.search(rf'"{browser.base}([^"]*{part}[^"]*)"', page.decode())[1].replace("&amp;", "&")


def _rank(api: Api, browser: Browser, terminal: Terminal, model: str) -> None:
    api.get("runs/kinds/")
    api.send("POST", "runs/forecast/", {"kind": "judge", "configs": [MOCK]})
    logit = _run(api, "logit", {"model": model}, limit=LIMIT)
    judge = _run(api, "judge", MOCK, limit=LIMIT)
    browser.fill_in("runs/new/logit/", {"models": model, "limit": LIMIT})
    _finish(api, browser.landed_on)
    call = api.first(f"runs/{judge}/calls/")["id"]
    compared = f"runs/compare/?run={logit}&run={judge}"
    page = browser.get(compared)
    for visitor in (api, browser):
        visitor.read("runs/", f"runs/{logit}/", f"runs/{logit}/sets/one/?id=s0")
        visitor.read(f"runs/{judge}/calls/", f"runs/{judge}/calls/{call}/")
        visitor.read(_links(page, browser, "/tables/"), _links(page, browser, "/charts/"))
    api.read(compared, f"runs/{logit}/report/", f"runs/{logit}/units/")
    browser.get(f"runs/{logit}/sets/")
    api.send("POST", f"runs/{logit}/control/resummarise/")
    _finish(api, logit)
    browser.post(f"runs/{logit}/control/resummarise/")
    _finish(api, logit)

    terminal.run("run kinds", "--project", "study")
    terminal.run("run start", "judge", "--project", "study", "--set", "endpoint=mock", "--limit", LIMIT)
    terminal.run("run list", "--project", "study")
    terminal.run("run follow", logit, "--project", "study")
    terminal.run("run compare", logit, judge, "--project", "study")
    terminal.run("run resummarise", logit, "--project", "study")
    _finish(api, logit)


def _steer(api: Api, terminal: Terminal, provider: Provider) -> None:
    """The first replies are invalid, to be retried, and slow enough to be cancelled."""
    usual, provider.respond, provider.latency = provider.respond, lambda call: "No idea.", 1
    request = {"kind": "judge", "configs": [{"endpoint": "third"}], "limit": LIMIT}
    run = api.client.json("POST", api.address("runs/"), request)["runs"][0]["id"]
    terminal.run("run cancel", run, "--project", "study")
    provider.latency = 0
    terminal.run("run resume", run, "--project", "study")
    wait_for(lambda: api.peek(f"runs/{run}/")["state"] != "active")
    provider.respond = usual
    terminal.run("run retry", run, "--project", "study")
    _finish(api, run)


def _brief(api: Api, browser: Browser, terminal: Terminal) -> None:
    page = b""
    for kind in ("strength", "diagnostic", "briefing"):
        run = _run(api, kind, MOCK, limit=LIMIT)
        page += browser.get(f"runs/{run}/", kind)
    api.get(f"runs/{run}/analysis/")
    for visitor in (api, browser):
        visitor.read(*(_links(page, browser, part) for part in ("/tables/", "/charts/", "/packs/one/")))
    terminal.run("report", run, "--project", "study")


def _draft(api: Api, browser: Browser) -> None:
    browser.get("runs/new/draft/", "draft")
    pack = api.peek("packs/?page=last")["results"][-1]
    _run(api, "draft", MOCK | {"packs": [pack["key"]]})
    for visitor in (api, browser):
        visitor.get("drafts/")
    browser.get(f"drafts/packs/{pack['id']}/")
    drafts = [each["id"] for each in api.json(f"drafts/packs/{pack['id']}/")["drafts"]]
    api.send("POST", f"drafts/{drafts[0]}/accept/", {"despite_changes": True, "reopen": True})
    api.send("POST", f"drafts/{drafts[1]}/reject/")
    browser.post(f"drafts/{drafts[2]}/decide/", {"reject": "on"})
    browser.fill_in(f"drafts/{drafts[-1]}/", {"despite_changes": "on", "reopen": "on"})


def _submit(api: Api, browser: Browser, terminal: Terminal, study: Study, pk: int) -> None:
    chance = random.Random(0)
    conclusions = study.admin.project.items.filter(scheme__key="strength", gold__value__gt="")
    names = list(conclusions.values_list("pack__key", "subject__key"))

    def predictions() -> list[dict[str, str]]:
        return [
            {"pack": pack, "id": key, "label": chance.choice(["weak", "moderate"])} for pack, key in names
        ]

    file = "\n".join(map(json.dumps, predictions())).encode()
    (terminal.folder / "labels.jsonl").write_bytes(file)
    named = ("--name", "From the terminal", "--task", "strength")
    terminal.run("run submit", "labels.jsonl", "--project", "study", *named, note="every conclusion")
    typed = fields_in(browser.get("runs/new/submission/", "submission")) | {
        "name": "Page",
        "task": "strength",
    }
    del typed["file"]
    browser.upload("runs/new/submission/", ("file", "labels.jsonl", file), "every conclusion", **typed)
    body = {
        "name": "From the API",
        "task": "strength",
        "partial": True,
        "predictions": predictions()[:50_000],
    }
    api.send("POST", "submissions/", body, "up to 50,000 conclusions")

    board = f"releases/{pk}/leaderboard/"
    first, second, *_ = (each["id"] for each in api.json(f"{board}?task=strength")["results"])
    for visitor, address in ((api, board), (browser, "leaderboard/")):
        visitor.read(f"{address}?task=strength", f"{address}missed/?task=strength")
        visitor.get(f"{address}compare/?task=strength&first={first}&second={second}")


def wind_up(record: Record, site: Site, study: Study, terminal: Terminal, pk: int) -> None:
    api, browser = Api(record, site, study.admin), Browser(record, site, study.admin)
    terminal.run("backup", "study.backup")
    terminal.run(
        "restore", "study.backup", GOLDPACK_DATA_DIR=str(terminal.folder / "restored"), DATABASE_URL=""
    )
    browser.post(f"releases/{pk}/withdraw/", {"reason": "The tour is over."})
    version = api.peek(f"releases/{publish(api.client, api.base.rstrip('/'))}/")["version"]
    terminal.run("release withdraw", version, "--project", "study", "--reason", "So is this.")
    browser.fill_in("releases/new/", {})
    publication = browser.landed_on
    browser.post(f"releases/publications/{publication}/cancel/")
    browser.get(f"releases/publications/{publication}/")
    api.get(f"publications/{publication}/")
    api.send("DELETE", f"publications/{api.send('POST', 'releases/')['id']}/")
