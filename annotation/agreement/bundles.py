"""Turns a table of labels into an import, onto items that exist or that it creates."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.utils.text import slugify

from accounts.collector import without_collector
from accounts.errors import Refused
from accounts.models import Project
from annotation.actions.schemes import as_record
from annotation.formats.content import SECTIONS, Kind, SchemeRecord
from annotation.formats.files import Problems, validated
from annotation.formats.label_tables import Columns, Given, LabelTable, label_key
from annotation.formats.records import Bundle, Entry, PackRecord, SetRecord
from annotation.formats.tables import Table
from annotation.models import Pack, Subject

Fields = dict[str, Any]


@dataclass(frozen=True)
class Destination:
    """Where a table's labels go."""

    scheme: str = ""  # The id of one of the project's schemes,
    new_scheme: str = ""  # or the name of one to make from the table's labels.
    order: Sequence[str] = ()  # The labels of a new scheme that is a scale.
    means: Mapping[str, str] = field(default_factory=dict)  # The scheme's label for one in the table.
    create_items: bool = False  # Those that the project lacks.
    text: str = ""  # The column with each item's wording.


@without_collector()
def label_bundle(project: Project, labels: LabelTable, columns: Columns, destination: Destination) -> Bundle:
    if not columns.item:
        raise Refused("To import labels, name the column that identifies each item.")
    scheme = _scheme(project, labels, destination)
    means = {label_key(label): value for label, value in destination.means.items()}
    values = {label: means.get(label_key(label), label) for label in labels.labels}
    by_item: dict[tuple[str, str], list[Given]] = defaultdict(list)
    for given in labels.given:
        by_item[given[:2]].append(given)

    problems = Problems()
    finder = _Finder(project, scheme.subject, {key for _, key in by_item}, destination, problems)
    entries: dict[str, tuple[str, Fields, list[Fields]]] = {}
    for rows in by_item.values():
        if found := finder.find(rows):
            heading, subject = found
            answers = [{"scheme": scheme.id, "annotator": row[2], "label": values[row[3]]} for row in rows]
            entry = entries.setdefault(heading["id"], (_place(rows), heading, []))
            entry[2].append(subject | {"labels": answers})

    tables = {row[4].name: None for row in labels.given}
    bundle = Bundle("; ".join(tables), "Table of labels", [scheme] if destination.new_scheme else [])
    for place, heading, subjects in entries.values():
        if scheme.subject == Kind.HYPOTHESIS_SET:
            record: SetRecord | PackRecord | None = problems.validate(SetRecord, subjects[0] | heading, place)
        else:
            record = problems.validate(PackRecord, heading | {SECTIONS[scheme.subject]: subjects}, place)
        if record:
            bundle.entries.append(Entry(place, record))
    problems.refuse_if_any()
    return bundle


def _scheme(project: Project, labels: LabelTable, destination: Destination) -> SchemeRecord:
    if bool(destination.scheme) == bool(destination.new_scheme):
        raise Refused("Either choose one of the project’s schemes, or name a new one.")
    if destination.scheme:
        scheme = project.schemes.filter(key=destination.scheme, active=True).first()
        if not scheme:
            raise Refused(
                f"The project has no scheme with the id “{destination.scheme}” that is switched on."
            )
        return as_record(scheme)
    names = labels.scale(destination.order) if destination.order else labels.labels
    ids = [_slug(name) for name in names]
    if "" in ids or len(set(ids)) < len(ids):
        ids = [f"label_{number}" for number in range(1, len(ids) + 1)]
    name = destination.new_scheme
    record = {
        "id": _slug(name) or "imported",
        "name": name,
        "question": name,
        "subject": Kind.CONCLUSION,
        "ordered": bool(destination.order),
        "labels": [{"id": key, "name": label} for key, label in zip(ids, names, strict=True)],
    }
    return validated(SchemeRecord, record, "The new scheme")


def _slug(name: str) -> str:
    return slugify(name).replace("-", "_")[:50]


def _place(rows: list[Given]) -> str:
    return rows[0][4].place(rows[0][5])


class _Finder:
    """Finds an item of a table among a project's subjects: by its id, and by its pack if that is given."""

    def __init__(
        self, project: Project, kind: Kind, keys: set[str], destination: Destination, problems: Problems
    ) -> None:
        self.kind, self.destination, self.problems = kind, destination, problems
        packs = project.packs.filter(is_set=kind == Kind.HYPOTHESIS_SET)
        self.packs: dict[str, Pack] = {pack.key: pack for pack in packs}
        self.spelling = {label_key(key): key for key in self.packs}
        self.content: dict[str, dict[str, Fields]] = defaultdict(dict)
        subjects = Subject.objects.filter(pack__project=project, kind=kind, removed=False, key__in=keys)
        for key, pack, content in subjects.values_list("key", "pack__key", "content"):
            self.content[key][pack] = content
        self.text_columns: dict[int, int] = {}

    def find(self, rows: list[Given]) -> tuple[Fields, Fields] | None:
        """The fields of its pack and its own, as an import file would hold them."""
        pack, key = rows[0][:2]
        homes = self.content.get(key, {})
        if not pack and len(homes) > 1:
            self._fault(rows, f"{len(homes)} packs have a {self.kind} “{key}”. Name the pack’s column.")
            return None
        # With no pack, a new item is a pack of its own, as it is in the table's report.
        pack = pack or next(iter(homes), key)
        pack = pack if pack in self.packs else self.spelling.get(label_key(pack), pack)
        if pack not in homes and (self.kind == Kind.HYPOTHESIS_SET or not self.destination.create_items):
            fix = "Import the sets first" if self.kind == Kind.HYPOTHESIS_SET else "Choose to create it"
            self._fault(rows, f"the project has no {self.kind} “{key}”. {fix}, or correct the id.")
            return None

        wording = "title" if self.kind == Kind.PAPER else "text"
        content = homes.get(pack, {wording: key})
        # A stored item with other wording is then a conflict, so that a reused id cannot mislabel it.
        if self.kind != Kind.HYPOTHESIS_SET and (text := self._text(rows)):
            content = content | {wording: text}
        heading = self.packs[pack].heading() if pack in self.packs else {"question": pack}
        return heading | {"id": pack}, content | {"id": key}

    def _text(self, rows: list[Given]) -> str:
        if not self.destination.text:
            return ""
        texts = {table.rows[index][self._text_column(table)] for *_, table, index in rows} - {""}
        if len(texts) > 1:
            self._fault(rows, f"the item “{rows[0][1]}” has {len(texts)} different wordings.")
        return min(texts, default="")

    def _text_column(self, table: Table) -> int:
        if id(table) not in self.text_columns:
            self.text_columns[id(table)] = table.column(self.destination.text)
        return self.text_columns[id(table)]

    def _fault(self, rows: list[Given], fault: str) -> None:
        self.problems.add(_place(rows), "", fault)
