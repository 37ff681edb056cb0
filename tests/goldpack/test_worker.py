import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest

from tests.fixtures.server import Server, wait_for

PROBE = Path(__file__).with_name("probe_worker.py")


@pytest.mark.parametrize("broker", ["pgmq", "redis"])
def test_a_sweep_reaches_a_model_worker(broker, request, tmp_path, database_url, crowded_folder):
    log = tmp_path / "reports"
    log.touch()
    env = {
        "DATABASE_URL": database_url,
        "GOLDPACK_BROKER_URL": request.getfixturevalue("redis_url") if broker == "redis" else "",
        "GOLDPACK_SECRET_KEY": "used-by-tests-only",
        "PROBE_REPORTS": str(log),
    }
    Server(tmp_path, env=env).cli("django", "migrate")

    def reports():
        return [json.loads(line) for line in log.read_text().split("\n")[:-1]]

    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-P", PROBE, "worker", *arguments]
            process = stack.enter_context(subprocess.Popen(command, env=os.environ | env, cwd=crowded_folder))
            stack.callback(process.kill)
            return process

        database = stack.enter_context(psycopg.connect(database_url, autocommit=True))
        processes = [start("--queue", "models"), start(), start("--scheduler")]
        report = wait_for(lambda: [report for report in reports() if report["served"]])[0]
        assert report["text"] == "from the sweep"
        assert report["parent"] == processes[0].pid
        assert not report["torch"]
        assert not {"", str(crowded_folder)} & set(report["path"])
        assert database.execute("SELECT FROM pg_namespace WHERE nspname = 'pgmq'").rowcount == (
            broker == "pgmq"
        )

        # Every connection is cut, as by a restart of the database.
        database.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        so_far = len(reports())
        wait_for(lambda: len(reports()) > so_far + 2)

        for process in processes:
            process.terminate()
        assert [process.wait(60) for process in processes] == [0, 0, 0]
        assert database.execute("SELECT FROM accounts_worker").rowcount == 0
    assert not (crowded_folder / "imported").exists()
    assert not (tmp_path / "data").exists()


def test_an_unknown_kind_of_broker_is_refused(tmp_path, database_url):
    env = {"DATABASE_URL": database_url, "GOLDPACK_BROKER_URL": "valkey://127.0.0.1"}
    assert "must start with redis://" in Server(tmp_path, env=env).cli("worker", check=False).stderr
