"""Rate limits, dropped calls and token budgets, through runs and `goldpack judge`."""

import datetime
import json

import pytest
from django.utils import timezone

from accounts.errors import Forbidden
from goldpack.cli import main
from scoring.actions.runs import resume
from scoring.leases import Lease
from scoring.models import Endpoint, Spending
from scoring.progress import progress_of
from tests.fixtures.providers import Play, error, simulate_outage, truth_first
from tests.fixtures.team import jsonl, set_record

API = "/api/v1/projects/lab/runs"
CONFIG = {"endpoint": "mock"}


@pytest.mark.slow
def test_run_fails_no_unit_during_rate_limit(release, provider, start_run):
    provider.register()
    provider.respond = simulate_outage(truth_first, 0.6, error(429))
    [run] = start_run("judge", CONFIG | {"shuffles": 10})
    assert (run.state, run.report["outcomes"]) == ("finished", {"ok": 30})


def test_progress_shows_requested_wait(release, provider, start_run):
    provider.register()
    [run] = start_run("judge", CONFIG, wait=False)
    run.queue = ""
    Endpoint.objects.update(quiet_until=timezone.now() + datetime.timedelta(minutes=1))
    assert "asked for a wait" in progress_of([run])[run.pk].warning


@pytest.mark.slow
@pytest.mark.parametrize("answered_calls", [0, 2])
def test_run_pauses_when_calls_drop_across_turns(
    team, release, provider, start_run, work, monkeypatch, answered_calls
):
    def iterate_until_first_call(lease):
        """Yield no more jobs once a call was made, as when every call outlasts its turn."""
        call_count = len(provider.calls)
        while len(provider.calls) == call_count and (job := next(lease._jobs, None)):
            yield job

    monkeypatch.setattr(Lease, "__iter__", iterate_until_first_call)
    provider.register(input_price=1, output_price=10)
    provider.respond = simulate_outage(truth_first, 600, Play(hang_up=True), after_calls=answered_calls)
    [run] = start_run("judge", CONFIG)
    progress = progress_of([run])[run.pk]
    assert (run.state, progress.errors) == ("paused", 0)
    assert len(provider.calls) - answered_calls <= 8 + 4  # Those in flight, then four probes.
    assert progress.cost == pytest.approx(Spending.objects.get().committed)
    provider.respond = truth_first
    resume(team.curator, run)
    work()
    run.refresh_from_db()
    assert run.report["outcomes"] == {"ok": 9}


@pytest.mark.slow
def test_run_finishes_past_prompts_that_always_fail(team, release, provider, start_run, work):
    provider.register()
    [run] = start_run("judge", CONFIG, wait=False)
    for unit in run.units.order_by("pk")[:3]:
        run.units.filter(pk=unit.pk).update(input=unit.input | {"question": "POISON"})
    provider.respond = lambda call: error(500) if "POISON" in call.text else truth_first(call)
    work()
    for _ in range(3):
        run.refresh_from_db()
        if run.state == "paused":
            resume(team.curator, run)
            work()
    run.refresh_from_db()
    assert run.report["outcomes"] == {"ok": 6, "failed": 3}


def test_run_without_prices_pauses_at_default_token_budget(team, release, provider, work):
    provider.register(concurrency=1)
    usage = {"prompt_tokens": 100, "completion_tokens": 999_000}
    provider.respond = lambda call: Play(
        body={"choices": [{"message": {"content": json.dumps(truth_first(call))}}], "usage": usage}
    )
    api = team.api(team.curator)
    request = {"kind": "judge", "configs": [CONFIG]}
    assert (
        "token budget of 5,000,000" in api.post(f"{API}/forecast/", request, format="json").json()[0]["text"]
    )
    run_id = api.post(f"{API}/", request, format="json").json()["runs"][0]["id"]
    work()
    run = api.get(f"{API}/{run_id}/").json()
    assert (run["state"], run["progress"]["ok"], Spending.objects.get().committed_tokens) == (
        "paused",
        5,
        5 * 999_100,
    )
    browser = team.browser(team.curator)
    assert "of 5,000,000 tokens" in browser.get(f"/projects/lab/runs/{run_id}/calls/").text
    browser.post(f"/projects/lab/runs/{run_id}/control/resume/", {"token_budget": "20000000"})
    work()
    assert (api.get(f"{API}/{run_id}/").json()["state"], len(provider.calls)) == ("finished", 9)


def test_token_budget_above_default_needs_curator(team, release, provider, start_run):
    provider.register(open_to_tokens=True)
    with pytest.raises(Forbidden, match="token budget"):
        start_run("judge", CONFIG | {"token_budget": 5_000_001}, actor=team.evaluator)


def test_judge_command_stops_at_token_budget_and_resumes(provider, tmp_path):
    sets = tmp_path / "sets.jsonl"
    output = tmp_path / "out.jsonl"
    sets.write_bytes(jsonl(*(set_record(f"s{number}") for number in range(12))))
    provider.respond = simulate_outage(truth_first, 0.2, error(429), after_calls=1)
    command = ["judge", str(sets), "--out", str(output), "--model", "m", "--base-url", provider.url]
    with pytest.raises(SystemExit, match="token budget of 8,000"):
        main([*command, "--token-budget", "8000"])
    assert {json.loads(line)["outcome"] for line in output.read_text().splitlines()} == {"ok", "failed"}
    main(command)
    assert [json.loads(line)["outcome"] for line in output.read_text().splitlines()] == ["ok"] * 12
