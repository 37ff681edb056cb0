"""Starts the processes of `goldpack serve`, restarts any that dies, and stops them all."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import BinaryIO, Self

GRACE_SECONDS = 5
LONGEST_PAUSE_SECONDS = 30


def print_status(message: str) -> None:
    """Print to standard error, unless that fails: it may be redirected to a file on a full disk."""
    with suppress(OSError):
        print(message, file=sys.stderr)


class Child:
    """One process, leading a group of its own. `goldpack/embedded/child.py` is the other side."""

    def __init__(self, name: str, arguments: Sequence[str], inherited: Sequence[int]) -> None:
        self.name = name
        self._command = [sys.executable, "-P", "-m", "goldpack.embedded.child", *arguments]
        self._inherited = inherited
        self._pause = 0.0
        self._restart_at: float | None = None
        self._start()

    def _start(self) -> None:
        self._started_at = time.monotonic()
        self.process = subprocess.Popen(
            self._command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=self._inherited,
            start_new_session=True,
        )

    def announce_database(self) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.write(b"\n")

    def revive(self) -> None:
        """Restart the process if it has died, after a pause that grows while it keeps dying."""
        now = time.monotonic()
        if self._restart_at is None and self.process.poll() is not None:
            self.kill()
            was_steady = now - self._started_at > LONGEST_PAUSE_SECONDS
            self._pause = 0 if was_steady else min(2 * self._pause + 0.25, LONGEST_PAUSE_SECONDS)
            self._restart_at = now + self._pause
            print_status(f"The {self.name} ended (status {self.process.returncode}). Restarting it.")
        if self._restart_at is not None and now >= self._restart_at:
            self._restart_at = None
            self._start()
            self.announce_database()

    def kill(self) -> None:
        """End the process and whatever it started."""
        assert self.process.stdin
        if not self.process.stdin.closed:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process.stdin.close()


class Supervisor:
    """Use as a context manager. Children inherit `lock`, so it is free only when all of them are gone."""

    def __init__(self, lock: BinaryIO) -> None:
        self._lock = lock
        self._children: list[Child] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for child in self._children:
            child.process.terminate()
        deadline = time.monotonic() + GRACE_SECONDS
        for child in self._children:
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(deadline - time.monotonic())
            child.kill()

    def start(self, name: str, *arguments: str, inherited: Sequence[int] = ()) -> Child:
        child = Child(name, arguments, [self._lock.fileno(), *inherited])
        self._children.append(child)
        return child

    def revive(self) -> None:
        for child in self._children:
            child.revive()
