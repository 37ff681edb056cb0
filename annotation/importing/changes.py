"""What an import would change."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from annotation.actions.editing import SubjectKey, Wording
from annotation.importing.vocabulary import Answers
from annotation.models import Pack


class OnConflict(StrEnum):
    """What to do where the file and the project differ."""

    REFUSE = "refuse"
    KEEP = "keep"
    UPDATE = "update"


@dataclass(frozen=True)
class Difference:
    """A field whose value in the file is not the stored one. `record` names the pack, subject or scheme."""

    record: str
    field: str
    stored: Any
    imported: Any


@dataclass
class Change(Answers):
    """What one row of the file brings. `pack` is None if it is new."""

    pack: Pack | None
    heading: dict[str, Any] | None = None
    subjects: dict[SubjectKey, Wording] = field(default_factory=dict)
    reopened: set[SubjectKey] = field(default_factory=set)
    conflicts: list[str] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # Content and answers that `KEEP` leaves out.
    replaced_gold_ids: list[int] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.heading or self.subjects or self.gold or self.labels)
