"""The PostgreSQL server of a data folder, shared by every process that uses the folder.

The first user starts it and the last one stops it. Three locks decide, so no stale file can mislead:

    users.lock    shared by everyone who is using the server
    start.lock    held by the one user who is checking or starting it
    running.lock  inherited by every PostgreSQL process, so it is free only when all of them are gone
"""

import fcntl
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Self

import psycopg

from accounts.errors import Refused
from goldpack.disk import DiskFullError, describe_free_space, is_disk_full
from goldpack.embedded import keeper
from goldpack.embedded.files import kept_secret, locked, open_private, try_lock
from goldpack.embedded.programs import invocation

SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "max_connections": "200",
    "shared_buffers": "256MB",
    "work_mem": "16MB",
    "random_page_cost": "1.1",
    "log_checkpoints": "off",
}
# Below the ports that the system hands to outgoing connections, so ours is still free after a crash.
PORTS = range(20_000, 32_000)
START_TIMEOUT_SECONDS = 300
# On a full disk the server can stay alive while it repeats crash recovery or refuses every connection.
DISK_FULL_START_TIMEOUT_SECONDS = 3


class Postgres:
    """Use as a context manager. `durable=False` skips flushing to disk, and is for tests."""

    def __init__(self, folder: Path, *, durable: bool = True) -> None:
        self.folder = folder.absolute()
        self.durable = durable
        self._cluster = self.folder / "data"
        self._keeper: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self._password = kept_secret(self.folder / "password")
        self._use = open_private(self.folder / "users.lock")
        try:
            fcntl.flock(self._use, fcntl.LOCK_SH)
            self.start()
        except BaseException:
            self._use.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        with self._use:
            if try_lock(self._use):
                self._stop()

    @property
    def url(self) -> str:
        port = (self.folder / "port").read_text()
        return f"postgresql://goldpack:{self._password}@127.0.0.1:{port}/postgres?sslmode=disable"

    def is_running(self) -> bool:
        with open_private(self.folder / "running.lock") as running:
            return not try_lock(running)

    def start(self) -> None:
        """Return once the server answers, starting it if it is not running."""
        started_at = time.monotonic()
        launched = False
        with locked(self.folder / "start.lock"):
            while True:
                with open_private(self.folder / "running.lock") as running:
                    if try_lock(running):
                        if launched:
                            break
                        self._launch(running)
                        launched = True
                if self._answers():
                    return
                timeout = (
                    DISK_FULL_START_TIMEOUT_SECONDS if is_disk_full(self.folder) else START_TIMEOUT_SECONDS
                )
                if time.monotonic() - started_at > timeout:
                    break
                time.sleep(0.01)
        raise self._failure()

    def _answers(self) -> bool:
        try:
            psycopg.connect(self.url, connect_timeout=5).close()
        except (psycopg.OperationalError, FileNotFoundError) as error:
            if "password authentication failed" in str(error):
                raise Refused(f"The database refuses the password in {self.folder / 'password'}.") from None
            return False
        return True

    def _launch(self, running: BinaryIO) -> None:
        with open_private(self.folder / "log") as log:
            if not self._cluster.exists():
                self._create(running, log)
            # No server is alive, but the number in this file may be another program's by now.
            (self._cluster / "postmaster.pid").unlink(missing_ok=True)
            settings = {**SETTINGS, "port": self._choose_port(), "fsync": "on" if self.durable else "off"}
            server = invocation("postgres", self._cluster, *(f"--{k}={v}" for k, v in settings.items()))
            server["pass_fds"] = [running.fileno()]
            # In a session of its own, so that Ctrl-C on one user does not take it from the others.
            self._keeper = subprocess.Popen(
                [sys.executable, "-I", keeper.__file__, self.folder / "users.lock", json.dumps(server)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[running.fileno()],
                start_new_session=True,
            )

    def _create(self, running: BinaryIO, log: BinaryIO) -> None:
        draft = self.folder / "data.new"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        options = ["--username=goldpack", "--auth=scram-sha-256", "--pwprompt", "--no-instructions"]
        options += ["--encoding=UTF8", "--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
        created = subprocess.run(
            **invocation("initdb", draft, *options, *([] if self.durable else ["--no-sync"])),
            input=f"{self._password}\n".encode() * 2,
            stdout=log,
            stderr=log,
            pass_fds=[running.fileno()],
            start_new_session=True,  # Without a terminal, initdb reads the password from its input.
        )
        if created.returncode:
            raise self._failure()
        draft.rename(self._cluster)

    def _choose_port(self) -> int:
        """The last port if it is free, so that running processes find a restarted server."""
        record = self.folder / "port"
        last = record.read_text() if record.exists() else ""
        port = int(last) if last else random.choice(PORTS)
        while not _is_free(port):
            port = random.choice(PORTS)
        if str(port) != last:  # On a full disk, rewriting the file could leave it empty.
            record.write_text(str(port))
        return port

    def _stop(self) -> None:
        if self.is_running():
            with suppress(FileNotFoundError, IndexError, ProcessLookupError):  # A full disk leaves it empty.
                os.kill(int((self._cluster / "postmaster.pid").read_text().split()[0]), signal.SIGINT)
        with locked(self.folder / "running.lock"):
            if self._keeper:
                self._keeper.wait()

    def _failure(self) -> Refused:
        if is_disk_full(self.folder):
            return DiskFullError([describe_free_space(self.folder)])
        log = self.folder / "log"
        last_lines = log.read_text(errors="replace").splitlines()[-6:]
        return Refused(f"The embedded database did not start. Its log, {log}, ends:", last_lines)


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
