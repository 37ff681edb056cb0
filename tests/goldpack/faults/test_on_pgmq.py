"""With the queues in the database, where a restart of the broker is a crash of the database."""

import pytest

from tests.fixtures.server import wait_for
from tests.fixtures.team import pack_record
from tests.goldpack.faults.brokers import InDatabase
from tests.goldpack.faults.installation import Installation, Trap
from tests.goldpack.faults.jobs import JobFaults
from tests.goldpack.faults.lab import Lab, Publication
from tests.goldpack.faults.runs import RunFaults

PROCESSES = ("web", "default", "calls", "scheduler")


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("pgmq")) as installation:
        yield installation


@pytest.fixture
def broker(site):
    return InDatabase(site)


class TestJobs(JobFaults):
    def test_a_task_that_fails_as_the_broker_is_lost(self, request, site, broker, lab):
        name = "default+models"  # It has one process, so none can stand in for a stuck one.
        site.kill("default")
        site.start(name)
        request.addfinalizer(lambda: site.kill(name))
        [child] = site.processes[name].children()
        trap = Trap(site, Publication.table, Publication.done)
        publication = Publication(lab, None)
        backend, _ = trap.caught()
        with site.paused(name):
            site.sql("SELECT pg_terminate_backend(%s, 60000)", backend)
            wait_for(lambda: "Traceback" in site.log(name) and child.cpu_percent(0.5) == 0)
            child.suspend()  # With as much of its answer written as the pipe holds.
            broker.restart()
        wait_for(lambda: "Connection to broker lost" in site.log(name))
        child.resume()
        trap.open()
        publication.wait()


def test_bulk_job_survives_killed_worker(site):
    labels = [{"scheme": "strength", "annotator": name, "label": "weak"} for name in ("ann", "bob")]
    conclusions = [{"id": f"c{number}", "text": "It helps.", "labels": labels} for number in range(97)]
    lab = Lab(site, *(pack_record(f"p{number}", conclusions=conclusions) for number in range(25)))
    trap = Trap(site, "annotation_bulkjob", "done_pack_count > 5")
    job_path = lab.request("POST", "items/accept/", headers={"Prefer": "respond-async"}).headers["Location"]
    trap.caught()  # The first batch is committed, and the second is written.
    site.crash("default")
    assert lab.call("GET", job_path)["accepted_count"] == 5 * 97
    trap.open()
    wait_for(lambda: lab.call("GET", job_path)["state"] == "finished")
    decisions = (
        f"annotation_decision JOIN annotation_item item ON item.id = item_id WHERE project_id = {lab.id}"
    )
    assert site.value(f"count(*) FROM {decisions}") == lab.call("GET", job_path)["accepted_count"] == 25 * 97


class TestRuns(RunFaults):
    pass
