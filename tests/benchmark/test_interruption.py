"""A command that is killed does not block the next one, even if no server runs."""

import signal
import subprocess
from pathlib import Path

import psycopg
import pytest
from django.db import connection

from accounts import queues
from accounts.errors import Conflict
from benchmark.actions.publishing import request_release
from benchmark.options import Options
from goldpack.commands.output_files import write_atomically
from tests.fixtures.server import GOLDPACK, wait_for
from tests.fixtures.team import Team, set_record


@pytest.mark.slow
@pytest.mark.parametrize(
    ("signal_number", "expected_state"), [(signal.SIGTERM, "failed"), (signal.SIGKILL, "building")]
)
def test_publish_succeeds_after_killed_command(
    signal_number, expected_state, transactional_db, postgres, tmp_path, monkeypatch
):
    team = Team()
    team.load(set_record())
    url = postgres.url.replace("/postgres?", f"/{connection.settings_dict['NAME']}?")
    monkeypatch.setenv("DATABASE_URL", url)
    command = [GOLDPACK, "release", "publish", "--project", "lab", "--data-dir", tmp_path]
    with psycopg.connect(url) as blocker:
        blocker.execute("LOCK benchmark_releasefile")
        with subprocess.Popen(command) as process:
            try:
                wait_for(lambda: blocker.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
                with pytest.raises(Conflict):  # Its process is alive.
                    request_release(team.admin, Options())
            finally:
                process.send_signal(signal_number)
    assert team.project.publications.get().state == expected_state
    with psycopg.connect(url) as observer:
        wait_for(lambda: not observer.execute("SELECT FROM pg_locks WHERE locktype = 'advisory'").rowcount)
    request_release(team.admin, Options())
    assert list(team.project.publications.order_by("pk").values_list("state", flat=True)) == [
        "failed",
        "waiting",
    ]


def test_publish_now_replaces_waiting_publication_only_without_worker(team, publish):
    team.load(set_record())
    waiting = request_release(team.admin, Options())
    queues.heartbeat("worker", [queues.DEFAULT])
    with pytest.raises(Conflict):
        publish()
    queues.sign_off("worker")
    assert publish().version == 1
    waiting.refresh_from_db()
    assert waiting.state == "failed"


def test_write_atomically_keeps_old_content_when_interrupted(tmp_path, monkeypatch):
    def interrupt(path, target):
        raise KeyboardInterrupt

    path = tmp_path / "v1.json"
    write_atomically(path, b"old")
    monkeypatch.setattr(Path, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_atomically(path, b"new")
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == {"v1.json": b"old"}
