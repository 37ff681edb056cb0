"""Faults of workers and messages, which test_on_pgmq.py and test_on_redis.py each put to their broker."""

import threading
from contextlib import contextmanager

import pytest

from tests.fixtures.server import wait_for
from tests.goldpack.faults.installation import Trap, kill_children
from tests.goldpack.faults.lab import (
    JOBS,
    EndpointCheck,
    Publication,
    assert_releases_are_whole,
    published_lab,
)


@contextmanager
def workers_paused(site, broker):
    with site.paused("default", "calls"):
        wait_for(lambda: not broker.is_awaited())
        yield


class JobFaults:
    @pytest.fixture
    def lab(self, site):
        return published_lab(site, sets=4)

    def test_messages_delivered_twice(self, site, broker, lab, provider):
        with site.paused("scheduler"):
            broker.empty()
            with workers_paused(site, broker):
                jobs = [job(lab, provider) for job in JOBS]
                messages = broker.waiting()
                assert len(messages) >= len(jobs)
                broker.empty()
                broker.put([message for message in messages for _ in range(2)])  # Side by side.
            wait_for(broker.is_empty)
            broker.put(messages)  # And again, when all is over.
            wait_for(broker.is_empty)
            for job in jobs:
                job.wait()
            assert [job.attempts() for job in jobs] == [1] * len(jobs)

    def test_the_broker_emptied(self, site, broker, lab, provider):
        with site.paused("scheduler"), workers_paused(site, broker):
            jobs = [job(lab, provider) for job in JOBS]
            broker.empty()
        for job in jobs:
            job.wait()

    @pytest.mark.parametrize("victim", ["default", "database"])
    def test_killed_in_mid_publish(self, site, lab, victim):
        trap = Trap(site, Publication.table, Publication.done)
        publication = Publication(lab, None)
        trap.caught()  # The release and its file are written.
        site.crash(victim)
        assert len(lab.call("GET", "releases/")["results"]) == 1
        trap.open()
        publication.wait()
        assert publication.attempts() == 2
        assert [release["version"] for release in lab.call("GET", "releases/")["results"]] == [2, 1]

    def test_a_task_that_outlasts_a_restart_of_the_broker(self, broker, lab, provider):
        restarted, respond = threading.Event(), provider.respond
        provider.respond = lambda call: restarted.wait(90) and respond(call)
        check = EndpointCheck(lab, provider)
        wait_for(lambda: provider.calls)
        broker.restart()
        Publication(lab, None).wait()
        restarted.set()
        check.wait()
        provider.calls.clear()
        EndpointCheck(
            lab, provider
        ).wait()  # Its worker goes on, though it cannot acknowledge the old message.

    @pytest.mark.parametrize("kind", JOBS)
    def test_a_job_that_always_kills_its_worker(self, site, lab, provider, kind):
        """For a run, the job is its summary."""
        trap = Trap(site, kind.table, kind.done)
        job = kind(lab, provider)
        for _ in range(3):
            trap.kill_caught()
            site.end_leases()
        wait_for(job.has_ended)
        assert "3 times" in job.column(job.error)
        assert_releases_are_whole(site)

    def test_idle_processes_killed(self, site, lab):
        """An idle process may hold a whole model, so it is the first that the system kills for memory."""
        kill_children(site.processes["default"].children())
        Publication(lab, None).wait()
