import csv
import html
import io
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from sklearn.metrics import cohen_kappa_score

from annotation.actions.adjudication import accept_agreed, decide
from annotation.actions.labelling import Answer
from annotation.importing.changes import OnConflict
from metrics.agreement.report import agreement_report
from tests.fixtures.team import pack_record

PAGE, API = "/projects/lab/agreement/", "/api/v1/projects/lab/agreement/"
ANN = ["moderate", "weak", "moderate", "weak", "weak", "weak"]
BOB = ["moderate", "weak", "weak", "weak", "weak", "weak"]


@pytest.fixture
def study(team):
    """Three packs, each labelled by ann and bob, who differ on one conclusion: p2's c1."""
    team.load(*(pack_record(key) for key in ("p1", "p2", "p3")))
    for member, labels in [(team.ann, ANN), (team.bob, BOB)]:
        for index in range(3):
            team.label(member, f"p{index + 1}", c1=labels[2 * index], c2=labels[2 * index + 1])
    return team


def agreement(team, member=None, **query):
    return team.api(member or team.curator).get(API, query).json()


def strength(team, member=None, **query):
    schemes = agreement(team, member, **query)["schemes"]
    return next(entry["report"] for entry in schemes if entry["scheme"] == "strength")


def test_the_report_equals_scikit_learn_and_the_offline_report(study):
    report = strength(study)
    assert report["cohen_kappa"]["value"] == pytest.approx(cohen_kappa_score(ANN, BOB))
    assert (report["n"], report["packs"], report["confusion"]) == (6, 3, [[1, 1], [0, 4]])
    rows = [
        (n, n // 2, who, label) for who, labels in [("x", ANN), ("y", BOB)] for n, label in enumerate(labels)
    ]
    offline = agreement_report(rows, ["moderate", "weak"], ordered=True)
    assert report["krippendorff_alpha"]["low"] == offline.krippendorff_alpha.low
    overall = agreement(study)
    assert (overall["n"], overall["exact_agreement"]["value"]) == (15, pytest.approx(14 / 15))


def test_adjudicating_and_excluding_change_nothing(study):
    before = agreement(study)
    accept_agreed(study.curator)
    decide(study.curator, study.item("c1", "p2"), "weak", "The one trial is small.")
    assert agreement(study) == before
    agreed = study.item("c2", "p2")
    decide(study.curator, agreed, None, "Badly worded.", replaces=agreed.gold_id)
    assert agreement(study) == before


def test_drafts_skips_and_outdated_wording_do_not_count(study):
    study.load(pack_record("p4"), pack_record("p5"))
    study.label(study.ann, "p4")
    study.label(study.bob, "p4", c1=Answer("", "Unreadable."))
    study.label(study.ann, "p5")
    study.label(study.bob, "p5", hand_in=False)
    assert (strength(study)["n"], strength(study)["labelled_once"]) == (7, 3)
    edited = pack_record("p2")
    edited["conclusions"][0]["text"] = "Scale helps on three benchmarks."
    study.load(edited, on_conflict=OnConflict.UPDATE)
    assert (strength(study)["n"], strength(study)["exact_agreement"]["value"]) == (6, 1)


def test_a_curator_who_labels_sees_only_what_they_have_handed_in(study):
    dee = study.add("dee", "curator", labels=True)
    study.load(pack_record("p4"))
    study.label(study.ann, "p4")
    study.label(dee, "p4")
    seen = agreement(study, dee)
    assert (seen["n"], seen["hidden"]) == (5, 15)
    api, browser = study.api(dee), study.browser(dee)
    assert api.get(f"{API}schemes/strength/items/?row=moderate&column=weak").json()["results"] == []
    assert [pack["key"] for pack in api.get(f"{API}schemes/strength/packs/").json()["results"]] == ["p4"]
    assert agreement(study, dee, pack=study.pack("p2").pk)["schemes"] == []
    assert "15 items are hidden from you" in browser.get(PAGE).text
    assert "were hidden" in browser.get(f"{PAGE}table/latex/").text


def test_revealing_here_gives_up_only_the_packs_that_agreement_needs(study):
    dee = study.add("dee", "curator", labels=True)
    study.load(pack_record("p4"))
    study.label(study.ann, "p4")
    browser = study.browser(dee)
    assert 'name="compared"' in browser.get(PAGE).text
    assert "3 packs revealed" in browser.post("/projects/lab/reveal/", {"compared": 1}, follow=True).text
    assert agreement(study, dee)["hidden"] == 0
    study.label(dee, "p4")


def test_hidden_items_with_one_label_do_not_make_a_table_partial(team):
    dee = team.add("dee", "curator", labels=True)
    team.load(pack_record("p1"), pack_record("p2"))
    for member, pack in [(team.ann, "p1"), (dee, "p1"), (team.ann, "p2")]:
        team.label(member, pack)
    seen = agreement(team, dee)
    assert (seen["n"], seen["hidden"]) == (5, 0)
    assert "hidden" not in team.browser(dee).get(f"{PAGE}table/latex/").text


@pytest.mark.slow
@pytest.mark.parametrize("path", ["", "table/csv/", "schemes/strength/packs/", "schemes/strength/pairs/csv/"])
def test_only_curators_and_admins_may_look(study, path):
    for member, status in [(study.ann, 403), (study.outsider, 404), (study.admin, 200)]:
        assert study.browser(member).get(PAGE + path).status_code == status
        assert study.api(member).get(API + path).status_code == status
    assert study.api(study.evaluator).get(API + path).status_code == 403


def test_by_pair_pack_and_round(study):
    study.load(pack_record("p4"))
    study.label(study.ann, "p4", c1="weak")
    study.label(study.cat, "p4", c2="weak")
    pairs = [(pair["annotators"], pair["n"]) for pair in strength(study)["pairs"]]
    assert pairs == [(["ann", "bob"], 6), (["ann", "cat"], 2)]
    assert strength(study, annotator=[study.ann.pk, study.cat.pk])["cohen_kappa"]["value"] == -1
    packs = study.api(study.curator).get(f"{API}schemes/strength/packs/").json()["results"]
    assert [pack["report"]["exact_agreement"]["value"] for pack in packs] == [1, 0.5, 1, 0]
    assert strength(study, pack=study.pack("p2").pk) == packs[1]["report"]
    sample = study.project.rounds.create(name="Sample", raters=2, seed=1)
    sample.sample.add(study.item("c1", "p1"), study.item("c1", "p2"))
    assert strength(study, round=sample.pk)["confusion"] == [[1, 1], [0, 0]]
    query = {"pack": study.pack("p4").pk, "annotator": [study.ann.pk, study.cat.pk]}
    assert "Only the labels of ann and cat" in study.browser(study.curator).get(PAGE, query).text
    assert "| Fleiss’ κ |" in study.browser(study.curator).get(f"{PAGE}table/markdown/").text


@pytest.mark.slow
@pytest.mark.parametrize("third", [False, True])
def test_each_cell_opens_as_many_items_as_it_counts(study, third):
    study.load(pack_record("p4"))
    study.label(study.ann, "p4", c1="weak")
    study.label(study.cat if third else study.bob, "p4")
    browser = study.browser(study.curator)
    cells = re.findall(
        r'href="([^"]*/items/[^"]*)"[^>]*>(\d+)<', browser.get(f"{PAGE}schemes/strength/").text
    )
    assert [int(count) for _, count in cells] == ([2, 2, 2, 4] if third else [2, 1, 1, 4])
    for link, count in cells:
        assert len(browser.get(html.unescape(link)).context["page"].rows) == int(count)
        assert study.api(study.curator).get("/api/v1" + html.unescape(link)).json()["count"] == int(count)


def test_the_papers_table_exports_with_an_overall_row(study):
    study.project.schemes.filter(key="strength").update(name="=Strength & 100%")
    browser = study.browser(study.curator)
    rows = list(csv.DictReader(io.StringIO(browser.get(f"{PAGE}table/csv/").content.decode("utf-8-sig"))))
    assert [row["Label type"] for row in rows] == [
        "Paper role",
        "'=Strength & 100%",
        "Gap relevance",
        "Overall",
    ]
    assert float(rows[1]["Cohen’s κ"]) == pytest.approx(cohen_kappa_score(ANN, BOB))
    assert (rows[0]["Cohen’s κ"], rows[3]["n"], rows[3]["Cohen’s κ"]) == ("", "15", "")
    assert r"=Strength \& 100\% & 6 & 0.833 (" in study.api(study.curator).get(f"{API}table/latex/").text


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("?round=x", 400),
        ("?margin=nan", 400),
        ("?annotator=999999999999", 404),
        ("?pack=999999999999", 404),
        ("table/pdf/", 404),
        ("schemes/none/packs/", 404),
        ("schemes/strength/items/?row=weak&column=strong", 400),
    ],
)
def test_a_wrong_address_is_refused(team, path, status):
    assert team.browser(team.curator).get(PAGE + path).status_code == status
    assert team.api(team.curator).get(API + path).status_code == status


def test_query_counts_do_not_grow(study):
    paths = ["", "schemes/strength/packs/", "schemes/strength/items/?row=weak&column=weak"]
    addresses = [f"{PAGE}schemes/strength/", *(root + path for root in (PAGE, API) for path in paths)]
    browser = study.browser(study.curator)

    def queries(address):
        with CaptureQueriesContext(connection) as captured:
            assert browser.get(address).status_code == 200
        return len(captured)

    before = list(map(queries, addresses))
    for key in ("p4", "p5", "p6"):
        study.load(pack_record(key))
        study.label(study.cat, key, c1="weak")
        study.label(study.bob, key, c1="weak")
    assert list(map(queries, addresses)) == before
