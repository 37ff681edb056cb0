"""Labels that a lab already has: wide, long and file-per-annotator tables, and Label Studio exports."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from accounts.collector import without_collector
from accounts.errors import Refused, count
from annotation.formats.files import InputFile, Problems
from annotation.formats.label_studio import ANNOTATOR, ITEM, read_label_studio
from annotation.formats.tables import Table, plain_number, read_tables, resolve_ids
from metrics.agreement.ratings import Ratings
from metrics.agreement.report import MARGIN, report_of
from metrics.agreement.results import Report

MAX_LABELS = 100
MAX_SCALE = 20
MAX_ANNOTATORS = 5000
_SUMS = {"total", "totals", "grand total", "sum", "mean", "average"}
_LOOKS_MISSING = {"#div/0!", "#ref!", "#value!", "na", "n/a", "#n/a", "nan", "null", "-", "–", "—", "?"}

# The item's pack, its id, the annotator, the label, and the table and row that say so.
Given = tuple[str, str, str, str, Table, int]


@dataclass(frozen=True)
class Columns:
    """Where the labels are. Wide tables have `raters`; the others have `item` and `label`."""

    raters: Sequence[str] = ()
    item: Sequence[str] = ()
    annotator: str = ""  # Without it, each file or sheet is one annotator's.
    label: str = ""
    pack: str = ""
    missing: Sequence[str] = ()  # What a cell says when it means no label. An empty one always does.

    def names(self) -> list[str]:
        return [name for name in (*self.raters, *self.item, self.annotator, self.label, self.pack) if name]


@dataclass(frozen=True)
class LabelTable:
    """One label per item and annotator, each name in one spelling."""

    given: list[Given]
    labels: list[str]
    notes: list[str]

    @without_collector()
    def report(self, order: Sequence[str] = (), margin: float = MARGIN) -> Report:
        """`order` lists the labels of an ordered scale, from one end to the other."""
        labels = self.scale(order) if order else self.labels
        rows = (((pack, item), pack or None, who, label) for pack, item, who, label, _, _ in self.given)
        report = report_of(Ratings.from_rows(rows, labels, ordered=bool(order)), margin)
        if not report.n:
            people = count(len({row[2] for row in self.given}), "annotator")
            raise Refused(
                f"No item has labels from two annotators. Found {count(len(self.given), 'label')} "
                f"by {people}. Check the columns that name the item and the annotator."
            )
        return replace(report, cautions=[*self.notes, *report.cautions])

    def scale(self, order: Sequence[str]) -> list[str]:
        """`order`, checked, and spelt as in the table."""
        spelling = {label_key(label): label for label in self.labels}
        scale = [spelling.get(label_key(label), label) for label in order]
        if len(set(map(label_key, scale))) < len(scale) or not 2 <= len(scale) <= MAX_SCALE:
            raise Refused(f"The order should list from 2 to {MAX_SCALE} labels, each once.")
        if unplaced := [label for label in self.labels if label not in scale]:
            raise Refused("The order leaves out these labels. Add them, or count them as missing.", unplaced)
        return scale


def label_key(text: str) -> str:
    """The same for Weak, weak and “weak.”, for 1 and 1.0, and however Unicode spells a letter."""
    text = " ".join(unicodedata.normalize("NFKC", text).split()).casefold()
    return plain_number(text.removesuffix(".") or text)


@without_collector()
def open_tables(
    files: Sequence[InputFile], columns: Columns, expected: Sequence[str] = ()
) -> tuple[list[Table], Columns]:
    """The files' tables, and the columns with whatever a Label Studio export says of itself filled in."""
    tables = []
    for file in files:
        if file.name.lower().endswith((".json", ".jsonl")):
            table, questions = read_label_studio(file)
            tables.append(table)
            if not columns.annotator and (len(files) == 1 or not columns.item):
                columns = replace(columns, annotator=ANNOTATOR)
            only_question = questions[0] if len(questions) == 1 else ""
            columns = replace(columns, item=columns.item or [ITEM], label=columns.label or only_question)
        else:
            tables += read_tables(file, [*columns.names(), *expected])
    return tables, columns


@without_collector()
def read_labels(tables: Sequence[Table], columns: Columns) -> LabelTable:
    _check_layout(tables, columns)
    problems = Problems()
    item_ids = _ItemIds(tables, columns.item, problems)
    given = [
        row for table, owner in _owners(tables) for row in _cells(table, owner, columns, item_ids, problems)
    ]
    problems.refuse_if_any()
    if not given:
        raise Refused("There are no labels in those columns.")

    notes: list[str] = []
    people = _one_spelling((row[2] for row in given), notes)
    labels = _one_spelling((row[3] for row in given), notes)
    packs = _one_spelling((row[0] for row in given), notes)
    distinct = sorted(set(labels.values()), key=_natural)
    if len(distinct) > MAX_LABELS:
        raise Refused(
            f"There are {len(distinct):,} different labels, and the limit is {MAX_LABELS}. Check the columns."
        )
    if len(set(people.values())) > MAX_ANNOTATORS:
        raise Refused(f"There are more than {MAX_ANNOTATORS:,} annotators. Check the column that names them.")
    notes += [
        f"“{label}” counts as a label. If it means that none was given, count it as missing."
        for label in distinct
        if label_key(label) in _LOOKS_MISSING
    ]

    item_key = _item_key(given)
    spellings: dict[str, str] = {}
    kept: dict[tuple[str, str, str], Given] = {}
    for pack, item, who, label, table, index in given:
        item = spellings.setdefault(item_key(item), item)
        row = packs[pack], item, people[who], labels[label], table, index
        first = kept.setdefault(row[:3], row)
        if first[3] != row[3]:
            earlier = f"“{first[3]}” at {first[4].place(first[5])}"
            problems.add(
                table.place(index), "", f"{who} labels item {item} “{label}”, but {earlier}. Keep one."
            )
    problems.refuse_if_any()
    if repeats := len(given) - len(kept):
        notes.append(f"Left out {count(repeats, 'exact repeat')} of a label.")
    return LabelTable(list(kept.values()), distinct, notes)


def _check_layout(tables: Sequence[Table], columns: Columns) -> None:
    books = Counter(table.name.partition(", sheet ")[0] for table in tables if ", sheet " in table.name)
    if (columns.raters or columns.annotator) and max(books.values(), default=0) > 1:
        names = [table.name for table in tables]
        raise Refused(
            "Several sheets have these columns. Save the one that you mean as a file of its own.", names
        )
    if columns.raters and (columns.annotator or columns.label):
        raise Refused("Name either one column per annotator, or the label’s column, but not both.")
    if not columns.raters and not (columns.item and columns.label):
        raise Refused(
            f"Name one column per annotator, or the columns of the item and the label. {tables[0].name} has:",
            tables[0].titles(),
        )


def _owners(tables: Sequence[Table]) -> Iterator[tuple[Table, str]]:
    """Each table with the name of the annotator, should it be one person's."""
    seen: Counter[str] = Counter()
    for table in tables:
        name = re.sub(r"\.(csv|tsv|txt|xlsx|jsonl?)(?=$|, sheet )", "", table.name, flags=re.IGNORECASE)
        seen[label_key(name)] += 1
        yield table, name if seen[label_key(name)] == 1 else f"{name} ({seen[label_key(name)]})"


class _ItemIds:
    """Joins a row's item cells into one id, which is the same in all `tables`."""

    def __init__(self, tables: Sequence[Table], column_names: Sequence[str], problems: Problems) -> None:
        self.problems = problems
        self.column_ids = [
            resolve_ids(cell for table in tables for cell in table.get_displayed_cells(table.column(name)))
            for name in column_names
        ]
        self.first_parts: dict[str, list[str]] = {}

    def join(self, cells: list[str], table: Table, index: int) -> str:
        parts = [
            unicodedata.normalize("NFC", ids[cell]) for ids, cell in zip(self.column_ids, cells, strict=True)
        ]
        item = " / ".join(parts)
        if len(parts) > 1 and (first := self.first_parts.setdefault(item, parts)) != parts:
            message = f"the items {parts} and {first} would both have the id “{item}”. Rename one."
            self.problems.add(table.place(index), "", message)
        return item


def _cells(
    table: Table, owner: str, columns: Columns, item_ids: _ItemIds, problems: Problems
) -> Iterator[Given]:
    item_columns = [table.column(name) for name in columns.item]
    label_columns = [table.column(name) for name in columns.raters or [columns.label]]
    who_column, pack_column = (
        table.column(name) if name else None for name in (columns.annotator, columns.pack)
    )
    naming = [column for column in (*item_columns, who_column, pack_column) if column is not None]
    if len(set(label_columns).difference(naming)) < len(label_columns):
        raise Refused("A column of labels is named twice. Each can serve only one purpose.")
    absent = {"", *map(label_key, columns.missing)}
    is_absent = cache(lambda cell: label_key(cell) in absent)
    raters = [(column, table.header[column] if columns.raters else owner) for column in label_columns]
    displayed = {column: table.get_displayed_cells(column) for column in naming}
    for index, cells in enumerate(table.rows):
        labels = [(who, cells[column]) for column, who in raters if not is_absent(cells[column])]
        if not labels:
            continue
        if (
            index == len(table.rows) - 1
            and label_key(cells[0]).rstrip(":") in _SUMS
            and 0 not in label_columns
        ):
            raise Refused(
                f"{table.place(index)}: “{cells[0]}” looks like a summary, not an item. Delete the row."
            )
        for column in naming:
            if not cells[column]:
                problems.add(table.place(index), table.header[column], "is empty, in a row that has a label")
        item = item_ids.join([displayed[column][index] for column in item_columns], table, index)
        item = item or f"{owner}, row {table.numbers[index]}"
        pack = "" if pack_column is None else displayed[pack_column][index]
        for who, label in labels:
            yield pack, item, who if who_column is None else displayed[who_column][index], label, table, index


def _one_spelling(names: Iterable[str], notes: list[str]) -> dict[str, str]:
    """Maps each name to the commonest of those that share its `label_key`."""
    commonest: dict[str, str] = {}
    spelling = {}
    for name, _ in sorted(Counter(names).items(), key=lambda entry: (-entry[1], entry[0])):
        spelling[name] = commonest.setdefault(label_key(name), plain_number(name))
    merged = [f"“{name}” as “{chosen}”" for name, chosen in spelling.items() if chosen != plain_number(name)]
    if merged:
        notes.append(f"Read {', '.join(merged[:5])}{', and so on' if len(merged) > 5 else ''}.")
    return spelling


def _item_key(given: list[Given]) -> Callable[[str], str]:
    """Letter case tells items apart only if someone labelled two that differ in nothing else."""
    ids = {row[1] for row in given}
    if len(ids) == len({item.casefold() for item in ids}):
        return str
    slots = {row[:3] for row in given}
    return str.casefold if len(slots) == len({(p, item.casefold(), who) for p, item, who in slots}) else str


def _natural(label: str) -> tuple[float, str]:
    number = re.match(r"[+-]?\d{1,15}(\.\d+)?", label)
    return float(number[0]) if number else float("inf"), label.casefold()
