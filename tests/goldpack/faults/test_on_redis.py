"""With the queues in Redis, which forgets them when it is killed."""

import itertools
import signal
import threading

import pytest

from tests.fixtures.providers import truth_first
from tests.fixtures.server import Redis, wait_for
from tests.goldpack.faults.brokers import InRedis
from tests.goldpack.faults.installation import Installation
from tests.goldpack.faults.jobs import JobFaults
from tests.goldpack.faults.lab import JOBS, Publication, published_lab
from tests.goldpack.faults.runs import RunFaults

PROCESSES = ("web", "default", "calls", "scheduler")


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield InRedis(server)


@pytest.fixture(scope="module")
def installation(tmp_path_factory, broker):
    with Installation(tmp_path_factory.mktemp("on-redis"), broker.server.url) as installation:
        yield installation


class TestJobs(JobFaults):
    def test_jobs_asked_for_while_the_broker_is_down(self, broker, lab, provider):
        broker.server.kill()
        try:
            jobs = [job(lab, provider) for job in JOBS]
        finally:
            broker.server.start()
        for job in jobs:
            job.wait()

    def test_the_broker_lost_after_processes_died_together(self, site, broker, lab):
        for _ in range(3):
            children = site.processes["default"].children()
            with site.paused("default"):  # So that it hears of both deaths at once.
                for child in children:
                    child.kill()
                wait_for(lambda dying=children: all(child.status() == "zombie" for child in dying))
            wait_for(lambda dead=children: len(set(site.processes["default"].children()) - set(dead)) == 2)
            broker.restart()
            Publication(lab, None).wait()

    def test_a_silent_broker_does_not_hang_a_request(self, broker, lab):
        broker.server.process.send_signal(signal.SIGSTOP)
        try:
            publication = Publication(lab, None)
        finally:
            broker.server.process.send_signal(signal.SIGCONT)
        publication.wait()


class TestRuns(RunFaults):
    def test_workers_share_one_limit_and_a_kill_repeats_only_the_calls_in_flight(self, site, provider):
        limit, sets = 6, 40
        both_started, killed, hung = threading.Barrier(2, timeout=60), threading.Event(), []
        arrivals = itertools.count(1)

        def respond(call):
            if next(arrivals) <= 2:  # One process's probe waits for another's, so that they overlap.
                both_started.wait()
            elif len(provider.calls) > sets // 2 and not killed.is_set():
                hung.append(call.text)
                killed.wait(60)
            return truth_first(call)

        provider.respond, provider.latency = respond, 0.01
        lab = published_lab(site, sets)
        endpoint = lab.add_endpoint(provider, concurrency=limit, key_variable="LAB_KEY")
        runs = lab.start_runs("judge", *({"endpoint": endpoint, "shuffles": 1, "seed": n} for n in (1, 2)))
        wait_for(lambda: len(hung) == limit)
        site.kill("calls")
        killed.set()
        wait_for(lambda: provider.in_flight == 0)
        site.end_leases()
        site.start("calls")
        for run in runs:
            lab.finished(run)

        outcomes = site.sql(
            "SELECT outcome, count(*) FROM scoring_call WHERE run_id = ANY(%s) GROUP BY 1", runs
        )
        assert dict(outcomes) == {"ok": 2 * sets, "failed": limit}
        assert len(provider.calls) == 2 * sets + limit
        assert provider.most_in_flight == limit
        assert {call.headers["authorization"] for call in provider.calls} == {f"Bearer {site.env['LAB_KEY']}"}
        stored = site.value("string_agg(call::text, '') FROM scoring_call AS call")
        assert site.env["LAB_KEY"] not in site.log("calls") + stored
