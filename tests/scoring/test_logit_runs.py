import json
import shutil

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from accounts.errors import Conflict, Forbidden, Refused
from annotation.actions.adjudication import accept_agreed
from annotation.models import Pack, Subject
from benchmark.models import Withdrawal
from goldpack.cli import main
from scoring.actions.runs import resume
from scoring.logit.tokens import pack_tokens, unpack_pieces
from scoring.logit_types import LogitSettings, SetInput
from scoring.models import Run
from tests.fixtures.team import set_record

API = "/api/v1/projects/lab/runs/"
PAGES = "/projects/lab/runs/"


@pytest.fixture
def logit(team, start_run, tiny_model):
    def start(model=tiny_model, wait=True, split="", **config):
        return start_run("logit", {"model": model, **config}, actor=team.admin, wait=wait, split=split)[0]

    return start


@pytest.fixture
def sets(team):
    team.load(*(set_record(f"s{n}", discipline="AB"[n % 2], date=f"202{n}-01-01") for n in range(8)))


def cached(run):
    return run.report["cached"]


def test_a_run_ranks_by_the_engines_scores(sets, publish, logit, tiny_model):
    from scoring.engine import load

    first = publish().content().hypothesis_sets[0]
    run = logit(context_free=True)
    texts = [candidate.text for candidate in first.candidates]
    given = SetInput(id="x", background=first.background, question=first.question, candidates=texts)
    [direct] = load(LogitSettings(model=tiny_model, context_free=True)).score([given])
    wanted = {
        "nll": [-each.nll for each in direct.candidates],
        "raw": [-each.raw for each in direct.candidates],
        "pmi": [each.context_free.nll - each.nll for each in direct.candidates],
        "blind": [-each.context_free.nll for each in direct.candidates],
    }
    for prediction in run.predictions.all():
        assert prediction.answers[first.id] == pytest.approx(wanted.pop(prediction.key), abs=1e-4)
        assert (prediction.answered, prediction.baseline) == (8, prediction.key == "blind")
    assert not wanted and run.provenance["revision"].startswith("sha256:")


def test_input_holds_no_gold_and_ignores_later_edits(sets, publish, logit, work):
    publish()
    before = logit(wait=False)
    Pack.objects.update(question="Edited?")
    Subject.objects.update(content={"background": "Edited.", "candidates": []})
    after = logit()
    inputs = [list(run.units.order_by("key").values_list("input", flat=True)) for run in (before, after)]
    assert inputs[0] == inputs[1] and after.state == "finished"
    assert inputs[1][0] == {
        "background": "Dough left in a warm place doubles in size.",
        "question": "Why does bread rise? (s0)",
        "candidates": sorted(each["text"] for each in set_record()["candidates"]),
    }


def test_a_new_release_scores_only_what_changed(team, sets, publish, logit, other_tiny_model, monkeypatch):
    monkeypatch.setattr("scoring.logit.executing.MAX_RECALLED", 3)
    publish()
    first = logit()
    team.load(set_record("s35"), set_record("twin", question=set_record("s1")["question"]))
    publish()
    second = logit(cutoff="2024-01-01")
    assert (cached(first), cached(second), second.size) == (0, 9, 10)
    old, new = (run.units.get(key="s1") for run in (first, second))
    assert (old.output["candidates"], bytes(old.detail)) == (new.output["candidates"], bytes(new.detail))
    for change in [{"model": other_tiny_model}, {"dtype": "float16"}, {"include_label": True}]:
        # Only the twin is recalled, and not on a GPU, where it shares a batch with its sibling.
        assert cached(logit(**change)) == (1 if first.provenance["device"] == "cpu" else 0)


def test_changed_weights_miss_the_cache_and_stop_a_half_done_run(
    team, sets, publish, logit, tiny_model, other_tiny_model, tmp_path, work
):
    publish()
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    first = logit(str(folder))
    shutil.copytree(other_tiny_model, folder, dirs_exist_ok=True)
    assert cached(logit(str(folder))) == 0
    first.units.filter(key="s0").update(outcome="")
    Run.objects.filter(pk=first.pk).update(state="cancelled")
    resume(team.admin, first)
    work()
    assert "are not revision" in Run.objects.get(pk=first.pk).message


def test_a_set_that_is_too_long_fails_by_name_and_is_not_cached(team, sets, publish, logit):
    team.load(set_record("long", background="是 " * 6000))
    publish()
    for run in (logit(), logit()):
        assert list(run.units.exclude(outcome="ok").values_list("key", "outcome", "fingerprint")) == [
            ("long", "too_long", "")
        ]
        assert [run.public["systems"][0][key] for key in ("answered", "asked")] == [8, 9]
    page = team.browser(team.curator).get(f"{PAGES}{run.pk}/").text
    assert "8 of 9" in page and "too long" in page


def test_a_missing_model_fails_the_run_with_advice(sets, publish, logit, tmp_path):
    publish()
    run = logit(str(tmp_path))
    assert run.state == "failed" and "has no config.json" in run.message


def test_only_site_admins_name_folders(team, sets, publish, start_run, tiny_model, tmp_path, monkeypatch):
    publish()
    for actor in (team.curator, team.evaluator):
        for model in (tiny_model, "~/model", "../model", "./model"):
            with pytest.raises(Forbidden, match="site admin"):
                start_run("logit", {"model": model}, actor=actor)
        with pytest.raises(Refused, match="not a Hugging Face name"):
            start_run("logit", {"model": "a/../../model"}, actor=actor)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_model, tmp_path / "lab" / "model")
    [run] = start_run("logit", {"model": "lab/model"}, actor=team.evaluator)
    assert run.state == "failed" and not run.provenance


def test_a_withdrawn_release_takes_no_runs(team, sets, publish, start_run):
    Withdrawal.objects.create(release=publish(), reason="Faulty.", by=team.admin)
    with pytest.raises(Conflict, match="withdrawn"):
        start_run("logit", {"model": "lab/model"}, release=1)
    with pytest.raises(Refused, match="Publish a release"):
        start_run("logit", {"model": "lab/model"})


def details(run):
    one = next(iter(run.predictions.first().answers))
    compare = ["", "tables/disciplines/csv/", "charts/mrr/"]
    own = [f"{run.pk}/report/", f"{run.pk}/units/", f"{run.pk}/sets/one/?id={one}"]
    return [*own, *(f"compare/{path}?run={run.pk}" for path in compare)]


def test_an_evaluation_token_gets_only_totals_on_a_hidden_split(team, sets, publish, logit):
    publish(hidden=True, dev_percent=50)
    whole, dev, others = logit(), logit(split="dev"), logit()
    Run.objects.exclude(pk=others.pk).update(creator=team.evaluator)
    api = team.api(team.evaluator)
    assert {api.get(API + path).status_code for path in details(whole)} == {403}
    assert {api.get(API + path).status_code for path in details(dev)} == {200}
    assert api.get(f"{API}{others.pk}/").status_code == 404
    assert api.get(f"{API}compare/?run={dev.pk}&run={whole.pk}").status_code == 403
    followed = api.get(f"{API}{whole.pk}/")
    assert followed.json()["totals"]["systems"][0]["answered"] == 8 and '"s1"' not in followed.text
    limited = {"kind": "logit", "configs": [{"model": "lab/model"}], "limit": 1}
    assert api.post(API, limited).status_code == 403
    assert api.post(API, limited | {"split": "dev"}).status_code == 201
    many = {"kind": "logit", "configs": [{"model": f"lab/model-{number}"} for number in range(20)]}
    assert api.post(API, many).status_code == 429 and Run.objects.count() == 4
    whole.predictions.update(answered=1)
    assert list(api.get(f"{API}{whole.pk}/").json()["totals"]) == ["withheld"]


def test_annotators_outsiders_and_blind_curators_get_no_results(team, sets, publish, logit):
    publish()
    run = logit()
    for member, status in [(team.ann, 403), (team.outsider, 404)]:
        api, browser = team.api(member), team.browser(member)
        assert {api.get(API + path).status_code for path in ["", f"{run.pk}/", *details(run)]} == {status}
        assert browser.get(f"{PAGES}{run.pk}/").status_code == status
    labelling = team.add("both", "curator", labels=True)
    assert {team.api(labelling).get(API + path).status_code for path in details(run)} == {200}
    team.label(team.ann, "s1")
    team.label(team.bob, "s1")
    accept_agreed(team.curator)
    assert {team.api(labelling).get(API + path).status_code for path in details(run)} == {200}
    publish()
    run = logit()
    assert {team.api(labelling).get(API + path).json()["error"]["code"] for path in details(run)} == {
        "blinded"
    }
    page = team.browser(labelling).get(f"{PAGES}{run.pk}/").text
    assert "hidden from you" in page and "Hit@1" not in page


def test_the_api_starts_steers_and_refuses(team, sets, publish, tiny_model, work):
    publish()
    api = team.api(team.admin)
    body = {"kind": "logit", "configs": [{"model": tiny_model}, {"model": tiny_model, "raw_only": True}]}
    assert [each["units"] for each in api.post(API + "forecast/", body).json()] == [8, 8]
    started = [api.post(API, body, headers={"Idempotency-Key": "k"}).json()["runs"] for _ in range(2)]
    assert started[0] == started[1] and "No worker" in started[0][0]["progress"]["warning"]
    first, second = (f"{API}{run['id']}/" for run in started[0])
    assert api.post(first + "control/cancel/").json()["state"] == "cancelled"
    assert api.get(first + "report/").status_code == 409
    work()
    assert api.post(first + "control/resume/").json()["state"] == "active"
    work()
    assert [len(api.get(url).json()["totals"]["systems"]) for url in (first, second)] == [3, 2]
    assert api.get(first + "units/?errors=true").json()["count"] == 0
    assert "logit" in [kind["name"] for kind in api.get(API + "kinds/").json()]
    wrong = [
        {"kind": "nope"},
        {"configs": []},
        {"configs": [{"model": "a\0"}]},
        {"release": 10**30},
        {"release": 7},
    ]
    assert {api.post(API, body | change).status_code for change in wrong} == {400}
    assert (
        api.post(
            API, b'{"kind": "logit", "configs": [{"model": "\\ud800"}]}', content_type="application/json"
        ).status_code
        == 400
    )
    queries = [
        "",
        "?run=x",
        "?run=0",
        f"?run={started[0][0]['id']}&ties=no",
        f"?run={started[0][0]['id']}&cutoff=soon",
    ]
    assert {api.get(f"{API}compare/{query}").status_code for query in queries} == {400}
    assert api.post(first + "control/explode/").status_code == 400


def test_the_page_starts_a_grid_once_and_compares_it(team, sets, publish, tiny_model, other_tiny_model, work):
    publish()
    browser = team.browser(team.admin)
    form = {
        "release": 1,
        "dtype": "auto",
        "key": "k",
        "models": f"{tiny_model} 2023-06-30\r\n\r\n{other_tiny_model}",
    }
    assert len({browser.post(PAGES + "new/logit/", form).url for _ in range(2)}) == 1
    work()
    first, second = Run.objects.order_by("pk")
    page = browser.get(f"{PAGES}compare/?run={first.pk}&run={second.pk}").text
    assert "soft-caps its logits at 3" in page and "best of 4 configurations" in page and "2023-06-30" in page
    assert "2 other configurations" in browser.get(f"{PAGES}{first.pk}/").text
    assert "not a Hugging Face name" in browser.post(PAGES + "new/logit/", form | {"models": "a b"}).text


def test_pages_neither_resample_nor_query_more_as_runs_grow(team, sets, publish, logit, monkeypatch):
    publish()
    run, browser = logit(), team.browser(team.curator)
    urls = [
        PAGES,
        f"{PAGES}{run.pk}/?ties=strict",
        f"{PAGES}{run.pk}/sets/?show=missed",
        f"{PAGES}compare/?run={run.pk}",
    ]

    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert {browser.get(url).status_code for url in urls} == {200}
        return len(captured)

    queries()
    few = queries()
    logit(raw_only=True), logit(context_free=True)
    monkeypatch.setattr("metrics.ranking.bootstrap", None)
    assert queries() == few


@pytest.mark.parametrize("label", [False, True])
def test_token_pieces_join_to_the_text_and_average_to_its_score(tiny_model, label):
    from scoring.engine import load

    texts = ["The catalyst lowers the barrier.", "催化剂降低能垒 🙂  ", "  <b>\nx"]
    scorer = load(LogitSettings(model=tiny_model, include_label=label))
    [result] = scorer.score([SetInput(id="x", background="", question="Why?", candidates=texts)])
    pieces = unpack_pieces(pack_tokens(result.candidates), texts, [each.tokens for each in result.candidates])
    assert ["".join(piece.text for piece in each) for each in pieces] == texts
    if not label:
        assert sum(piece.nll for piece in pieces[0]) / len(pieces[0]) == pytest.approx(
            result.candidates[0].nll
        )


def test_the_command_starts_follows_and_compares(team, sets, publish, tiny_model, work, capsys):
    publish()

    def goldpack(*args):
        main(["run", *map(str, args), "--project", "lab"])
        return capsys.readouterr().out

    grid = ["--model", tiny_model, "--set", "include_label=true", "--set", "include_label=false"]
    assert goldpack("start", "logit", *grid, "--estimate").count("8 sets") == 2
    ids = [run["id"] for run in json.loads(goldpack("start", "logit", *grid, "--no-wait", "--json"))]
    assert "cancelled" in goldpack("cancel", ids[0])
    with pytest.raises(SystemExit, match="1 run did not finish"):
        goldpack("follow", ids[0])
    goldpack("resume", ids[0])
    work()
    assert "(label included), raw energy" in goldpack("follow", *ids)
    assert goldpack("compare", *ids, "--format", "csv", "--table", "pairs").count("\n") == 1 + 6 + 4
    assert goldpack("list").count("finished") == 2 and "context_free" in goldpack("kinds")
