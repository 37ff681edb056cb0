"""Writes commands' output files."""

from pathlib import Path


def write_atomically(path: Path, data: bytes) -> None:
    """Write `data` so that a killed process leaves `path` complete or unchanged."""
    if path.exists() and not path.is_file():
        path.write_bytes(data)  # A pipe or a device cannot be replaced.
        return
    path = path.resolve()
    # A fixed name, so that the next attempt overwrites what a killed one left.
    temporary_path = path.with_name(f".{path.name}.partial")
    try:
        with temporary_path.open("wb") as file:
            if path.exists():
                temporary_path.chmod(path.stat().st_mode)
            file.write(data)
        temporary_path.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary_path.unlink(missing_ok=True)
