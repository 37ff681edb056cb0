"""Detects a full disk, from free space or from an exception. It imports neither Django nor psycopg."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from accounts.errors import Refused

# One WAL segment. With less, PostgreSQL can stop at any write, and cannot finish crash recovery.
MIN_FREE_BYTES = 16 * 2**20
# Set for a process that uses the embedded database, and inherited by its children.
EMBEDDED_DIRECTORY_VARIABLE = "_GOLDPACK_POSTGRES_DIR"
NO_SPACE_MESSAGE = "No space left on device"

_DISK_FULL_SQLSTATE = "53100"
# A broken connection, and a server that is stopping or starting.
_UNAVAILABLE_SQLSTATES = ("08", "57P")


class DiskFullError(Refused):
    status = 503
    code = "disk_full"

    def __init__(self, details: Iterable[str] = ()) -> None:
        super().__init__("The disk is full. Free some space, then run the command again.", details)


def get_free_bytes(directory: Path) -> int:
    """Return the space that PostgreSQL can use: none of root's reserve, and 0 if no inode is free."""
    usage = os.statvfs(directory)
    return 0 if usage.f_files and not usage.f_favail else usage.f_bavail * usage.f_frsize


def is_disk_full(directory: Path) -> bool:
    return get_free_bytes(directory) < MIN_FREE_BYTES


def describe_free_space(directory: Path) -> str:
    return (
        f"{directory} has {get_free_bytes(directory) // 2**20:,} MB free, "
        f"and the database needs at least {MIN_FREE_BYTES // 2**20} MB."
    )


def get_embedded_directory() -> Path | None:
    """Return the embedded database's directory, or None if the database is a server at DATABASE_URL."""
    directory = os.environ.get(EMBEDDED_DIRECTORY_VARIABLE)
    return Path(directory) if directory else None


def is_embedded_disk_full() -> bool:
    directory = get_embedded_directory()
    return directory is not None and is_disk_full(directory)


def is_connection_error(error: BaseException | None) -> bool:
    """Return whether `error` is psycopg's, and means that the server is down or unreachable."""
    psycopg = sys.modules.get("psycopg")
    if not (psycopg and isinstance(error, psycopg.OperationalError)):
        return False
    return error.sqlstate is None or bool(error.sqlstate.startswith(_UNAVAILABLE_SQLSTATES))


def is_disk_full_error(error: BaseException | None) -> bool:
    """Return whether a full disk caused `error` or any exception that it was raised from."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return True
        if getattr(error, "sqlstate", None) == _DISK_FULL_SQLSTATE:
            return True
        # A failed connection attempt has no SQLSTATE.
        if is_connection_error(error) and (NO_SPACE_MESSAGE in str(error) or is_embedded_disk_full()):
            return True
        error = error.__cause__ or error.__context__
    return False


@contextmanager
def convert_disk_full_errors() -> Iterator[None]:
    """Raise DiskFullError in place of any other exception that a full disk caused."""
    try:
        yield
    except Exception as error:
        if isinstance(error, DiskFullError) or not is_disk_full_error(error):
            raise
        directory = get_embedded_directory()
        if directory and is_disk_full(directory):
            raise DiskFullError([describe_free_space(directory)]) from error
        raise DiskFullError(error.details if isinstance(error, Refused) else [str(error)]) from error
