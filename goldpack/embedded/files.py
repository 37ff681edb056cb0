"""Private files and locks in the data folder. The kernel frees a lock when its last holder dies."""

import fcntl
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def open_private(path: Path) -> BinaryIO:
    """Open for appending, creating the file for its owner alone."""
    return open(path, "ab", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))


def write_once(path: Path, text: str) -> None:
    """Create a private file, whole or not at all. If it exists, it stays as it is."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)


def kept_secret(path: Path) -> str:
    """The secret in this file, generated on first use."""
    if not path.exists():
        write_once(path, secrets.token_hex(32))
    return path.read_text().strip()


def try_lock(file: BinaryIO) -> bool:
    """Take the lock exclusively, unless someone else holds it."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with open_private(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
