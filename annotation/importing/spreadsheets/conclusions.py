"""Conclusions, a row each, for new packs or for those that the project has."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from accounts.errors import Conflict
from accounts.models import Project
from annotation.formats.content import Kind
from annotation.formats.files import Problems
from annotation.formats.records import ConclusionRecord, Entry, PackRecord, PaperRecord, omit_empty
from annotation.formats.tables import plain_number
from annotation.importing.spreadsheets.sheet import HEADING_COLUMNS, Row, Sheet, shared_cells
from annotation.library.identity import bare_doi, digest, title_key
from annotation.models import Pack, Reference, Subject

COLUMNS = HEADING_COLUMNS | {
    "pack": ["pack", "pack id"],
    "title": ["pack title", "title"],
    "id": ["conclusion id", "id"],
    "text": ["conclusion", "conclusion text", "text"],
    "papers": ["papers", "supporting papers", "paper"],
    "scope": ["scope", "scope note"],
    "missing": ["missing", "missing evidence"],
    "quote": ["quote", "quotation"],
    "page": ["page"],
}

Contents = dict[str, dict[str, Any]]


def read(project: Project, sheet: Sheet, problems: Problems) -> Iterator[Entry]:
    if "pack" not in sheet.columns:
        sheet.table.column(*COLUMNS["question"], "pack")
    groups = _by_pack(project, sheet)
    packs = {pack.key: pack for pack in project.packs.filter(is_set=False, key__in=_storable(groups))}
    held: dict[tuple[str, str], Contents] = defaultdict(dict)
    subjects = Subject.objects.filter(pack__in=list(packs.values()), removed=False)
    for pack_key, kind, key, content in subjects.values_list("pack__key", "kind", "key", "content"):
        held[pack_key, kind][key] = content
    library = Library(project)
    for key, rows in groups.items():
        papers = Papers(held[key, Kind.PAPER], library, problems)
        conclusions = _conclusions(rows, held[key, Kind.CONCLUSION], papers, problems)
        heading = _heading(rows, packs.get(key), problems)
        fields = {"id": key, **heading, "papers": list(papers.added.values()), "conclusions": conclusions}
        if record := problems.validate(PackRecord, fields, rows[0].place):
            yield Entry(rows[0].place, record)


def _storable(keys: dict[str, list[Row]]) -> list[str]:
    return [key for key in keys if "\0" not in key]


def _by_pack(project: Project, sheet: Sheet) -> dict[str, list[Row]]:
    """A row that names no pack continues the one above, as under a merged cell."""
    rows = list(sheet.rows())
    questions = {row["question"] for row in rows if not row["pack"] and "\0" not in row["question"]}
    keys = dict(project.packs.filter(is_set=False, question__in=questions).values_list("question", "key"))
    groups: dict[str, list[Row]] = {}
    key = ""
    for row in rows:
        question = row["question"]
        key = row["pack"] or (keys.get(question, f"pack-{digest(question)[:10]}") if question else key)
        if question:
            keys[question] = key
        groups.setdefault(key, []).append(row)
    return groups


def _heading(rows: list[Row], pack: Pack | None, problems: Problems) -> dict[str, Any]:
    heading = ({"question": pack.question} if pack else {}) | shared_cells(
        rows, ("question", "title", "discipline"), problems
    )
    origins = {row["origin"] for row in rows}
    return heading | {"origin": origins.pop() if len(origins) == 1 else ""}


def _conclusions(
    rows: list[Row], held: Contents, papers: Papers, problems: Problems
) -> list[ConclusionRecord]:
    """An empty cell is an omitted field, so a stored conclusion keeps its value. A quote adds a passage."""
    ids = {content["text"]: key for key, content in held.items()}
    found: dict[str, ConclusionRecord] = {}
    for row in rows:
        key = row["id"] or ids.get(row["text"]) or f"conclusion-{digest(row['text'])[:10]}"
        stored = held.get(key, {})
        fields: dict[str, Any] = {"text": stored["text"]} if stored else {}
        fields |= row.only("text", "scope", "missing", "origin") | {"id": key, "gold": row.gold}
        if row["papers"]:
            fields["papers"] = papers.named_in(row)
        cited = fields.get("papers") or stored.get("papers")
        evidence = stored.get("evidence", [])
        if row["quote"] and not cited:
            problems.add(row.place, "quote", "needs its paper, as the first under “papers”")
        elif cited and row["quote"] and all(each["quote"] != row["quote"] for each in evidence):
            fields["evidence"] = [*evidence, {"paper": cited[0], **row.only("quote", "page")}]
        record = problems.validate(ConclusionRecord, fields, row.place)
        if record and found.setdefault(key, record) != record:
            problems.add(row.place, "id", "an earlier row gives this conclusion with other content")
    return list(found.values())


def _names(title: str, doi: str) -> list[str]:
    return list(filter(None, [bare_doi(doi).lower(), title_key(title)]))


class Library:
    """The project's candidate papers by DOI, PMID and title, loaded only if a row needs them."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.loaded: dict[int, Reference] = {}

    @cached_property
    def ids(self) -> dict[str, list[int]]:
        ids = defaultdict(list)
        for pk, title, doi, pmid in self.project.references.values_list("pk", "title", "doi", "pmid"):
            for name in [*_names(title, doi), *([f"pmid{pmid}"] if pmid else [])]:
                ids[name].append(pk)
        return ids

    def get(self, pk: int) -> Reference:
        if pk not in self.loaded:
            try:
                self.loaded[pk] = self.project.references.get(pk=pk)
            except Reference.DoesNotExist:
                raise Conflict(
                    "A paper was removed from the library while the file was read. Try again."
                ) from None
        return self.loaded[pk]


class Papers:
    """Resolves what a cell calls a paper: one of the pack's, one from the library, or a new title."""

    def __init__(self, held: Contents, library: Library, problems: Problems) -> None:
        self.held, self.library, self.problems = held, library, problems
        self.added: dict[str, PaperRecord] = {}
        self.keys: dict[str, set[str]] = defaultdict(set)
        for key, paper in held.items():
            for name in _names(paper["title"], paper["doi"]):
                self.keys[name].add(key)

    def named_in(self, row: Row) -> list[str]:
        cell = row["papers"]
        # A semicolon may be part of one title, and commas may separate short ids.
        if title_key(cell) in self.keys or title_key(cell) in self.library.ids:
            names = [cell]
        elif all(part.strip() in self.held or re.fullmatch(r" *10\.\S+", part) for part in cell.split(",")):
            names = re.split(r"[,;]", cell)
        else:
            names = re.split(r"[;；|\n]", cell)
        keys = (self._resolve(name.strip(), row.place) for name in names if name.strip())
        return list(dict.fromkeys(filter(None, keys)))

    def _resolve(self, text: str, place: str) -> str:
        if text in self.held:
            return text
        text = plain_number(text)
        if text in self.held:
            return text
        name = bare_doi(text).lower() or title_key(text)
        in_pack, in_library = self.keys.get(name, set()), self.library.ids.get(name, [])
        if len(in_pack or in_library) > 1:
            self.problems.add(place, "papers", f"several papers answer to {text[:200]!r}. Use an id or a DOI")
        elif in_pack:
            return next(iter(in_pack))
        elif in_library:
            return self._add(self.library.get(in_library[0]).paper().model_dump(), place)
        elif (
            not bare_doi(text)
            and (len(text.split()) > 1 or not text.isascii())
            and not name.startswith("pmid")
        ):
            return self._add({"title": text, "doi": ""}, place)
        else:
            fault = f"{text[:200]!r} is not in the pack or the library. Add it there, or give its full title"
            self.problems.add(place, "papers", fault)
        return ""

    def _add(self, paper: dict[str, Any], place: str) -> str:
        names = _names(paper["title"], paper["doi"])
        if known := self.keys.get(names[0]):
            return min(known)
        key = f"paper-{digest(names[0])[:10]}"
        if record := self.problems.validate(PaperRecord, omit_empty(paper) | {"id": key}, place):
            self.added[key] = record
            for name in names:
                self.keys[name].add(key)
        return key
