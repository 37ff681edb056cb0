import datetime
import threading

import pytest
from django.db import connection
from django.utils import timezone

from accounts.errors import Conflict, Forbidden, Refused
from accounts.queues import heartbeat
from scoring import leases, working
from scoring.actions.runs import RunRequest, cancel, resume, resummarise, retry_errors, start_runs
from scoring.leases import Lease
from scoring.models import Run, Unit
from scoring.progress import progress_of
from scoring.units import Pause, Result

TOTAL = sum(n * n for n in range(10))


class Killed(BaseException):
    """Nothing handles it, so it leaves the database as a dead worker would."""


def expire():
    Unit.objects.exclude(free_at=None).update(free_at=timezone.now() - datetime.timedelta(hours=1))


def fresh(run):
    run.refresh_from_db()
    return run


def outcomes(run):
    return dict(run.units.exclude(outcome="ok").values_list("key", "outcome"))


def test_each_unit_runs_once_however_many_messages_arrive(squares, start_run, work):
    [run] = start_run("squares", {}, wait=False)
    working.wake("default", 5)
    work()
    working.finish(run.pk)
    assert (fresh(run).state, run.public) == ("finished", {"total": TOTAL})
    assert squares.executed == squares.kept == [f"n{n}" for n in range(10)]
    assert progress_of([run])[run.pk].cost == 5


def test_the_sweep_makes_up_for_a_lost_message(squares, start_run, work):
    [run] = start_run("squares", {}, wait=False)
    connection.run_on_commit.clear()
    assert "No worker serves" in progress_of([run])[run.pk].warning
    working.recover()
    assert work() == 0
    heartbeat("worker", ["default"])
    assert progress_of([run])[run.pk].warning == ""
    working.recover()
    work()
    assert fresh(run).public == {"total": TOTAL}


def test_a_late_write_changes_nothing(squares, start_run, work):
    [run] = start_run("squares", {}, wait=False)
    late = Lease(run, 30)
    job = next(iter(late))
    expire()
    work()
    assert not late.write(Result(job, output={"square": 99}, cost=7))
    assert list(late) == []
    assert run.units.values_list("output", "cost", "attempt").get(key="n0") == ({"square": 0}, 0.5, 2)


@pytest.mark.parametrize("death", [Killed, ZeroDivisionError])
def test_a_deadly_unit_fails_by_name_and_spares_its_batch(squares, start_run, death):
    def answer(job, config):
        if job.key == "n8":
            raise death

    squares.answer = answer
    [run] = start_run("squares", {"size": 40}, wait=False)
    for _ in range(60):
        try:
            working.serve("default")
        except Killed:
            expire()
    working.recover()
    assert (fresh(run).state, outcomes(run)) == ("finished", {"n8": "crashed"})
    assert squares.executed.count("n8") == leases.MAX_CRASHES
    assert len(squares.executed) == 39 + leases.MAX_CRASHES


def test_a_run_fails_early_if_every_unit_crashes(squares, start_run):
    squares.answer = lambda job, config: 1 / 0
    [run] = start_run("squares", {"size": 100})
    assert run.state == "failed" and "ZeroDivisionError" in run.message
    assert len(outcomes(run)) == 100 and len(squares.executed) == 3 * leases.MAX_CRASHES


def test_a_paused_run_resumes_with_a_new_budget(squares, start_run, team, work):
    def answer(job, config):
        if job.input["n"] >= config.budget:
            raise Pause("The budget is spent.")

    squares.answer = answer
    [run] = start_run("squares", {"budget": 4})
    assert (run.state, run.message, len(outcomes(run))) == ("paused", "The budget is spent.", 6)
    assert not run.units.filter(crashes__gt=0).exists()
    with pytest.raises(Refused, match="cannot change"):
        resume(team.curator, run, {"size": 3})
    resume(team.curator, run, {"budget": "100"})
    work()
    assert (fresh(run).message, run.public, len(squares.kept)) == ("", {"total": TOTAL}, 10)


def test_a_refusal_fails_the_run_with_its_message(squares, start_run):
    def answer(job, config):
        raise Refused("There is no such model.")

    squares.answer = answer
    [run] = start_run("squares", {})
    assert (run.state, run.message) == ("failed", "There is no such model.")


def test_cancelling_keeps_what_is_in_flight_and_takes_nothing_new(squares, start_run, team, work):
    [run] = start_run("squares", {}, wait=False)
    squares.answer = lambda job, config: cancel(team.curator, run) if job.key == "n4" else None
    work()
    assert (fresh(run).state, len(squares.kept)) == ("cancelled", 5)
    with pytest.raises(Conflict):
        cancel(team.curator, run)
    with pytest.raises(Forbidden):
        resume(team.evaluator, run)
    resume(team.curator, run)
    work()
    assert (fresh(run).public, len(squares.executed)) == ({"total": TOTAL}, 10)


def test_only_errors_are_retried_and_summarising_calls_nothing(squares, start_run, team, work):
    reply = {"reply": "a\0b \ud800 \\u0000"}
    squares.answer = lambda job, config: Result(job, "invalid", "\0?", reply) if job.key == "n3" else None
    [run] = start_run("squares", {})
    assert (run.public, outcomes(run)) == ({"total": TOTAL - 9}, {"n3": "invalid"})
    assert run.units.get(key="n3").output == {"reply": "a?b ? \\u0000"}
    del squares.answer
    retry_errors(team.curator, run)
    work()
    assert (fresh(run).public, squares.executed[10:]) == ({"total": TOTAL}, ["n3"])
    with pytest.raises(Conflict, match="no errors"):
        retry_errors(team.curator, run)
    resummarise(team.curator, run)
    work()
    assert (fresh(run).state, run.public, len(squares.executed)) == ("finished", {"total": TOTAL}, 11)


def test_a_failed_summary_keeps_the_results(squares, start_run, team, work):
    squares.summarise = lambda *args: 1 / 0
    [run] = start_run("squares", {})
    assert run.state == "failed"
    del squares.summarise
    resume(team.curator, run)
    work()
    assert (fresh(run).public, len(squares.executed)) == ({"total": TOTAL}, 10)


def test_an_idempotency_key_starts_a_grid_once(squares, team):
    request = RunRequest(kind="squares", configs=[{"size": 2}, {"size": 3}, {"size": 2}])
    first = start_runs(team.evaluator, request, "job-1")
    assert len(first) == 2 and start_runs(team.evaluator, request, "job-1") == first
    with pytest.raises(Conflict):
        start_runs(team.evaluator, RunRequest(kind="squares", configs=[{}]), "job-1")
    with pytest.raises(Refused, match="problem"):
        start_runs(team.evaluator, RunRequest(kind="squares", configs=[{}, {"size": "many"}]), "job-2")
    assert Run.objects.count() == 2


def test_a_kind_without_a_queue_finishes_in_the_request(squares, start_run):
    [run] = start_run("squares", {"queue": ""}, wait=False)
    assert run.public == {"total": TOTAL}


def test_a_lone_worker_finishes_one_run_before_the_next(squares, start_run):
    squares.turn_seconds = 0
    start_run("squares", {"size": 2}, {"size": 3})
    assert squares.executed == ["n0", "n1", "n0", "n1", "n2"]


def test_time_left_follows_the_latest_pace(squares, start_run):
    [run] = start_run("squares", {}, wait=False)
    now = timezone.now()
    Run.objects.update(activated_at=now - datetime.timedelta(hours=1))
    for n in range(4):
        run.units.filter(key=f"n{n}").update(outcome="ok", finished_at=now - datetime.timedelta(minutes=n))
    Lease(run, 30)
    assert progress_of([fresh(run)], estimate=True)[run.pk].seconds_left == pytest.approx(360, rel=0.2)


def in_threads(count, function):
    def closing():
        try:
            function()
        finally:
            connection.close()

    threads = [threading.Thread(target=closing) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def test_racing_requests_and_workers_do_everything_once(transactional_db, squares, team):
    request = RunRequest(kind="squares", configs=[{"size": 300}])
    in_threads(4, lambda: start_runs(team.curator, request, "same"))
    in_threads(6, lambda: working.serve("default"))
    assert Run.objects.get().public == {"total": sum(n * n for n in range(300))}
    assert len(squares.executed) == len(set(squares.kept)) == 300


def test_a_slow_unit_keeps_its_lease(transactional_db, squares, start_run, monkeypatch):
    from tests.fixtures.server import wait_for

    def answer(job, config):
        lease_ends = Unit.objects.values_list("free_at", flat=True)
        first = lease_ends.get()
        wait_for(lambda: lease_ends.get() > first, seconds=10)

    monkeypatch.setattr(leases, "LEASE", datetime.timedelta(seconds=0.2))
    squares.answer = answer
    [run] = start_run("squares", {"size": 1})
    assert (run.state, run.units.get().attempt) == ("finished", 1)
