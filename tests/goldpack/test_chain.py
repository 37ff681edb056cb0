"""The whole chain on public data, in a browser, on a real server with real workers.

It scores one set. With CHAIN_SETS=51 it scores them all, and `pytest -s` prints the results.
"""

import hashlib
import json
import os
import re
from functools import cache

import pytest
from playwright.sync_api import expect
from sklearn.metrics import cohen_kappa_score

from tests.fixtures.team import PASSWORD

MODEL = "HuggingFaceTB/SmolLM2-135M"
SETS = int(os.environ.get("CHAIN_SETS", 1))
PATIENCE = 120_000 + 60_000 * SETS

# One pack has seven papers, then its conclusion's strength. The two differ on the last paper alone.
PACK = "medevidence-5"
KEYS = {"ann": "22423521", "bob": "22423541"}


@cache
def plain_model():
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    return AutoTokenizer.from_pretrained(MODEL), AutoModelForCausalLM.from_pretrained(
        MODEL, dtype=torch.float32
    )


def plain_scores(background, question, candidates):
    """One float32 forward pass for each candidate, written apart from the engine."""
    import torch

    tokenizer, model = plain_model()
    context = f"Background: {background}\nResearch Question: {question}\nHypothesis: "
    for candidate in candidates:
        encoded = tokenizer(context + candidate, return_offsets_mapping=True, return_tensors="pt")
        span = (encoded["offset_mapping"][0, :, 1] > len(context)).nonzero()[:, 0]
        with torch.no_grad():
            logits = model(encoded["input_ids"]).logits[0, span - 1]
        chosen = logits.gather(1, encoded["input_ids"][0, span, None])[:, 0]
        yield {"nll": (logits.logsumexp(1) - chosen).mean().item(), "raw": -chosen.mean().item()}


class Visitor:
    def __init__(self, page, server):
        self.page, self.home = page, f"{server.url}/projects/chain/"
        self.api = f"{server.url}/api/v1/projects/chain/"

    def open(self, menu_entry):
        self.page.goto(self.home)
        self.page.get_by_role("navigation").get_by_role("link", name=menu_entry, exact=True).click()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def call(self, path, method="GET", body=None):
        csrf = next(each["value"] for each in self.page.context.cookies() if "csrf" in each["name"])
        answer = self.page.request.fetch(
            self.api + path, method=method, data=body, headers={"X-CSRFToken": csrf}
        )
        assert answer.ok, answer.text()
        return answer

    def find(self, path, key):
        return next(row for row in self.call(f"{path}?page_size=500").json()["results"] if row["key"] == key)


@pytest.fixture
def lab(server, new_page, log_in):
    """An admin who has made a project, and the people they have invited."""
    admin = Visitor(new_page(), server)
    log_in(admin.page, server.url, "admin", server.logins["admin"])
    admin.page.get_by_label("Name", exact=True).fill("Chain")
    admin.press("Create project")
    people = {"admin": admin}
    for name, role in [("ann", "Annotator"), ("bob", "Annotator"), ("cam", "Curator")]:
        admin.open("Team")
        admin.page.get_by_label("Role", exact=True).select_option(role)
        admin.press("Create a link")
        person = people[name] = Visitor(new_page(), server)
        person.page.goto(admin.page.locator("#secret").inner_text())
        person.page.get_by_label("Username").fill(f"chain-{name}")
        person.page.get_by_label("Password").fill(PASSWORD)
        person.press("Create my account")
        expect(person.page).to_have_url(person.home)
    return people


def import_file(curator, expected, **fields):
    curator.open("Import")
    for name, value in fields.items():
        field = curator.page.locator(f"[name={name}]")
        field.fill(value) if isinstance(value, str) else field.set_input_files(value)
    curator.press("Preview")
    expect(curator.page.get_by_text(expected)).to_be_visible()
    curator.press("Import")
    expect(curator.page.get_by_role("status").first).to_contain_text("Imported")


def test_import_label_agree_adjudicate_release_score(shared, server, lab, tmp_path):
    admin, curator = lab["admin"], lab["cam"]
    mapping = "high=moderate, moderate=moderate, low=weak, very low=weak"
    import_file(curator, "284 packs", file=shared / "packs/medevidence.jsonl", mapping=mapping)
    ranking = {"file": shared / "ranking/ranking.jsonl", "papers": shared / "ranking/papers.jsonl"}
    import_file(curator, "51 hypothesis sets", **ranking)

    pack = curator.find("packs/", PACK)
    for name, keys in KEYS.items():
        annotator = lab[name]
        annotator.call("labelling/next/", "POST", {"pack": pack["id"]})
        annotator.open("My labelling")
        annotator.page.get_by_role("link", name="Continue labelling").click()
        expect(annotator.page.locator(".question").first).to_be_focused()
        for key in [*keys, "Enter"]:
            annotator.page.keyboard.press(key)
        expect(annotator.page.get_by_text("Handed in.")).to_be_visible()

    kappa = cohen_kappa_score(*(list(keys[:7]) for keys in KEYS.values()))
    agreement = curator.call("agreement/").json()
    [pair] = agreement["schemes"][0]["report"]["pairs"]
    assert (pair["n"], pair["cohen_kappa"]["value"]) == (7, pytest.approx(kappa))
    curator.open("Agreement")
    expect(curator.page.get_by_role("row", name="Paper role")).to_contain_text(f"{kappa:.3f}")

    admin.page.goto(f"{admin.home}releases/new/")
    expect(admin.page.get_by_role("button", name="Publish", exact=True)).to_be_disabled()
    curator.open("Disputes")
    curator.page.get_by_role("link", name="Settle 1 dispute").click()
    curator.page.wait_for_load_state()
    curator.page.keyboard.type("2One randomised trial, pooling nothing.\n")
    curator.press("Accept all as gold")
    expect(curator.page.get_by_text("7 items became gold")).to_be_visible()
    assert curator.call("agreement/").json() == agreement

    admin.page.reload()
    admin.press("Publish")
    expect(admin.page).to_have_url(re.compile(r"/releases/\d+/$"), timeout=60_000)
    [release] = admin.call("releases/").json()["results"]
    published = admin.call(f"releases/{release['id']}/file/").body()
    assert hashlib.sha256(published).hexdigest() == release["file"]["sha256"]
    assert b"chain-ann" not in published
    (tmp_path / "release.json").write_bytes(published)
    server.cli("verify", tmp_path / "release.json")

    in_chain = "(SELECT id FROM accounts_project WHERE slug = 'chain')"
    server.sql(f"UPDATE annotation_pack SET question = 'Edited?' WHERE project_id = {in_chain}")
    server.sql(
        "UPDATE annotation_subject SET content = regexp_replace(content::text, %s, %s, 'g')::jsonb"
        f" WHERE pack_id IN (SELECT id FROM annotation_pack WHERE project_id = {in_chain})",
        '"(text|title|background)": "',
        '"\\1": "Edited. ',
    )
    assert admin.call(f"releases/{release['id']}/file/").body() == published

    plain_model()  # A curator's run downloads nothing, so this puts the model on the machine.
    curator.open("Runs")
    curator.page.get_by_role("link", name="Logit scoring").click()
    curator.page.locator("[name=models]").fill(MODEL)
    curator.page.locator("[name=limit]").fill(str(SETS))
    curator.press("Start")
    expect(curator.page.get_by_role("progressbar")).to_be_visible()
    expect(curator.page.get_by_role("columnheader", name="Hit@1").first).to_be_visible(timeout=PATIENCE)
    print(curator.page.locator("table").first.inner_text())

    sets = {each["id"]: each for each in json.loads(published)["hypothesis_sets"]}
    run = re.search(r"/runs/(\d+)/", curator.page.url)[1]
    units = curator.call(f"runs/{run}/units/?page_size=100").json()["results"]
    assert [unit["outcome"] for unit in units] == ["ok"] * SETS
    differences = []
    for unit in units:
        source = sets[unit["key"]]
        texts = sorted(candidate["text"] for candidate in source["candidates"])
        plain = plain_scores(source["background"], source["question"], texts)
        for scored, reference in zip(unit["output"]["candidates"], plain, strict=True):
            differences += [abs(scored[name] - value) for name, value in reference.items()]
    print(f"Largest difference from a plain pass, over {len(differences)} scores: {max(differences):.1e}")
    assert max(differences) < 1e-4
