"""Imports: previewed, all-or-nothing and repeatable."""

import datetime
from dataclasses import asdict, dataclass

from django.db import transaction
from django.db.models.functions import Now

from accounts.collector import without_collector
from accounts.errors import Conflict, count
from accounts.models import CURATORS, Member
from annotation.actions.labelling import Stale
from annotation.formats.files import MAX_PROBLEMS, InputFile
from annotation.formats.records import Bundle, SetRecord
from annotation.importing.changes import Difference, OnConflict
from annotation.importing.comparison import Comparison, compare, known_packs
from annotation.importing.writing import write
from annotation.models import Upload
from annotation.planning import lock_packs, lock_project

UPLOADS_WAIT = datetime.timedelta(days=1)
_NOT_AUDITED = {"applied", "conflicts", "differences", "skipped", "plan_digest"}


@dataclass(frozen=True)
class ImportSummary:
    """Each row of the file is new, extended, unchanged or conflicting. The other counts are what is written.

    With conflicts, `on_conflict=refuse` writes nothing, and its preview shows what `keep` would write.
    """

    layout: str
    applied: bool
    packs: int
    hypothesis_sets: int
    new: int
    extended: int
    unchanged: int
    conflicting: int
    schemes: int
    subjects: int
    gold: int
    labels: int
    conflicts: list[str]
    differences: list[Difference]
    skipped: list[str]
    plan_digest: str


@transaction.atomic
@without_collector()
def import_bundle(
    actor: Member,
    bundle: Bundle,
    *,
    preview: bool = False,
    on_conflict: OnConflict = OnConflict.REFUSE,
    plan_digest: str | None = None,
) -> ImportSummary:
    """Raise `Stale` if `plan_digest` is given and is not that of a preview made now."""
    actor.require(CURATORS)
    if not preview:
        lock_project(actor.project)
        lock_packs(known_packs(actor.project, bundle).values_list("id", flat=True))
    comparison = compare(actor.project, bundle, on_conflict)
    summary = _summarise(bundle, comparison, applied=not preview)
    if preview:
        return summary
    check_plan_digest(plan_digest, summary.plan_digest)
    if summary.conflicts and on_conflict == OnConflict.REFUSE:
        raise Conflict(
            f"Nothing was imported: the file and the project differ in {count(summary.conflicting, 'row')}. "
            "Choose what to do on a conflict: keep the project's version, or update it from the file.",
            summary.conflicts,
        )
    write(actor, comparison, bundle.name)
    counts = {name: value for name, value in asdict(summary).items() if name not in _NOT_AUDITED}
    actor.record("import", bundle.name, **counts)
    return summary


def check_plan_digest(expected: str | None, actual: str) -> None:
    if expected not in (None, actual):
        raise Stale("Nothing was imported: the project has changed since the preview. Read the new preview.")


def _summarise(bundle: Bundle, comparison: Comparison, *, applied: bool) -> ImportSummary:
    changes = comparison.changes
    sets = sum(isinstance(change.entry.record, SetRecord) for change in changes)
    known = [change for change in changes if change.pack and not change.conflicts]
    conflicts = comparison.scheme_conflicts + [line for change in changes for line in change.conflicts]
    differences = comparison.scheme_differences + [each for change in changes for each in change.differences]
    skipped = [line for change in changes for line in change.skipped]
    return ImportSummary(
        layout=bundle.layout,
        applied=applied,
        packs=len(changes) - sets,
        hypothesis_sets=sets,
        new=sum(change.pack is None for change in changes),
        extended=sum(bool(change) for change in known),
        unchanged=sum(not change for change in known),
        conflicting=sum(bool(change.conflicts) for change in changes) + len(comparison.scheme_conflicts),
        schemes=len(comparison.schemes),
        subjects=sum(len(change.subjects) for change in changes),
        gold=sum(len(change.gold) for change in changes),
        labels=sum(len(change.labels) for change in changes),
        conflicts=_truncate_lines(conflicts),
        differences=differences[:MAX_PROBLEMS],
        skipped=_truncate_lines(skipped),
        plan_digest=comparison.compute_digest(),
    )


def _truncate_lines(lines: list[str]) -> list[str]:
    if len(lines) <= MAX_PROBLEMS:
        return lines
    return [*lines[: MAX_PROBLEMS - 1], f"and {len(lines) - MAX_PROBLEMS + 1:,} more"]


def hold_upload(actor: Member, file: InputFile) -> Upload:
    """Keeps a file for its owner from the preview to the confirmation, for a day at most."""
    actor.require(CURATORS)
    Upload.objects.filter(created_at__lt=Now() - UPLOADS_WAIT).delete()
    return actor.uploads.create(name=file.name, data=file.data)
