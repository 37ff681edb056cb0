"""Runs a whole installation on one machine: database, web server, workers and scheduler."""

import errno
import fcntl
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NoReturn

from accounts.errors import Conflict, Refused
from goldpack.embedded.database_monitor import DatabaseMonitor, wait_for_disk_space
from goldpack.embedded.files import open_private, try_lock
from goldpack.embedded.supervisor import Child, Supervisor
from goldpack.installation import WEAK_SECRET, configured, django_running, has_weak_secret, prepare_database
from scoring.extra import has_scoring_extra, how_to_add_scoring_extra

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def serve(folder: Path, port: int, *, demo: bool) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, _stop)
    if has_weak_secret():
        print(WEAK_SECRET, file=sys.stderr)
    if not os.environ.get("DATABASE_URL"):
        wait_for_disk_space(folder)
    with (
        _sole_launcher(folder) as children_lock,
        listen("127.0.0.1", port) as listener,
        configured(folder) as embedded,
        Supervisor(children_lock) as supervisor,
    ):
        # The web server loads while the database is prepared, and has the cores before the workers do.
        web = supervisor.start("web server", "web", str(listener.fileno()), inherited=[listener.fileno()])
        with django_running():
            from goldpack.embedded.logins import demo_logins, first_admin

            prepare_database(migrate=True)
            logins = demo_logins(folder) if demo else first_admin()
        _welcome(listener, folder, logins)
        web.announce_database()
        _wait_for_first_answer(web, listener)
        _start_workers(supervisor)
        monitor = DatabaseMonitor(embedded) if embedded else None
        while True:
            time.sleep(0.25)
            if monitor:
                monitor.check_database()
            supervisor.revive()


def _stop(*received: object) -> NoReturn:
    # A second Ctrl-C must not cut the shutdown short.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    sys.exit(0)


@contextmanager
def _sole_launcher(folder: Path) -> Iterator[BinaryIO]:
    with open_private(folder / "serve.lock") as own, open_private(folder / "children.lock") as children:
        if not try_lock(own):
            raise Conflict(f"Goldpack is already running on {folder}. Stop it, or choose another --data-dir.")
        fcntl.flock(children, fcntl.LOCK_EX)  # The children of a killed launcher may still be ending.
        yield children


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise Refused("The port must be between 0 and 65535.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno not in (errno.EADDRINUSE, errno.EACCES):
            raise Refused(f"{host} is not an address of this machine.") from None
        problem = "is in use by another program" if error.errno == errno.EADDRINUSE else "is not allowed"
        raise Conflict(f"Port {port} {problem}. Choose another with --port.") from None


def _welcome(listener: socket.socket, folder: Path, logins: Sequence[tuple[str, str, str]]) -> None:
    lines = [f"Goldpack is at http://127.0.0.1:{listener.getsockname()[1]}/", f"Data folder: {folder}"]
    if logins:
        width = max(len(username) for username, _, _ in logins)
        lines += ["", "Log in as:"]
        lines += [f"  {username:{width}}  {password}  {purpose}" for username, password, purpose in logins]
    print(*lines, "", "Press Ctrl-C to stop.", sep="\n", flush=True)


def _wait_for_first_answer(web: Child, listener: socket.socket) -> None:
    with socket.create_connection(listener.getsockname()) as probe:
        probe.sendall(b"GET /healthz HTTP/1.0\r\nHost: localhost\r\n\r\n")
        while not select.select([probe], [], [], 0.1)[0]:
            if web.process.poll() is not None:
                raise Refused("The web server could not start. Its error is above.")


def _start_workers(supervisor: Supervisor) -> None:
    supervisor.start("worker", "worker", "--queue", "default")
    supervisor.start("calls worker", "worker", "--queue", "calls")
    if has_scoring_extra():
        supervisor.start("model worker", "worker", "--queue", "models")
    else:
        print(f"No model worker was started. {how_to_add_scoring_extra()}", file=sys.stderr)
    supervisor.start("scheduler", "worker", "--scheduler")
