import datetime
import json
from xml.etree import ElementTree

import pytest

from benchmark.format import HypothesisSet
from benchmark.reading import open_benchmark
from scoring.charts import standalone
from scoring.ranking.report import ranking_report, totals
from scoring.ranking.tables import CHARTS, TABLES, cautions, metrics_table, remarks
from scoring.units import Predicted
from tests.scoring.leaderboard.conftest import fill
from tests.scoring.leaderboard.helpers import submit

RIGHT, WRONG = [3.0, 2.0, 1.0, 0.0], [0.0, 1.0, 2.0, 3.0]
SETS = [
    HypothesisSet(
        id=f"s{n}",
        question="Why?",
        discipline="Physics" if n < 10 else "Biology",
        date=datetime.date(2020 + n // 20, 6, 1),
        candidates=[{"id": f"c{i}", "text": "x" * (i + 1), "is_gold": i == 0} for i in range(4)],
    )
    for n in range(40)
]


def system(name, right, answered=40, key="nll", **more):
    answers = {f"s{n}": RIGHT if n < right else WRONG for n in range(answered)}
    return Predicted(key, name, answers, 40, **more)


def hit(results):
    return results["metrics"]["hit@1"]["value"]


def test_planted_results_come_back():
    remembers = system("remembers", 20, cutoff=datetime.date(2020, 6, 1))
    report = ranking_report(
        SETS, [system("blind", 0, key="blind", baseline=True), remembers, system("poor", 5, 30)]
    )
    assert [(each["name"], each["answered"], hit(each)) for each in report["systems"]] == [
        ("remembers", 40, 0.5),
        ("poor", 30, pytest.approx(1 / 6)),
        ("blind", 40, 0),
        ("Shortest candidate", 40, 1),
    ]
    assert {each["name"]: hit(each["systems"][0]) for each in report["disciplines"]} == pytest.approx(
        {"Biology": 1 / 3, "Physics": 1}
    )
    assert [hit(report["cutoffs"][0][side]) for side in ("before", "after")] == [1, 0]
    assert report["all_right"] == [{"key": "nll", "models": 2, "sets": 30, "all": 5, "none": 10}]
    assert (report["best"]["name"], report["best"]["tried"]) == ("remembers", 2)
    assert report["systems"][2]["length_rho"]["value"] == 1
    pair = report["pairs"][0]
    assert (len(report["pairs"]), pair["sets"], pair["same_pick"], pair["hit@1"]["value"]) == (
        5,
        30,
        0.5,
        0.5,
    )
    assert pair["hit@1"]["p"] <= pair["hit@1"]["corrected_p"] < 0.01
    assert "Shortest candidate" in cautions(report)[0]
    assert "Physics" not in json.dumps(totals(report), allow_nan=False)


def test_strict_ties_bring_their_own_chance_and_near_ties_are_flagged():
    tied = Predicted("judge", "judge", {each.id: [1, 0, 0, 0] for each in SETS}, 40)
    near = Predicted("nll", "near", {"s0": [1, 1 - 1e-5, 0, 0], "s1": [1, 0, 0, 0]}, 40, tolerance=1e-4)
    names = {
        ties: [row[0] for row in metrics_table(ranking_report(SETS, [tied], ties)).rows]
        for ties in ("expected", "strict")
    }
    assert set(names["strict"]) - set(names["expected"]) == {"Chance for judge"}
    assert "near in 1 set." in remarks(ranking_report(SETS, [near]))[0]


def test_slices_and_charts_show_a_tied_systems_own_chance():
    tied = Predicted("judge", "judge", {each.id: [1, 0, 0, 0] for each in SETS}, 40)
    report = ranking_report(SETS, [tied], "strict")
    rows = {(row[0], row[1]): row[-1] for row in TABLES["disciplines"](report, False).rows}
    # One candidate in four wins all its pairs, and the others none.
    assert (rows["Physics", "Chance for judge"], rows["Physics", "Chance"]) == (0.25, 0.5)
    assert "Chance for judge" in CHARTS["pairwise"](report)
    assert (
        "Chance for"
        not in CHARTS["hit1"](report) + TABLES["lengths"](ranking_report(SETS, [tied]), False).csv()
    )


def test_the_page_gives_a_tied_system_its_own_chance_in_each_slice(team, publish):
    fill(team)
    rows = [
        {"id": each.id, "ranking": [each.candidates[0].id]} for each in publish().content().hypothesis_sets
    ]
    run = submit(team.api(team.curator), rows).json()["id"]
    browser, page = team.browser(team.curator), f"/projects/lab/runs/compare/?run={run}&metric=pairwise"
    assert "its chance: 0.333" in browser.get(f"{page}&ties=strict").text
    assert "its chance" not in browser.get(page).text


@pytest.mark.parametrize("sets", [SETS, SETS[:1]])
def test_every_table_and_chart_keeps_names_as_text(sets):
    name = "=1+1 <script>&\\input{x}\x07"
    report = ranking_report(sets, [system(name, 9, cutoff=datetime.date(2020, 1, 1)), system("silent", 0, 0)])
    json.dumps(report, allow_nan=False)
    for draw in CHARTS.values():
        texts = list(ElementTree.fromstring(standalone(draw(report))).itertext())
        assert name.replace("\x07", " ") in texts
    for table in TABLES.values():
        for numbers in (True, False):
            export = table(report, numbers)
            assert {len(row) for row in export.rows} <= {len(export.header)}
            assert "\\input" not in export.latex() and "\n=1" not in export.csv()


def test_the_shortest_candidate_wins_on_the_public_sets(shared):
    sets = open_benchmark(shared / "ranking/ranking.jsonl", shared / "ranking/papers.jsonl").hypothesis_sets
    assert hit(ranking_report(sets, [])["systems"][0]) == pytest.approx(50 / 51)
