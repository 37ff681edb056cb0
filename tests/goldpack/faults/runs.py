"""Faults in mid-run, which test_on_pgmq.py and test_on_redis.py each put to their broker."""

import random
import threading

import pytest

from tests.fixtures.providers import truth_first
from tests.fixtures.server import wait_for
from tests.goldpack.faults.installation import Trap
from tests.goldpack.faults.lab import Lab, published_lab

SETS = 30


def erratic_judge(call):
    """Ranks at random, but the same for the same prompt."""
    ids = call.schema["properties"]["ranking"]["items"]["enum"]
    return {"ranking": random.Random(call.text).sample(ids, len(ids))}


def results(lab, run):
    """Every value in the run's totals, its units' outputs and its predictions, in one flat list."""
    found = lab.finished(run)
    assert found["progress"]["ok"] == SETS
    units = lab.site.sql(f"SELECT key, output FROM scoring_unit WHERE run_id = {run} ORDER BY id")
    predictions = lab.site.sql(f"SELECT key, answers FROM scoring_prediction WHERE run_id = {run} ORDER BY 1")
    return list(leaves([found["totals"], units, predictions]))


def leaves(value):
    if isinstance(value, dict | list | tuple):
        for part in sorted(value.items()) if isinstance(value, dict) else value:
            yield from leaves(part)
    else:
        yield value


def interrupted(site, broker, kind, config, queue):
    """The results of a run in which the worker, the database, the web server and the broker are killed."""
    lab = published_lab(site, SETS)  # A project of its own, where no earlier result is cached.
    early, midway, late = (
        Trap(site, "scoring_unit", f"outcome = 'ok' AND NEW.key >= '{key}'") for key in ("s05", "s15", "s25")
    )
    [run] = lab.start_runs(kind, config)

    early.caught()
    site.kill(queue)
    early.open()
    site.end_leases()
    site.start(queue)

    midway.caught()
    site.crash("database")
    midway.open()
    site.end_leases()

    late.caught()
    site.crash("web")
    broker.restart()
    late.open()
    site.end_leases()

    found = results(lab, run)
    assert site.value(f"max(attempt) FROM scoring_unit WHERE run_id = {run}") > 1
    return found


def unbroken(site, kind, config):
    lab = published_lab(site, SETS)
    return results(lab, *lab.start_runs(kind, config))


class RunFaults:
    def test_an_interrupted_chat_run(self, site, broker, provider):
        provider.respond = erratic_judge
        config = {"endpoint": Lab(site).add_endpoint(provider, concurrency=2), "shuffles": 1}
        assert interrupted(site, broker, "judge", config, "calls") == unbroken(site, "judge", config)

    def test_an_interrupted_logit_run(self, site, broker, tiny_model):
        site.start("models")
        config = {"model": tiny_model}
        # Sets are batched otherwise after a crash, which may move a score in its last digits.
        expected = pytest.approx(unbroken(site, "logit", config), abs=1e-4)
        assert interrupted(site, broker, "logit", config, "models") == expected
        site.kill("models")

    def test_a_unit_that_always_kills_its_worker(self, site, provider):
        lab = published_lab(site, sets=12)
        trap = Trap(site, "scoring_unit", "outcome = 'ok' AND NEW.key ~ '^s07'")
        [run] = lab.start_runs("judge", {"endpoint": lab.add_endpoint(provider), "shuffles": 1})
        for _ in range(4):
            trap.kill_caught()
            site.end_leases("key ~ '^s07'")
        assert lab.finished(run)["progress"]["ok"] == 11
        [unit] = lab.call("GET", f"runs/{run}/units/?errors=true")["results"]
        assert unit["key"].startswith("s07") and unit["outcome"] == "crashed"
        assert "Given up after 4 tries" in unit["message"]

    def test_a_unit_that_hangs_in_a_live_worker(self, site, provider):
        def respond(call):
            if call is provider.calls[0]:  # The second may already have come.
                over.wait(180)
            return truth_first(call)

        over, provider.respond = threading.Event(), respond
        lab = published_lab(site, sets=2)
        site.kill("calls")
        site.start("calls", PROBE_TIME_LIMIT="4")
        children = site.processes["calls"].children()
        [run] = lab.start_runs("judge", {"endpoint": lab.add_endpoint(provider), "shuffles": 1})
        wait_for(lambda: not all(child.is_running() for child in children))
        site.end_leases()
        assert lab.finished(run)["progress"]["ok"] == 2
        over.set()
        site.kill("calls")
