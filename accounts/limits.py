"""Limits on input that more than one module enforces."""

import sys

MAX_FILE_BYTES = 256 * 2**20
MAX_REQUEST_BYTES = 2 * MAX_FILE_BYTES
MAX_READER_MEMORY = 2 * 2**30


def cap_memory() -> None:
    """For a process that reads one PDF or workbook. A small one can unfold to any size."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_READER_MEMORY, MAX_READER_MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
