"""The sheets of an xlsx workbook, as text."""

import io
import re
import subprocess
import sys
import zipfile
import zlib
from dataclasses import dataclass

import orjson

from accounts.errors import Refused, TooLarge
from accounts.limits import MAX_FILE_BYTES
from annotation.formats.files import InputFile
from annotation.formats.number_formats import get_column_number
from annotation.formats.workbook_cells import DAMAGED

MAX_CELLS = 20_000_000

# -P keeps the working directory off the import path.
_READER = [sys.executable, "-P", "-m", "annotation.formats.workbook_cells"]
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>/]*>""")


@dataclass(frozen=True)
class Worksheet:
    rows: list[list[str]]
    padded_cells: dict[tuple[int, int], str]  # By row number and column index, a number as it is displayed.


def is_workbook(file: InputFile) -> bool:
    return file.data.startswith((_ZIP, _OLD_OFFICE))


def sheets(file: InputFile) -> dict[str, Worksheet]:
    """Each visible sheet's rows, from its first on. They are read in a process with capped memory."""
    damaged = f"{file.name} is not an xlsx workbook, or is damaged or locked. Save it again as xlsx or CSV."
    try:
        _check_size(file)
    except zipfile.BadZipFile, zlib.error, KeyError, RuntimeError, EOFError:
        raise Refused(damaged) from None
    reader = subprocess.run(_READER, input=file.data, capture_output=True)
    if reader.returncode == DAMAGED:
        raise Refused(damaged)
    if reader.returncode:
        raise TooLarge(f"{file.name} is damaged, or unpacks to more than can be read. Save it as CSV.")
    grids, padded_cells = orjson.loads(reader.stdout)
    return {
        name: Worksheet(rows, {(number, column): text for number, column, text in padded_cells.get(name, [])})
        for name, rows in grids.items()
    }


def _check_size(file: InputFile) -> None:
    """A sheet is loaded as a full grid, so a small file with one far cell could take all the memory."""
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        archive.getinfo("xl/workbook.xml")
        if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
            raise TooLarge(f"{file.name} unpacks to more than {MAX_FILE_BYTES // 2**20} MB. Save it as CSV.")
        cells = 0
        for member in archive.infolist():
            columns, last_row = set(), 0
            for match in _FILLED_CELL.finditer(archive.read(member)):
                columns.add(match[1])
                last_row = max(last_row, int(match[2]))
            cells += last_row * max(map(get_column_number, columns), default=0)
    if cells > MAX_CELLS:
        raise TooLarge(
            f"{file.name} spans more than {MAX_CELLS:,} cells. Delete any stray cell far from the table, "
            "or save it as CSV."
        )
