"""Goldpack's import format: content with ids, and any labels and gold that arrive with it."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from annotation.formats import content
from annotation.formats.content import (
    CONTENT,
    SECTIONS,
    Key,
    Kind,
    Note,
    SchemeRecord,
    SchemeText,
    Strict,
    Text,
)


def label_token(text: str) -> str:
    """What 'Very low', 'very-low' and 'VERY_LOW' have in common."""
    return re.sub(r"[\s_/-]+", "_", text.strip().casefold())


def omit_empty(fields: dict[str, Any]) -> dict[str, Any]:
    """For a layout that cannot tell empty from unknown. An omitted field keeps its stored value."""
    return {name: value for name, value in fields.items() if value}


class ImportedGold(Strict):
    label: Key
    source: Note = Field(default="", description="Defaults to the name of the file.")


class ImportedLabel(Strict):
    scheme: Key
    annotator: Key
    label: Key
    note: Note = ""


class Record(Strict):
    id: Key
    origin: Text = Field(default="", description="Who or what wrote it, such as 'model-written'.")


class SubjectRecord(Record):
    gold: dict[Key, ImportedGold] = Field(default_factory=dict, description="By scheme id.")
    labels: list[ImportedLabel] = Field(default_factory=list)

    @field_validator("gold", mode="before")
    @classmethod
    def accept_bare_labels(cls, gold: Any) -> Any:
        if not isinstance(gold, dict):
            return gold
        return {key: {"label": value} if isinstance(value, str) else value for key, value in gold.items()}

    def content(self, kind: Kind) -> dict[str, Any]:
        return self.model_dump(mode="json", include=_CONTENT_FIELDS[kind])


_CONTENT_FIELDS = {kind: set(model.model_fields) for kind, model in CONTENT.items()}


class PaperRecord(SubjectRecord, content.Paper):
    pass


class ConclusionRecord(SubjectRecord, content.Conclusion):
    pass


class GapRecord(SubjectRecord, content.Gap):
    pass


class ClaimRecord(SubjectRecord, content.Claim):
    pass


class MismatchRecord(SubjectRecord, content.Mismatch):
    pass


class PackRecord(Record, content.Heading):
    papers: list[PaperRecord] = Field(default_factory=list)
    conclusions: list[ConclusionRecord] = Field(default_factory=list)
    gaps: list[GapRecord] = Field(default_factory=list)
    claims: list[ClaimRecord] = Field(default_factory=list)
    mismatches: list[MismatchRecord] = Field(default_factory=list)

    def subjects(self) -> list[tuple[Kind, SubjectRecord]]:
        return [(kind, record) for kind, section in SECTIONS.items() for record in getattr(self, section)]

    @model_validator(mode="after")
    def ids_are_distinct(self) -> Self:
        seen = set()
        for kind, record in self.subjects():
            if (kind, record.id) in seen:
                raise ValueError(f"two {SECTIONS[kind]} have the id {record.id!r}")
            seen.add((kind, record.id))
        return self


class SetRecord(SubjectRecord, content.Heading, content.HypothesisSet):
    def subjects(self) -> list[tuple[Kind, SubjectRecord]]:
        return [(Kind.HYPOTHESIS_SET, self)]


class Question(NamedTuple):
    """An item within a pack, named by what a file knows of it."""

    kind: str
    key: str
    scheme: str


class Ruling(NamedTuple):
    """Gold with its source or, from a release, any decision with its reason. An exclusion has no label."""

    label: str
    text: str
    basis: str = "imported"
    decider: str | None = None


class Answer(NamedTuple):
    """A label. One from a release names the scheme's wording, and is empty if it was a skip."""

    label: str
    note: str = ""
    version: str = ""


@dataclass(frozen=True)
class Entry:
    """A pack or a hypothesis set, and where it stood in its file, for error messages."""

    place: str
    record: PackRecord | SetRecord
    # What a release records of it, which the import format cannot say.
    gold: dict[Question, Ruling] = field(default_factory=dict)
    labels: dict[tuple[Question, str], Answer] = field(default_factory=dict)


@dataclass
class Bundle:
    """Everything that one import brings, whatever layout it came in."""

    name: str
    layout: str
    schemes: list[SchemeRecord] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    is_release: bool = False
    notice: str = ""
    wordings: dict[str, dict[str, SchemeText]] = field(default_factory=dict)  # By scheme and version.

    def sets(self) -> list[SetRecord]:
        return [entry.record for entry in self.entries if isinstance(entry.record, SetRecord)]
