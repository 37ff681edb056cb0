"""CSV and xlsx. No cell becomes a formula."""

import io
from collections.abc import Iterator, Sequence

import xlsxwriter

from accounts.errors import TooLarge
from accounts.exports import Cell, Export
from benchmark.exports import Files
from benchmark.exports.card import card
from benchmark.exports.record import Record, definitions, stem
from benchmark.exports.tables import Row, Table, tables
from benchmark.format import Document

MAX_CELL = 32_767
MAX_ROWS = 2**20 - 1  # Below the header.
MAX_SHEET_NAME = 31
_CANDIDATES = "One row for each candidate. is_gold is 1 for the true one."


def write_csv(release: Document) -> Files:
    found = list(_flat(release))
    # Without the byte order mark, Excel garbles every letter beyond ASCII.
    files = {
        f"{table.name}.csv": Export(list(table.columns), _cells(table)).csv().encode("utf-8-sig")
        for table in found
    }
    usage = "A cell that would start a formula has an apostrophe before it. The xlsx export has none."
    return files | {"README.md": card(release, usage, found).encode()}


def write_xlsx(release: Document) -> Files:
    found, out = list(_flat(release)), io.BytesIO()
    for table in found:
        if len(table.rows) > MAX_ROWS:
            raise TooLarge(
                f"The table {table.name} has {len(table.rows):,} rows, and a sheet holds {MAX_ROWS:,}. "
                "Export CSV instead."
            )
    with xlsxwriter.Workbook(out, {"constant_memory": True}) as book:
        book.set_properties(
            {"title": release.name[:255], "created": release.published_at.replace(tzinfo=None)}
        )
        _sheet(book, "about", ["topic", "statement"], list(_about(release)), width=60)
        for number, table in enumerate(found, 1):
            name = table.name if len(table.name) <= MAX_SHEET_NAME else f"{table.name[:26]}~{number}"
            _sheet(book, name, list(table.columns), _cells(table), width=24)
    return {f"{stem(release)}.xlsx": out.getvalue()}


def _sheet(
    book: xlsxwriter.Workbook, name: str, header: list[str], rows: Sequence[Sequence[Cell]], width: int
) -> None:
    sheet = book.add_worksheet(name)
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, len(header) - 1, width)
    sheet.write_row(0, 0, header, book.add_format({"bold": True}))
    for number, row in enumerate(rows, 1):
        for column, cell in enumerate(row):
            write = sheet.write_string if isinstance(cell, str) else sheet.write_number
            # XlsxWriter cuts what does not fit, and says so only by what it returns.
            if cell not in (None, "") and write(number, column, cell):
                raise TooLarge(
                    f"{header[column]} in row {number + 1:,} of {name} does not fit: a workbook holds "
                    f"{MAX_CELL:,} characters in a cell. Export CSV instead."
                )


def _about(release: Document) -> Iterator[list[Cell]]:
    sections = {
        "Description": [release.description],
        **Record.of(release).sections(),
        "Citation": [release.citation],
    }
    for scheme in release.schemes:
        sections[f"Guideline: {scheme.name}"] = [
            scheme.question,
            *definitions(scheme),
            scheme.rule,
            scheme.guideline,
        ]
    return ([title, line] for title, lines in sections.items() for line in lines if line)


def _flat(release: Document) -> Iterator[Table]:
    """Candidates and pages are too long to share a cell, so each gets a row."""
    for table in tables(release):
        yield Table(table.name, table.about, [_short(row) for row in table.rows])
        if "candidates" in table.columns:
            yield Table("candidates", _CANDIDATES, [each for row in table.rows for each in _candidates(row)])
        if "pages" in table.columns:
            yield Table(
                "pages",
                "One row for each page of a paper.",
                [each for row in table.rows for each in _pages(row)],
            )


def _short(row: Row) -> Row:
    return {
        name: cell
        for name, cell in row.items()
        if name not in ("candidates", "candidate_ids", "gold", "pages")
    }


def _candidates(row: Row) -> Iterator[Row]:
    for index, (key, text) in enumerate(zip(row["candidate_ids"], row["candidates"], strict=True)):
        is_gold = None if row["gold"] is None else int(index == row["gold"])
        yield {"set": row["id"], "id": key, "split": row["split"], "text": text, "is_gold": is_gold}


def _pages(row: Row) -> Iterator[Row]:
    for number, text in enumerate(row["pages"], 1):
        yield {"pack": row["pack"], "paper": row["id"], "split": row["split"], "page": number, "text": text}


def _cells(table: Table) -> list[list[Cell]]:
    return [
        ["; ".join(cell) if isinstance(cell, list) else cell for cell in row.values()] for row in table.rows
    ]
