"""CSV, TSV and xlsx files as people save them, read as a header and rows of text."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count, islice

from accounts.errors import Refused
from accounts.limits import MAX_FILE_BYTES
from annotation.formats.files import InputFile
from annotation.formats.workbooks import is_workbook, sheets

SEPARATORS = "\t,;|"
HEAD_ROWS = 50  # The header is looked for this far down.

Line = tuple[int, list[str]]

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_WHOLE_NUMBER = re.compile(r"([+-]?\d+)(?:\.0+|,00?|(?:\.0+)?[eE]\+0+)")
_FRACTION = re.compile(r"\d+\.0*[1-9]\d*")

csv.field_size_limit(MAX_FILE_BYTES)


@dataclass(frozen=True)
class Table:
    """Cells are stripped. Every row is as long as the header, and none is empty."""

    name: str
    header: list[str]
    rows: list[list[str]]
    numbers: list[int]  # Each row's number, as a spreadsheet shows it.
    padded_cells: Mapping[tuple[int, int], str] = field(default_factory=dict)  # As in `Worksheet`.

    def get_displayed_cells(self, column: int) -> list[str]:
        """Return a column of ids. A workbook's numbers keep the zeros that it displays, as in `1.10`."""
        return [
            self.padded_cells.get((number, column), cells[column])
            for number, cells in zip(self.numbers, self.rows, strict=True)
        ]

    def find(self, *names: str) -> int | None:
        """The column with the first of these names, whatever its letter case and spacing."""
        for name in names:
            found = [index for index, title in enumerate(self.header) if title == name] or [
                index for index, title in enumerate(self.header) if title and fold(title) == fold(name)
            ]
            if len(found) > 1:
                raise Refused(f"{self.name} has {len(found)} columns named “{name}”. Rename all but one.")
            if found:
                return found[0]
        return None

    def column(self, *names: str) -> int:
        index = self.find(*names)
        if index is None:
            raise Refused(f"{self.name} has no column “{names[0]}”. Its columns are:", self.titles())
        return index

    def titles(self) -> list[str]:
        """The columns' names, cut to fit in a message."""
        return [title[:200] for title in self.header[:100] if title]

    def place(self, index: int) -> str:
        return f"{self.name}, row {self.numbers[index]}"


def fold(name: str) -> str:
    """What is left of a column's name without letter case, spacing, _ and -."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name)).casefold()


def plain_number(cell: str) -> str:
    """'1' for '1.0' and '1,00', which is what spreadsheets and data frames make of it."""
    match = _WHOLE_NUMBER.fullmatch(cell)
    return match[1] if match else cell


def resolve_ids(cells: Iterable[str], stored_ids: Container[str] = ()) -> dict[str, str]:
    """Map each of a column's `cells` to its id. `1` and `1.0` are one id, as a data frame writes either.

    That id is spelled as in `stored_ids` or else as `1`, but beside ids such as `1.1` it stays as written.
    """
    distinct = list(dict.fromkeys(cells))
    has_fractions = any(map(_FRACTION.fullmatch, distinct))
    spellings: dict[str, str] = {}
    ids = {}
    for cell in distinct:
        whole = plain_number(cell)
        spelling = spellings.setdefault(whole, cell if has_fractions and whole not in stored_ids else whole)
        ids[cell] = cell if cell in stored_ids else spelling
    return ids


def read_table(file: InputFile, expected: Collection[str] = ()) -> Table:
    """The file's one table. `expected` names columns that it may have, which helps to find the header."""
    tables = read_tables(file, expected)
    if len(tables) > 1:
        names = [table.name for table in tables]
        raise Refused(f"{file.name} has several sheets that could be meant. Save one of them alone.", names)
    return tables[0]


def read_tables(file: InputFile, expected: Collection[str] = ()) -> list[Table]:
    """A text file's table, or those sheets of a workbook that have the most of the expected columns."""
    wanted = {fold(name) for name in expected}
    padded_cells = {}
    if is_workbook(file):
        worksheets = sheets(file)
        grids = {name: list(_filled(enumerate(sheet.rows, 1))) for name, sheet in worksheets.items()}
        padded_cells = {name: sheet.padded_cells for name, sheet in worksheets.items()}
    else:
        grids = {"": _text_lines(file, wanted)}
    grids = {name: lines for name, lines in grids.items() if lines}
    if not grids:
        raise Refused(f"{file.name} is empty.")
    tables = [
        _table(
            f"{file.name}, sheet {name}" if len(grids) > 1 else file.name,
            lines,
            wanted,
            padded_cells.get(name, {}),
        )
        for name, lines in grids.items()
    ]
    most = max(_matches(table.header, wanted) for table in tables)
    return [table for table in tables if _matches(table.header, wanted) == most]


def _filled(lines: Iterable[Line]) -> Iterator[Line]:
    for number, cells in lines:
        stripped = list(map(str.strip, cells))
        if any(stripped):
            yield number, stripped


def _matches(cells: list[str], wanted: set[str]) -> int:
    return len(wanted.intersection(map(fold, cells))) if wanted else 0


def _text_lines(file: InputFile, wanted: set[str]) -> list[Line]:
    text = file.text()
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise Refused(f"{file.name}, line {line}: this holds a NUL character. Save it as UTF-8 CSV or xlsx.")
    if declared := _SEPARATOR_LINE.match(text):
        separator, text = declared[1], text[declared.end() :]
    else:
        separator = max(SEPARATORS, key=lambda candidate: _fit(text[:1_000_000], candidate, wanted))

    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    numbers = count(1)
    try:
        return list(_filled(zip(numbers, reader, strict=False)))
    except csv.Error:
        if separator != "\t":
            raise Refused(
                f"{file.name}, row {next(numbers) - 1}: a quotation mark is out of place or never closed. "
                'Inside a quoted cell, write it twice ("").'
            ) from None
    # Google Sheets and most scripts write TSV with no quoting at all.
    rows = csv.reader(io.StringIO(text, newline=""), delimiter="\t", quoting=csv.QUOTE_NONE)
    return list(_filled(enumerate(rows, 1)))


def _fit(text: str, separator: str, wanted: set[str]) -> tuple[int, int]:
    """The right separator shows the expected columns, and splits the most rows into one number of cells."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    head = [cells for _, cells in islice(_filled(enumerate(reader)), HEAD_ROWS)]
    widths = Counter(len(cells) for cells in head if len(cells) > 1)
    return max((_matches(cells, wanted) for cells in head), default=0), max(widths.values(), default=0)


def _header_index(lines: list[Line], wanted: set[str]) -> int:
    """The first row with the most expected names that is as full as the table, which a title is not."""
    head = [cells for _, cells in lines[:HEAD_ROWS]]
    # A data frame leaves its first column unnamed.
    filled = [1 + sum(map(bool, cells[1:])) for cells in head]
    usual = sorted(filled)[len(filled) * 3 // 4]
    return max(range(len(head)), key=lambda index: (_matches(head[index], wanted), filled[index] >= usual))


def _table(
    name: str, lines: list[Line], wanted: set[str], padded_cells: Mapping[tuple[int, int], str]
) -> Table:
    start = _header_index(lines, wanted)
    header = lines[start][1]
    width = len(header)
    if width * len(lines) > MAX_FILE_BYTES:
        raise Refused(f"{name} has too many cells: {len(lines):,} rows by {width:,} columns. Split it.")
    rows, numbers = [], []
    for number, cells in islice(lines, start + 1, None):
        if len(cells) != width:
            if any(cells[width:]):
                raise Refused(
                    f"{name}, row {number}: this has {len(cells)} cells but the header has {width}. "
                    "Put quotation marks around any cell that holds the separator."
                )
            cells = cells[:width] + [""] * (width - len(cells))
        if cells != header:  # Files that were joined end to end repeat it.
            rows.append(cells)
            numbers.append(number)
    return Table(name, header, rows, numbers, padded_cells)
