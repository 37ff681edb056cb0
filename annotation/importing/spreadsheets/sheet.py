"""A table's rows by field, whichever of a field's names its column has."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from django.db.models import QuerySet

from annotation.formats.files import Problems
from annotation.formats.tables import Table, plain_number, resolve_ids
from annotation.models import Pack, Scheme, Subject

HEADING_COLUMNS = {
    "question": ["question", "research question"],
    "discipline": ["discipline", "domain", "field"],
    "origin": ["origin"],
}


@dataclass(frozen=True)
class Row:
    """`filled` and `gold` hold only the cells that are not empty."""

    place: str
    cells: list[str]
    filled: dict[str, str]
    gold: dict[str, str]

    def __getitem__(self, field: str) -> str:
        return self.filled.get(field, "")

    def only(self, *fields: str) -> dict[str, str]:
        return {field: self.filled[field] for field in fields if field in self.filled}


class Sheet:
    """A column named after a scheme holds gold. `id_owners` has the stored records for each id field."""

    def __init__(
        self,
        table: Table,
        columns: Mapping[str, Sequence[str]],
        schemes: Iterable[Scheme],
        id_owners: Mapping[str, QuerySet[Pack] | QuerySet[Subject]],
    ) -> None:
        self.id_owners = id_owners
        self.table = table
        self.columns = {
            field: at for field, names in columns.items() if (at := table.find(*names)) is not None
        }
        self.gold = {each.key: at for each in schemes if (at := table.find(each.key, each.name)) is not None}
        self.used = {*self.columns.values(), *self.gold.values()}

    def rows(self) -> Iterator[Row]:
        ids = {field: self._read_ids(field) for field in self.id_owners if field in self.columns}
        if "papers" in self.columns:
            ids["papers"] = list(map(_normalize_cell, self.table.get_displayed_cells(self.columns["papers"])))
        for index, written in enumerate(self.table.rows):
            cells = list(map(_normalize_cell, written))
            filled = {field: cells[at] for field, at in self.columns.items() if cells[at]}
            filled |= {field: column[index] for field, column in ids.items() if field in filled}
            if "page" in filled:
                filled["page"] = plain_number(filled["page"])
            gold = {key: plain_number(cells[at]) for key, at in self.gold.items() if cells[at]}
            yield Row(self.table.place(index), cells, filled, gold)

    def _read_ids(self, field: str) -> list[str]:
        cells = list(map(_normalize_cell, self.table.get_displayed_cells(self.columns[field])))
        ambiguous = {cell for cell in cells if plain_number(cell) != cell}
        stored = self.id_owners[field].filter(key__in=ambiguous | set(map(plain_number, ambiguous)))
        ids = resolve_ids(cells, set(stored.values_list("key", flat=True)))
        return [ids[cell] for cell in cells]

    def unread(self) -> list[str]:
        return [title for at, title in enumerate(self.table.header) if title and at not in self.used]


def _normalize_cell(cell: str) -> str:
    """The same sheet saved on another system must not look like an edit."""
    return unicodedata.normalize("NFC", cell).replace("\r\n", "\n")


def shared_cells(rows: Sequence[Row], fields: Iterable[str], problems: Problems) -> dict[str, str]:
    """What several rows say of one thing: each may repeat it or leave it out, but none may contradict it."""
    found: dict[str, Row] = {}
    for field in fields:
        for row in rows:
            if row[field] and found.setdefault(field, row)[field] != row[field]:
                problems.add(row.place, field, f"differs from {found[field].place}")
    return {field: row[field] for field, row in found.items()}
