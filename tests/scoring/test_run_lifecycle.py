"""What a withdrawal, a retry and a link from one version do to runs."""

import pytest

from accounts.errors import Conflict, Refused
from benchmark.actions.publishing import MAX_REASON_LENGTH, withdraw_release
from benchmark.models import Withdrawal
from scoring.actions.runs import cancel, resume, resummarise, retry_errors
from tests.fixtures.providers import error, truth_first
from tests.fixtures.team import set_record
from tests.scoring.leaderboard.helpers import API, rankings, submit

PAGES = "/projects/lab/"
JUDGE = {"endpoint": "mock"}


@pytest.fixture
def endpoint(release, provider):
    provider.respond = truth_first
    return provider.register(input_price=100, output_price=400, max_output_tokens=100, concurrency=1)


@pytest.fixture
def run_with_error(endpoint, provider, start_run):
    [run] = start_run("judge", JUDGE)
    run.units.filter(pk=run.units.earliest("pk").pk).update(outcome="failed", output=None)
    run.calls.update(replay=False)
    assert run.state == "finished"
    return run


def test_withdraw_release_cancels_paused_and_queued_runs(release, endpoint, team, provider, start_run, work):
    [paused] = start_run("judge", JUDGE | {"budget": 0})
    [queued] = start_run("judge", JUDGE, wait=False)
    assert (paused.state, queued.state) == ("paused", "active")
    withdraw_release(team.admin, release, "Leaked.")
    with pytest.raises(Conflict):
        resume(team.curator, paused, {"budget": 5})
    work()
    assert list(release.runs.values_list("state", flat=True)) == ["cancelled", "cancelled"]
    assert provider.calls == []


def test_withdraw_release_stops_running_run(release, endpoint, team, provider, start_run, monkeypatch):
    from scoring.leases import Lease

    write = Lease.write

    def write_then_withdraw(lease, result):
        monkeypatch.setattr(Lease, "write", write)
        withdraw_release(team.admin, release, "Leaked.")
        return write(lease, result)

    monkeypatch.setattr(Lease, "write", write_then_withdraw)
    [run] = start_run("judge", JUDGE)
    assert run.state == "cancelled"
    assert 0 < len(provider.calls) < run.size


def test_worker_cancels_run_on_release_withdrawn_before_upgrade(
    release, endpoint, team, provider, start_run, work
):
    [run] = start_run("judge", JUDGE, wait=False)
    Withdrawal.objects.create(release=release, reason="Leaked.", by=team.admin)
    work()
    run.refresh_from_db()
    assert (run.state, provider.calls) == ("cancelled", [])


def test_withdrawn_release_refuses_retry_and_allows_summary(release, run_with_error, team, work):
    withdraw_release(team.admin, release, "Leaked.")
    with pytest.raises(Conflict):
        retry_errors(team.curator, run_with_error)
    resummarise(team.curator, run_with_error)
    work()
    run_with_error.refresh_from_db()
    assert run_with_error.state == "finished"


def test_idempotency_key_does_not_replay_results_on_withdrawn_release(release, team):
    client = team.api(team.evaluator)
    predictions = rankings(release.content())
    assert submit(client, predictions, headers={"Idempotency-Key": "k"}).status_code == 201
    withdraw_release(team.admin, release, "Leaked.")
    assert submit(client, predictions, headers={"Idempotency-Key": "k"}).status_code == 409


def test_withdraw_release_rejects_long_reason(release, team):
    with pytest.raises(Refused):
        withdraw_release(team.admin, release, "x" * (MAX_REASON_LENGTH + 1))
    assert not Withdrawal.objects.exists()


def test_retry_errors_keeps_report_until_replaced(release, run_with_error, team, provider, work):
    run = run_with_error
    client = team.browser(team.curator)

    def get_results():
        report = client.get(f"{API}runs/{run.pk}/report/").json()
        return report, client.get(f"{API}releases/{release.pk}/leaderboard/").json()["results"]

    before = get_results()
    assert before[1]
    provider.respond = lambda call: error(401, "The key is revoked.")
    retry_errors(team.curator, run)
    assert get_results() == before
    work()
    run.refresh_from_db()
    assert (run.state, get_results()) == ("paused", before)
    assert client.get(f"{PAGES}runs/{run.pk}/").context["reported"]
    cancel(team.curator, run)
    assert get_results() == before

    provider.respond = truth_first
    resume(team.curator, run)
    work()
    standings = get_results()[1]
    assert len(standings) == len(before[1])
    assert not {row["id"] for row in standings} & {row["id"] for row in before[1]}


def test_links_from_version_preselect_that_version(release, team, publish):
    team.load(set_record("s4"))
    publish()
    client = team.browser(team.admin)
    for page in (f"releases/{release.pk}/", "leaderboard/?release=1"):
        assert f'href="{PAGES}runs/?release=1"' in client.get(PAGES + page).text
    assert f'href="{PAGES}runs/new/logit/?release=1"' in client.get(f"{PAGES}runs/?release=1").text
    assert '<option value="1" selected>' in client.get(f"{PAGES}runs/new/logit/?release=1").text
    withdraw_release(team.admin, release, "Leaked.")
    scope = client.get(f"{PAGES}runs/new/logit/?release=1").context["scope"]
    assert scope.fields["release"].choices[0][0] == ""
