import datetime
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.db.models import F

from goldpack.cli import main
from scoring import allowance
from scoring.models import Run
from tests.fixtures.team import Team, jsonl
from tests.scoring.leaderboard.conftest import fill
from tests.scoring.leaderboard.helpers import API, labels, rankings, submit, value


def test_both_tracks_are_scored_inside_the_request(team, shown):
    client, document = team.api(team.evaluator), shown.content()
    ranked = submit(client, rankings(document, right=6), cost=1.5)
    assert [value(ranked, name) for name in ("hit@1", "mrr", "pairwise")] == pytest.approx([0.25, 0.5, 0.25])
    assert "predictions" not in ranked.json()["config"]
    assert ranked.json()["baselines"][0]["metrics"]["hit@1"]["value"] == 1
    constant = submit(client, labels(document, " WEAK"), task="strength")
    assert [value(constant, "accuracy"), value(constant, "macro_f1")] == pytest.approx([0.5, 1 / 3])


def test_a_short_ranking_leaves_the_rest_tied(team, shown):
    rows = [
        {"id": each.id, "ranking": [next(one.id for one in each.candidates if not one.is_gold)]}
        for each in shown.content().hypothesis_sets
    ]
    assert value(submit(team.api(team.evaluator), rows), "mrr") == pytest.approx((1 / 2 + 1 / 3) / 2)


def test_every_fault_is_named_and_nothing_is_kept(team, shown):
    client, rows = team.api(team.evaluator), rankings(shown.content())
    lost = rows[2]["scores"].popitem()[0]
    rows[3] = {"id": "s/3", "ranking": ["x", "x"]}
    assert submit(client, [*rows[1:], rows[1], rows[4] | {"id": "nope"}]).json()["error"]["details"] == [
        "Unknown ids (1): nope",
        "Repeated ids (1): s/1",
        "Missing ids (1): s/0",
        f"s/2: candidates without a score (1): {lost}",
        "s/3: unknown candidates (1): x; repeated candidates (1): x",
    ]
    assert (
        "'strong' is not a label" in submit(client, labels(shown.content(), "strong"), task="strength").text
    )
    assert "name their task" in submit(client, [{"id": "s/0", "label": "weak"}]).text
    assert "strength: " in submit(client, rows, task="nope").text
    assert not Run.objects.exists()


@pytest.mark.slow
@pytest.mark.parametrize("score", ["NaN", '"nan"', "1e999", "null"])
def test_a_score_must_be_a_finite_number(team, shown, score):
    rows = json.dumps(rankings(shown.content())).replace(": 9", f": {score}", 1)
    body = f'{{"name": "x", "predictions": {rows}}}'
    answer = team.api(team.evaluator).post(f"{API}submissions/", body, content_type="application/json")
    form = {"release": 1, "name": "x", "file": SimpleUploadedFile("x.json", rows.encode())}
    page = team.browser(team.curator).post("/projects/lab/runs/new/submission/", form)
    assert (answer.status_code, page.status_code, Run.objects.count()) == (400, 200, 0)
    assert "predictions[0].scores" in page.text


def test_leaving_items_out_gains_nothing(team, shown):
    client, document = team.api(team.evaluator), shown.content()
    assert value(submit(client, rankings(document)[:6], partial=True), "mrr") == 0.25
    half = submit(client, labels(document)[:12], task="strength", partial=True)
    assert (value(half, "accuracy"), value(half, "macro_f1")) == (0.5, 0.5)


def test_the_page_and_the_command_take_files(team, shown, tmp_path, capsys):
    rows = [row["id"].replace("/", ";") + ";" + row["label"].title() for row in labels(shown.content())]
    sheet = SimpleUploadedFile("x.csv", "\r\n".join(["My labels", "", "Pack;ID;Label", *rows]).encode())
    form = {"release": 1, "name": "<b>mine</b>", "task": "strength", "file": sheet}
    page = team.browser(team.curator).post("/projects/lab/runs/new/submission/", form, follow=True).text
    assert "&lt;b&gt;mine" in page
    assert "The score to beat" in page
    assert Run.objects.get().public["metrics"]["accuracy"]["value"] == 1
    (path := tmp_path / "x.jsonl").write_bytes(jsonl(*rankings(shown.content(), right=18)))
    main(["run", "submit", str(path), "--name", "mine", "--project", "lab"])
    printed = capsys.readouterr()
    assert "0.750" in printed.out
    assert "best baseline" in printed.err


def test_a_hidden_split_gives_a_token_rounded_totals_and_nothing_else(team, hidden):
    client, public = team.api(team.evaluator), hidden.file(public=True).parse()
    first, second = (submit(client, rankings(public, right, "test"), split="test") for right in (7, 1))
    size = first.json()["totals"]["items"]
    assert value(first, "hit@1") == round(7 / size, 3)
    assert value(submit(client, labels(public), task="strength"), "accuracy") == 1
    submit(team.api(team.curator), rankings(hidden.content(), split="test")[:1], "probe", partial=True)

    board = client.get(f"{API}releases/{hidden.pk}/leaderboard/")
    assert [row["run"] for row in board.json()["results"]] == [first.json()["id"], second.json()["id"]]
    assert board.json()["results"][0]["metrics"] == first.json()["totals"]["metrics"]
    assert (
        board.json()["baseline"]["name"]
        == first.json()["baselines"][0]["name"]
        == "The audit's best baseline"
    )
    one, other, run = *(row["id"] for row in board.json()["results"]), first.json()["id"]
    for path in [
        *(f"runs/{run}/{part}/" for part in ("report", "units", "calls")),
        f"runs/compare/?run={run}",
        f"runs/compare/tables/disciplines/csv/?run={run}",
        f"runs/compare/charts/length/?run={run}",
        *(f"releases/{hidden.pk}/{part}/" for part in ("audit", "summary", "leaderboard/missed")),
        f"releases/{hidden.pk}/leaderboard/compare/?first={one}&second={other}",
    ]:
        assert client.get(API + path).status_code == 403, path
    assert client.post(f"{API}runs/", {"kind": "audit", "configs": [{}]}).status_code == 403
    assert public.audit is None
    dev = client.get(f"{API}releases/{hidden.pk}/leaderboard/?split=dev").json()
    assert dev["baseline"]["name"] == "The audit's best baseline"


def test_a_hidden_split_cannot_be_probed_in_parts(team, hidden):
    client, rows = team.api(team.evaluator), rankings(hidden.file(public=True).parse(), split="test")
    assert submit(client, rows[:1], split="test", partial=True).status_code == 403
    missing = submit(client, rows[:1], split="test").json()["error"]["details"]
    assert missing == [f"Missing ids ({len(rows) - 1}): {', '.join(sorted(row['id'] for row in rows[1:]))}"]
    tied = [rows[0], *(row | {"scores": dict.fromkeys(row["scores"], 0)} for row in rows[1:])]
    assert "needs a preference" in submit(client, tied, split="test").text
    request = {"kind": "submission", "configs": [{"name": "x", "predictions": rows[:1]}], "limit": 1}
    assert client.post(f"{API}runs/", request).status_code == 403
    real = rankings(hidden.content(), split="test")
    assert f"Unknown ids ({len(real)})" in submit(client, real, split="test").text
    assert not Run.objects.exists()
    for either in (rows, real):
        assert value(submit(team.api(team.curator), either, split="test"), "hit@1") == 1


def test_a_token_is_told_when_to_submit_again(team, hidden, monkeypatch):
    client, public = team.api(team.evaluator), hidden.file(public=True).parse()
    rows, key = rankings(public), {"Idempotency-Key": "once"}
    grid = {"kind": "submission", "configs": [{"name": str(n), "predictions": rows} for n in range(6)]}
    assert client.post(f"{API}runs/", grid).status_code == 429
    kept = submit(client, rows, headers=key).json()["id"]
    assert [submit(client, rows).status_code for _ in range(4)] == [201] * 4
    Run.objects.filter(pk=kept).update(created_at=F("created_at") - datetime.timedelta(hours=23))
    refused = submit(client, rows)
    assert refused.status_code == 429
    assert 0 < int(refused.headers["Retry-After"]) <= 3600
    assert submit(client, rows, headers=key).json()["id"] == kept
    assert submit(client, rankings(public, split="dev"), split="dev").status_code == 201
    Run.objects.update(created_at=F("created_at") - datetime.timedelta(days=1))
    monkeypatch.setattr(allowance, "HIDDEN_SUBMISSIONS", 6)
    assert [submit(client, rows).status_code for _ in range(2)] == [201, 403]


def test_racing_submissions_count_each_other(transactional_db):
    from benchmark.actions.publishing import publish_now
    from benchmark.options import Options

    fill(team := Team())
    rows = rankings(publish_now(team.admin, Options(hidden=True)).file(public=True).parse())

    def send(client):
        try:
            return submit(client, rows).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(send, [team.api(team.evaluator) for _ in range(9)])) == [201] * 5 + [429] * 4


def test_a_curator_who_may_yet_label_learns_no_gold(team, shown):
    run = submit(team.api(team.curator), labels(shown.content())[:1], task="strength", partial=True).json()
    client = team.api(team.add("blind", "curator", labels=True))
    assert submit(client, labels(shown.content()), task="strength").json()["error"]["code"] == "blinded"
    seen = client.get(f"{API}runs/{run['id']}/").json()
    assert (list(seen["totals"]), seen["baselines"]) == (["withheld"], [])
    for part in ("audit", "leaderboard"):
        assert client.get(f"{API}releases/{shown.pk}/{part}/").json()["error"]["code"] == "blinded"
    assert client.post(f"{API}runs/", {"kind": "audit", "configs": [{}]}).status_code == 403
