import re
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from benchmark.exports.card import card
from scoring.models import Prediction
from tests.fixtures.team import PASSWORD, Team, jsonl
from tests.scoring.leaderboard.conftest import fill
from tests.scoring.leaderboard.helpers import API, labels, rankings, submit


def enter(team, release):
    client, document = team.api(team.curator), release.content()
    submit(client, rankings(document, 4), "poor")
    submit(client, rankings(document, 20), "good", cost=2.5)
    submit(client, rankings(document)[:19], "picky", partial=True)
    submit(client, labels(document, "moderate"), "bold", task="strength")
    submit(client, [*labels(document)[:-1], labels(document, "moderate")[-1]], "careful", task="strength")
    return client


@pytest.fixture
def board(team, shown):
    client = enter(team, shown)
    return lambda path="", **query: client.get(f"{API}releases/{shown.pk}/leaderboard/{path}", query).json()


def test_standings_show_coverage_cost_baselines_and_which_neighbours_are_level(board):
    found = board()
    assert [
        (row["rank"], row["name"], row["answered"], row["cost"], row["like_next"]) for row in found["results"]
    ] == [(1, "good", 24, 2.5, True), (2, "picky", 19, 0, False), (3, "poor", 24, 0, False)]
    assert found["results"][1]["metrics"]["hit@1"]["value"] == pytest.approx(19 / 24)
    assert (found["baseline"]["metrics"]["hit@1"]["value"], found["chance"]["hit@1"]) == pytest.approx(
        (1, 1 / 3)
    )
    assert [row["name"] for row in board(task="strength")["results"]] == ["careful", "bold"]
    assert [row["name"] for row in board(page=2, page_size=2)["results"]] == ["poor"]
    assert board(split="dev")["error"]["code"] == board(task="\0")["error"]["code"] == "invalid"


def test_two_entries_compare_item_by_item_on_either_track(board):
    good, picky, _ = (row["id"] for row in board()["results"])
    found = board("compare/", first=good, second=picky)
    assert found["outcomes"] == {"first": 1, "second": 0, "both": 19, "neither": 4}
    assert [(row["entry"], row["answers"]) for row in found["results"]] == [("s/19", ["Rank 1 of 3", None])]
    careful, bold = (row["id"] for row in board(task="strength")["results"])
    found = board("compare/", task="strength", first=bold, second=careful, show="second")
    assert (found["count"], found["p"] < 0.01) == (11, True)
    assert found["difference"]["value"] == pytest.approx(-11 / 24)
    assert found["results"][0]["answers"] == ["Moderate", "Weak"]
    assert "error" in board("compare/", first=good, second=bold)


def test_a_token_compares_only_its_own_entries(team, shown, board):
    client = team.api(team.evaluator)
    for right in (23, 22):
        submit(client, rankings(shown.content(), right))
    own, also, theirs = (row["id"] for row in board()["results"][:3])
    address = f"{API}releases/{shown.pk}/leaderboard/compare/?first={own}&second="
    assert [client.get(f"{address}{pk}").status_code for pk in (also, theirs)] == [200, 403]


def follow_first_link(browser, address):
    link = re.search(r'href="([^"]*look-up[^"]*)"', browser.get(address).text)[1]
    return browser.get(unescape(link))["Location"]


def test_what_every_system_misses_leads_to_the_item(team, board):
    assert [row["entry"] for row in board("missed/")["results"]] == ["s/20", "s/21", "s/22", "s/23"]
    browser, address = team.browser(team.curator), "/projects/lab/leaderboard/missed/"
    assert follow_first_link(browser, address).endswith(f"/{team.pack('s/20').pk}/")
    item = team.item("c2", "p11")
    assert follow_first_link(browser, f"{address}?task=strength") == f"/projects/lab/items/{item.pk}/"


def test_a_repeat_view_reads_no_answers(team, shown, board):
    browser = team.browser(team.curator)
    browser.get("/projects/lab/leaderboard/")
    with CaptureQueriesContext(connection) as queries:
        assert "cannot be told apart" in browser.get("/projects/lab/leaderboard/").text
    assert not [query for query in queries if '"answers"' in query["sql"]]


def test_the_audit_runs_before_publishing_and_stays_in_the_record(filled, publish, work):
    browser = filled.browser(filled.curator)
    address = browser.post("/projects/lab/releases/audit/")["Location"]
    work()
    assert "only the candidate: right in 24 of 24 sets" in browser.get(address).text
    assert follow_first_link(browser, address).endswith(f"/{filled.pack('s/0').pk}/")
    before = browser.get(f"/api/v1{address}report/").json()
    release = publish()
    assert before == release.content().audit == browser.get(f"{API}releases/{release.pk}/audit/").json()
    assert "only the candidate: right in 24 of 24 sets" in card(release.content(), "")
    assert "shortcuts found" in browser.get(f"/projects/lab/releases/{release.pk}/").text


def test_a_runs_question_blind_scores_join_the_audit(team, shown, start_run, tiny_model):
    [run] = start_run("logit", {"model": str(tiny_model), "context_free": True}, actor=team.admin, limit=8)
    client = team.api(team.curator)
    rows = client.get(f"{API}releases/{shown.pk}/leaderboard/").json()["results"]
    assert sorted(row["rank"] is None for row in rows) == [False, False, False, True]
    [blind] = (row["metrics"]["hit@1"]["value"] for row in rows if row["rank"] is None)
    [fresh] = start_run("audit", {})
    for report in (client.get(f"{API}releases/{shown.pk}/audit/").json(), fresh.report):
        found = report["baselines"][f"question_blind:{run.name}"]
        assert found["name"].endswith("(8 of 24 sets)")
        assert found["hit@1"] == pytest.approx(blind + 16 / 3 / 24)


def test_the_pages_in_a_browser(page, live_server, log_in, assert_accessible, tmp_path):
    from benchmark.actions.publishing import publish_now
    from benchmark.options import Options

    def look(heading):
        page.get_by_role("heading", name=heading, level=1).wait_for()
        assert_accessible(page)

    fill(team := Team())
    log_in(page, live_server.url, "curator", PASSWORD)
    page.goto(board := f"{live_server.url}/projects/lab/leaderboard/")
    assert page.get_by_text("There is no release yet").is_visible()
    release = publish_now(team.admin, Options(dev_percent=20))
    enter(team, release)
    page.reload()
    page.get_by_role("link", name="Submit predictions").click()
    look("Submission")
    (path := tmp_path / "mine.jsonl").write_bytes(jsonl(*rankings(release.content(), 9, "test")))
    page.get_by_label("System").fill("mine")
    page.get_by_label("Predictions").set_input_files(path)
    page.get_by_role("button", name="Start").click()
    look("mine")
    assert Prediction.objects.get(name="mine").run.split == "test"
    page.get_by_role("link", name="audit", exact=True).click()
    look("Shortcut audit")
    page.goto(board)
    look("Leaderboard")
    page.get_by_label("Second").select_option(index=3)
    page.get_by_role("button", name="Compare").click()
    look("Item by item")
    page.goto(board)
    page.get_by_role("link", name="Take a second look").click()
    look("Every system")
