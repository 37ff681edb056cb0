"""Keeps the embedded database of `goldpack serve` running, and waits out a full disk."""

import math
import time
from pathlib import Path

from accounts.errors import Refused
from goldpack.disk import describe_free_space, is_disk_full
from goldpack.embedded.postgres import Postgres
from goldpack.embedded.supervisor import print_status

RETRY_SECONDS = 2
# Each attempt replays the WAL and fills what space is left, and is unlikely to succeed.
DISK_FULL_RETRY_SECONDS = 30


def print_disk_full(directory: Path) -> None:
    print_status(f"The disk is full. {describe_free_space(directory)} Goldpack resumes once space is freed.")


def wait_for_disk_space(directory: Path) -> None:
    if is_disk_full(directory):
        print_disk_full(directory)
    while is_disk_full(directory):
        time.sleep(0.25)


class DatabaseMonitor:
    """A failed restart is reported and retried, so that the web server stays up to name the cause."""

    def __init__(self, database: Postgres) -> None:
        self._database = database
        self._url = database.url
        self._was_disk_full = False
        self._failed_at = -math.inf

    def check_database(self) -> None:
        disk_full = is_disk_full(self._database.folder)
        if disk_full and not self._was_disk_full:
            print_disk_full(self._database.folder)
        elif self._was_disk_full and not disk_full:
            print_status("The disk has free space again.")
        self._was_disk_full = disk_full

        retry_seconds = DISK_FULL_RETRY_SECONDS if disk_full else RETRY_SECONDS
        if self._database.is_running():
            self._failed_at = -math.inf
            if self._database.url != self._url:
                raise Refused("Another program took the database's port. Start Goldpack again.")
        elif time.monotonic() - self._failed_at >= retry_seconds:
            self._restart_database()

    def _restart_database(self) -> None:
        is_first_attempt = self._failed_at == -math.inf
        if is_first_attempt:
            print_status("The database ended. Restarting it.")
        try:
            self._database.start()
        except (Refused, OSError) as error:
            self._failed_at = time.monotonic()
            if is_first_attempt and not is_disk_full(self._database.folder):
                print_status("\n  ".join([str(error), *getattr(error, "details", [])]))
