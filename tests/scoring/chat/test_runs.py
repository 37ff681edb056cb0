"""Chat kinds on the run mechanism, with the judge as the example."""

import pytest
from django.db import connection
from django.db.models import Sum
from django.db.models.functions import Now
from django.test.utils import CaptureQueriesContext

from accounts.errors import Forbidden, Refused
from scoring.actions.endpoints import EndpointEntry, change_endpoint, entry_of
from scoring.actions.runs import RunRequest, cancel, forecast_runs, resume, resummarise, retry_errors
from scoring.chat.backend import Reply
from scoring.chat.ledger import Attempt
from scoring.chat.prompts import Prompt
from scoring.chat.store import RunLedger
from scoring.chat.tasks import Ready
from scoring.kinds import find_kind
from scoring.models import Call, Endpoint, Spending
from tests.fixtures.providers import Play, error, rate_limited, truth_first

PRICES = {"input_price": 100, "output_price": 400, "max_output_tokens": 100}


@pytest.fixture
def judge(release, provider, start_run):
    provider.respond = truth_first

    def start(config=None, wait=True, actor=None, **settings):
        if not Endpoint.objects.exists():
            provider.register(**PRICES | settings)
        return start_run("judge", {"endpoint": "mock", **(config or {})}, wait=wait, actor=actor)[0]

    return start


@pytest.fixture
def settle(work):
    def settled(run):
        work()
        run.refresh_from_db()
        return run

    return settled


def attempts(number):
    return [Attempt(f"u{n}", "digest", "test", {}, cost=1.0) for n in range(number)]


def test_every_call_is_kept_with_its_tokens_and_cost(judge, provider):
    provider.queue(rate_limited())
    run = judge()
    assert run.state == "finished"
    assert run.public["systems"][0]["metrics"]["hit@1"]["value"] == 1
    assert run.provenance["answered_as"] == "test-model"
    first, *calls = run.calls.order_by("pk")
    assert (first.outcome, first.cost, len(calls)) == ("failed", 0, 9)
    for call in calls:
        assert call.cost == pytest.approx((call.input_tokens * 100 + call.output_tokens * 400) / 1e6)
        assert "Yeast" in call.request and "chat.completion" in call.response and call.prompt == "judge/v1"
    total = pytest.approx(sum(call.cost for call in calls))
    assert run.units.aggregate(all=Sum("cost"))["all"] == total == Spending.objects.get().committed
    assert "gold" not in "".join(str(unit.input) for unit in run.units.all())


def test_the_estimate_uses_the_admins_prices(team, judge):
    run = judge()
    [preview] = forecast_runs(team.curator, RunRequest(kind="judge", configs=[{"endpoint": "mock"}]))
    assert 1 <= preview.cost / Spending.objects.get(run=run).committed < 2
    assert "About 9 calls" in preview.text


def test_a_run_stops_at_its_budget_and_goes_on_with_a_larger_one(team, judge, provider, settle):
    run = judge({"budget": 0.35})
    assert (run.state, "Raise the budget" in run.message) == ("paused", True)
    assert 0 < Spending.objects.get().committed <= 0.35 and len(provider.calls) < 9
    resume(team.curator, run, {"budget": 5})
    assert (settle(run).state, len(provider.calls)) == ("finished", 9)


def test_quota_pauses_the_run_and_fails_no_unit(team, judge, provider, settle):
    provider.queue(error(429, "Out of credit.", "insufficient_quota"))
    run = judge()
    assert (run.state, run.units.exclude(outcome="").count()) == ("paused", 0)
    resume(team.curator, run)
    assert settle(run).units.filter(outcome="ok").count() == 9


def test_only_errors_are_retried_and_a_new_summary_calls_nothing(team, judge, provider, settle):
    provider.queue("No idea\0.", Play(None, refusal="No."))
    run = judge(concurrency=1)
    assert run.report["outcomes"] == {"ok": 7, "invalid": 1, "refused": 1}
    assert run.public["systems"][0]["answered"] == 2
    retry_errors(team.curator, run)
    assert settle(run).report["outcomes"] == {"ok": 9}
    resummarise(team.curator, run)
    assert (settle(run).state, len(provider.calls)) == ("finished", 11)
    assert run.units.aggregate(all=Sum("cost"))["all"] == pytest.approx(Spending.objects.get().committed)


def test_a_unit_of_several_calls_is_replayed_up_to_where_it_stopped(
    team, judge, provider, settle, monkeypatch
):
    def stages(ask, config, prompts, unit):
        optional = ask(Prompt("test", "one"), Ready)
        ask(Prompt("test", "two"), Ready).require()
        ask(Prompt("test", f"three after {optional.outcome}"), Ready).require()
        return {"places": [0, 1, 2]}

    monkeypatch.setattr(find_kind("judge"), "work", stages)
    provider.respond = lambda call: {"status": "ready"}
    run = judge({"shuffles": 1}, wait=False)
    run.units.exclude(key="s1 #1").update(outcome="ok", output={"places": [0, 1, 2]})
    provider.queue("invalid", {"status": "ready"}, error(401), "invalid")
    resume(team.curator, settle(run))
    retry_errors(team.curator, settle(run))
    assert settle(run).report["outcomes"] == {"ok": 3}
    asked = [call.text.partition("\n")[0] for call in provider.calls]
    assert asked == ["one", "two", "three after invalid", "three after invalid", "one", "three after ok"]


def test_cancelling_starts_no_more_calls(team, judge, provider, settle, monkeypatch):
    run, record = judge(wait=False, concurrency=2), RunLedger.record

    def cancelling(ledger, done):
        record(ledger, done)
        if len(provider.calls) >= 3 and run.state == "active":
            cancel(team.curator, run)

    with monkeypatch.context() as patch:
        patch.setattr(RunLedger, "record", cancelling)
        work_done = settle(run)
    assert work_done.state == "cancelled"
    assert run.calls.filter(outcome="ok").count() == len(provider.calls) <= 5
    resume(team.curator, run)
    assert (settle(run).state, len(provider.calls)) == ("finished", 9)


def test_places_waits_and_reservations_are_shared_between_ledgers(judge):
    first, second = (judge({"budget": 2.5, "seed": seed}, wait=False, concurrency=3) for seed in (1, 2))
    endpoint = Endpoint.objects.get()
    mine, twin, other = RunLedger(first, endpoint), RunLedger(first, endpoint), RunLedger(second, endpoint)
    mine.stored(["u0"])
    flying = attempts(5)
    assert mine.admit(flying) == 2  # the budget
    assert twin.admit(attempts(5)) == 0
    assert other.admit(attempts(5)) == 1  # the limit
    flying[0].reply, flying[0].cost = Reply("failed", transient=True, retry_after=60), 0
    mine.record(flying[:1])
    assert other.admit(attempts(5)) == 0  # Retry-After
    Endpoint.objects.update(quiet_until=None)
    assert other.admit(attempts(5)) == 1


def test_a_dead_workers_calls_free_their_places_and_stay_charged(judge):
    run = judge(wait=False, concurrency=2)
    assert RunLedger(run, Endpoint.objects.get()).admit(attempts(5)) == 2
    Call.objects.update(held_until=Now())
    assert RunLedger(run, Endpoint.objects.get()).admit(attempts(5)) == 2
    assert (run.calls.filter(outcome="failed").count(), Spending.objects.get().committed) == (2, 4)


def test_a_retired_endpoint_pauses_its_runs_and_takes_no_new_one(judge, provider, settle):
    run, endpoint = judge(wait=False), Endpoint.objects.get()
    change_endpoint(None, endpoint, EndpointEntry(**entry_of(endpoint) | {"retired": True}))
    assert (settle(run).state, provider.calls) == ("paused", [])
    with pytest.raises(Refused, match="retired"):
        judge()


@pytest.mark.slow
@pytest.mark.parametrize(
    "config",
    [
        {"endpoint": "nowhere"},
        {"base_url": "http://localhost/v1"},
        {"prompts": {"judge": "v9"}},
        {"prompts": {"other": "v1"}},
        {"budget": float("nan")},
    ],
    ids=str,
)
def test_a_caller_can_only_name_what_is_registered(judge, config):
    with pytest.raises(Refused):
        judge(config)


def test_an_evaluation_token_has_the_default_budget_at_most(team, judge):
    with pytest.raises(Forbidden, match="budget"):
        judge({"budget": 11}, actor=team.evaluator, open_to_tokens=True)


def test_an_evaluation_token_spends_only_while_the_endpoint_is_open_to_it(team, judge, provider, work):
    def set_open(value):
        endpoint = Endpoint.objects.get()
        change_endpoint(None, endpoint, EndpointEntry(**entry_of(endpoint) | {"open_to_tokens": value}))

    with pytest.raises(Forbidden, match="not open to evaluation tokens"):
        judge(actor=team.evaluator)
    set_open(True)
    run = judge(actor=team.evaluator, wait=False)
    set_open(False)
    work()
    run.refresh_from_db()
    assert (run.state, provider.calls) == ("paused", [])


@pytest.mark.slow
def test_a_local_model_runs_on_the_model_queue(judge, tiny_chat_model):
    run = judge({"shuffles": 1}, provider="local", model=tiny_chat_model, base_url="")
    assert (run.queue, run.state, run.calls.values("unit").distinct().count()) == ("models", "finished", 3)
    assert "@sha256:" in run.provenance["answered_as"]


def test_the_list_of_calls_takes_the_same_queries_at_any_size(team, judge):
    client, counts = team.browser(team.curator), []
    for run in (judge({"shuffles": 1}), judge({"shuffles": 10})):
        with CaptureQueriesContext(connection) as queries:
            assert client.get(f"/projects/lab/runs/{run.pk}/calls/").status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]
