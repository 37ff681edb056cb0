"""A full disk is named as the cause, and `goldpack serve` recovers once space is freed."""

import errno
import os
import secrets
import subprocess
from contextlib import suppress

import psycopg
import pytest
from django.db import OperationalError

from goldpack import disk, home, outage
from goldpack.embedded import database_monitor, postgres
from tests.fixtures.server import Server, wait_for
from tests.fixtures.team import jsonl, pack_record
from tests.goldpack.remote import Person

LABELS = "SELECT item_id, value, final FROM annotation_label ORDER BY 1"


@pytest.fixture
def small_disk(tmp_path):
    mount_point = tmp_path / "disk"
    mount_point.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", mount_point]).returncode:
        pytest.skip("mounting a tmpfs needs root")
    yield mount_point
    subprocess.run(["umount", "--lazy", mount_point], check=True)


def fill_disk(mount_point):
    assert os.path.ismount(mount_point)
    with suppress(OSError), (mount_point / "filler").open("ab", buffering=0) as filler:
        while True:
            filler.write(bytes(2**20))


@pytest.mark.slow
def test_serve_names_full_disk_and_recovers(small_disk, tmp_path):
    # The server's own log is on the small disk too.
    with Server(small_disk) as server:
        admin = Person(server.url, "admin", server.logins["admin"])
        admin.create_project(pack_record("p1"), pack_record("p2"))
        annotator = admin.invite("ann")
        annotator.label_pack()
        expected_labels = server.sql(LABELS)

        fill_disk(small_disk)
        health = admin.client.get("/healthz")
        assert (health.status_code, health.json()["code"]) == (503, "disk_full")
        assert "disk is full" in admin.client.get("/status/").text
        with pytest.raises(psycopg.errors.DiskFull):
            server.sql(outage.WRITE_PROBE)
        large_pack = jsonl(
            pack_record(
                "p3", papers=[{"id": key, "title": key, "abstract": secrets.token_hex(9000)} for key in "ab"]
            )
        )
        refused = admin.client.post("/api/v1/projects/lab/imports/", files={"file": ("p3.jsonl", large_pack)})
        assert (refused.status_code, refused.json()["error"]["code"]) == (503, "disk_full")

        # A new WAL segment does not fit, so PostgreSQL stops and cannot restart.
        with pytest.raises(psycopg.OperationalError):
            for _ in range(5):
                fill_disk(small_disk)
                server.sql("SELECT pg_logical_emit_message(true, 'test', ''), pg_switch_wal()")
        backup = server.cli("backup", tmp_path / "lab.backup", check=False)
        assert backup.returncode == 1 and "The disk is full" in backup.stderr
        assert admin.client.get("/healthz").json()["code"] == "disk_full"

        (small_disk / "filler").unlink()
        wait_for(lambda: admin.client.get("/healthz").status_code == 200)
        assert server.sql(LABELS) == expected_labels and len(expected_labels) == 5
        assert annotator.label_pack()
        assert server.process.poll() is None


def create_database_error(cause):
    error = OperationalError(str(cause))
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "expected_outage"),
    [
        (OSError(errno.ENOSPC, disk.NO_SPACE_MESSAGE), outage.DISK_FULL),
        (create_database_error(psycopg.errors.DiskFull()), outage.DISK_FULL),
        (create_database_error(psycopg.OperationalError(disk.NO_SPACE_MESSAGE)), outage.DISK_FULL),
        (create_database_error(psycopg.errors.AdminShutdown()), outage.DATABASE_DOWN),
        (create_database_error(psycopg.errors.DeadlockDetected()), None),
        (ValueError(disk.NO_SPACE_MESSAGE), None),
    ],
)
def test_classify_error(error, expected_outage):
    assert outage.classify_error(error) == expected_outage


def test_error_page_names_full_disk(team, monkeypatch):
    def raise_disk_full(actor):
        raise create_database_error(psycopg.errors.DiskFull())

    monkeypatch.setattr(home, "workload", raise_disk_full)
    client = team.browser(team.ann)
    client.raise_request_exception = False
    response = client.get("/projects/lab/")
    assert (response.status_code, response.context["outage"]) == (503, outage.DISK_FULL)
    assert "disk is full" in response.text


def test_wait_for_disk_space_returns_once_space_is_freed(small_disk, monkeypatch, capsys):
    fill_disk(small_disk)
    monkeypatch.setattr(database_monitor.time, "sleep", lambda seconds: (small_disk / "filler").unlink())
    database_monitor.wait_for_disk_space(small_disk)
    assert f"{small_disk} has 0 MB free" in capsys.readouterr().err
    assert not disk.is_disk_full(small_disk)


def test_skip_while_disk_full_runs_task_only_with_free_space(db, small_disk, monkeypatch):
    monkeypatch.setenv(disk.EMBEDDED_DIRECTORY_VARIABLE, str(small_disk))
    calls = []
    task = outage.skip_while_disk_full(calls.append)
    fill_disk(small_disk)
    task("full")
    (small_disk / "filler").unlink()
    task("freed")
    assert calls == ["freed"]


@pytest.mark.slow
def test_postgres_start_fails_when_full_disk_blocks_connections(small_disk, monkeypatch):
    monkeypatch.setattr(postgres, "DISK_FULL_START_TIMEOUT_SECONDS", 0.1)
    with postgres.Postgres(small_disk / "postgres", durable=False) as database:
        # As after a restart: each new connection must write these files, and fails if it cannot.
        for path in small_disk.rglob("pg_internal.init"):
            path.unlink()
        fill_disk(small_disk)
        with pytest.raises(disk.DiskFullError):
            database.start()
        assert database.is_running()
        (small_disk / "filler").unlink()
        database.start()
