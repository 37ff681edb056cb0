"""A release as flat tables, which most formats start from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import orjson

from annotation.formats.content import Kind
from annotation.formats.released import Scheme
from benchmark.format import Document, HypothesisSet, Pack, Paper, Subject

Type = Literal["text", "texts", "integer"]
Row = dict[str, Any]

_NOT_TEXT: dict[str, Type] = {
    "candidates": "texts",
    "candidate_ids": "texts",
    "papers": "texts",
    "authors": "texts",
    "pages": "texts",
    "gold": "integer",
    "year": "integer",
}
# Beside its text and its papers.
_CONTEXT = ("scope", "type", "benchmark", "capability")


@dataclass(frozen=True)
class Table:
    """Every row has the same columns, `split` among them."""

    name: str
    about: str
    rows: list[Row]

    @property
    def columns(self) -> dict[str, Type]:
        return {name: _NOT_TEXT.get(name, "text") for name in self.rows[0]}

    def by_split(self) -> dict[str, list[Row]]:
        splits = {name: [row for row in self.rows if row["split"] == name] for name in ("dev", "test")}
        return {name: rows for name, rows in splits.items() if rows}


def tables(release: Document) -> list[Table]:
    """Those that have a row."""
    found = [
        Table("hypothesis_sets", "One row for each set.", [_set(each) for each in release.hypothesis_sets]),
        *(
            Table(
                f"gold_{scheme.id}",
                f"{scheme.name}: one row for each item with gold.",
                _gold(release, scheme),
            )
            for scheme in release.schemes
        ),
        Table("papers", "One row for each paper of each pack.", list(_papers(release))),
        Table(
            "labels",
            "Every blind label, before adjudication. A null label is a skip.",
            list(_labels(release)),
        ),
    ]
    return [table for table in found if table.rows]


def items(release: Document, scheme: Scheme) -> Iterator[tuple[Pack | HypothesisSet, Subject]]:
    """Those that have gold, whether shown or hidden."""
    for entry, _, subject in release.subjects():
        if scheme.id in subject.gold or scheme.id in subject.asked:
            yield entry, subject


def in_id_order(each: HypothesisSet) -> HypothesisSet:
    """A file's own order of candidates often has the true one first."""
    return each.model_copy(update={"candidates": sorted(each.candidates, key=lambda one: one.id)})


def wording(subject: Subject) -> dict[str, str]:
    fields = vars(subject)
    text = fields.get("text") or fields.get("title") or fields["question"]
    return {"text": text} | {name: fields[name] for name in _CONTEXT if name in fields}


def jsonl(rows: Iterable[Row]) -> bytes:
    return b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


def _set(each: HypothesisSet) -> Row:
    each = in_id_order(each)
    return {
        "id": each.id,
        "split": each.split,
        "discipline": each.discipline,
        "background": each.background,
        "question": each.question,
        "candidates": [candidate.text for candidate in each.candidates],
        "candidate_ids": [candidate.id for candidate in each.candidates],
        "gold": each.gold_index,
        "doi": each.doi,
        "source": each.gold_source,
        "origin": each.origin,
    }


def _gold(release: Document, scheme: Scheme) -> list[Row]:
    rows = []
    for entry, subject in items(release, scheme):
        gold = subject.gold.get(scheme.id)
        row: Row = {"pack": entry.id, "id": subject.id, "split": entry.split, "discipline": entry.discipline}
        row |= {"question": entry.question, **wording(subject)}
        if scheme.subject in (Kind.CONCLUSION, Kind.CLAIM):
            row["papers"] = vars(subject)["papers"]
        row |= {
            name: gold and getattr(gold, name) for name in ("label", "basis", "decider", "reason", "source")
        }
        rows.append(row | {"origin": subject.origin or entry.origin})
    return rows


def _papers(release: Document) -> Iterator[Row]:
    fields = [name for name in Paper.model_fields if name not in Subject.model_fields]
    for pack in release.packs:
        for paper in pack.papers:
            row: Row = {"pack": pack.id, "id": paper.id, "split": pack.split}
            row |= {name: getattr(paper, name) for name in fields}
            if release.full_texts:
                row["pages"] = release.full_texts.get(pack.id, {}).get(paper.id, [])
            yield row


def _labels(release: Document) -> Iterator[Row]:
    kinds = {labeller.id: labeller.kind for labeller in release.labellers}
    for entry, _, subject in release.subjects():
        for label in subject.labels:
            yield {
                "pack": entry.id,
                "id": subject.id,
                "split": entry.split,
                "scheme": label.scheme,
                "annotator": label.annotator,
                "annotator_kind": kinds[label.annotator],
                "label": label.label,
            }
