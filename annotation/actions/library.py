"""Filling the library, shortlisting its papers, and putting them in packs."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet

from accounts.collector import without_collector
from accounts.database import as_json, copy_rows, execute
from accounts.errors import Conflict, Refused
from accounts.models import CURATORS, Member
from accounts.queues import enqueue
from annotation import tasks
from annotation.actions.editing import Wording, editing, free_key, revise
from annotation.actions.importing import check_plan_digest
from annotation.actions.labelling import Stale
from annotation.formats.bibliography import Bibliography
from annotation.formats.content import Kind
from annotation.library.identity import Catalogue, Citation, Identity
from annotation.library.links import (
    citation_identity,
    find_reference,
    link_papers,
    lookalikes,
    paper_identity,
)
from annotation.models import Pack, Pdf, Reference, Subject
from annotation.planning import lock_project
from annotation.rebasing import describe_conflicts

SHOWN = 100
MAX_ADDED = 500
_FIELDS = list(Citation.model_fields)


@dataclass(frozen=True)
class Outcome:
    title: str
    year: int | None
    duplicate_of: str | None


@dataclass(frozen=True)
class LibrarySummary:
    """Each record is new, in the library already, or a repeat of an earlier record in the file."""

    format: str
    applied: bool
    records: int
    new: int
    known: int
    repeated: int
    completed: int  # Papers in the library that gain a field they lacked.
    untitled: list[str]
    examples: list[Outcome]
    plan_digest: str


@transaction.atomic
@without_collector()
def import_references(
    actor: Member, bibliography: Bibliography, *, preview: bool = False, plan_digest: str | None = None
) -> LibrarySummary:
    """Raise `Stale` if `plan_digest` is given and is not that of a preview made now."""
    actor.require(CURATORS)
    if not preview:
        lock_project(actor.project)
    identities = [Identity(citation) for citation in bibliography.citations]
    stored = lookalikes(actor.project, identities)
    before = [reference.citation() for reference in stored]
    catalogue = Catalogue(before)
    tally: Counter[str] = Counter()
    fresh, duplicates = [], []
    for citation, identity in zip(bibliography.citations, identities, strict=True):
        size = len(catalogue.citations)
        number = catalogue.add(citation, identity)
        tally["new" if number == size else "known" if number < len(stored) else "repeated"] += 1
        if number == size:
            fresh.append(Outcome(citation.title, citation.year, None))
        else:
            duplicates.append(Outcome(citation.title, citation.year, catalogue.citations[number].title))
    completed = [
        number for number, citation in enumerate(before) if catalogue.citations[number] is not citation
    ]
    digest = hashlib.sha256(as_json(sorted(tally.items())).encode())
    for citation in [*(before[number] for number in completed), *catalogue.citations[len(stored) :]]:
        digest.update(citation.model_dump_json().encode())
    for number in completed:
        digest.update(catalogue.citations[number].model_dump_json().encode())
    if not preview:
        check_plan_digest(plan_digest, digest.hexdigest())
        for number in completed:
            _write(stored[number], catalogue.citations[number])
        _copy(actor, catalogue, len(stored), bibliography.name)
        actor.record("library.import", bibliography.name, **tally)
        enqueue(tasks.index)
    return LibrarySummary(
        format=bibliography.format,
        applied=not preview,
        records=len(identities),
        new=tally["new"],
        known=tally["known"],
        repeated=tally["repeated"],
        completed=len(completed),
        untitled=bibliography.untitled,
        examples=duplicates[:SHOWN] + fresh[:SHOWN],
        plan_digest=digest.hexdigest(),
    )


def _copy(actor: Member, catalogue: Catalogue, start: int, source: str) -> None:
    rows = (
        [
            actor.project_id,
            source,
            "{" + ",".join(identity.keys) + "}",
            *(as_json(value) if name == "authors" else value for name, value in citation),
        ]
        for citation, identity in zip(catalogue.citations[start:], catalogue.identities[start:], strict=True)
    )
    copy_rows(Reference, ", ".join(["project_id", "source", "keys", *_FIELDS]), rows)
    if len(catalogue.citations) - start > 1_000:
        execute("ANALYZE (SKIP_LOCKED) annotation_reference", {})


def _write(reference: Reference, citation: Citation) -> None:
    for name, value in citation:
        setattr(reference, name, value)
    reference.keys = Identity(citation).keys
    if reference.pk:
        reference.revision += 1
    reference.save(update_fields=[*_FIELDS, "keys", "revision"] if reference.pk else None)


def lock_reference(reference: Reference, *, for_deletion: bool = False) -> None:
    """Lock and reload `reference`. The lock `for_deletion` also excludes new rows that point to it."""
    try:
        reference.refresh_from_db(from_queryset=Reference.objects.select_for_update(no_key=not for_deletion))
    except Reference.DoesNotExist:
        raise Conflict(f"“{reference}” has been removed from the library.") from None


@transaction.atomic
def save_reference(
    actor: Member, citation: Citation, reference: Reference | None = None, *, revision: int | None = None
) -> Reference:
    """Adds a paper, or edits one. Packs that hold it keep their own wording, so no label is reopened."""
    actor.require(CURATORS)
    lock_project(actor.project)
    if reference:
        lock_reference(reference)
        if revision not in (None, reference.revision):
            submitted = citation.model_dump()
            stored = reference.citation().model_dump()
            differing = [name for name in _FIELDS if submitted[name] != stored[name]]
            raise Stale(
                "Someone changed this paper while you were editing it.",
                describe_conflicts(differing, submitted, stored),
            )
    twin = find_reference(actor.project, Identity(citation), besides=reference)
    if twin and not (reference and citation_identity(reference).matches(citation_identity(twin))):
        raise Conflict(f"The library has this paper already, as “{twin}”.")
    reference = reference or Reference(project=actor.project)
    _write(reference, citation)
    actor.record("library.save", reference.title[:200])
    return reference


@transaction.atomic
def shortlist(actor: Member, references: QuerySet[Reference], *, listed: bool = True) -> int:
    """Only a shortlisted paper's PDF is read. One that is in a pack stays on the shortlist."""
    actor.require(CURATORS)
    changing = references.filter(project=actor.project_id, shortlisted=not listed)
    if not listed and (used := changing.filter(uses__removed=False).first()):
        raise Conflict(f"“{used}” is in a pack, so it stays on the shortlist.")
    unread = list(changing.filter(text_state=Reference.Text.UNREAD).values_list("pk", flat=True))
    if changed := changing.update(shortlisted=listed):
        actor.record("library.shortlist" if listed else "library.unlist", papers=changed)
    for pk in unread if listed else []:
        enqueue(tasks.extract, pk)
    return changed


def check_pdf_unchanged(reference: Reference, pdf_sha256: str | None) -> None:
    """Raise `Stale` unless `pdf_sha256` is the stored PDF's hash, or "" for no PDF. None skips the check."""
    if pdf_sha256 is None:
        return
    pdf = Pdf.objects.filter(reference=reference).only("name", "sha256").first()
    if pdf_sha256 != (pdf.sha256 if pdf else ""):
        change = f"attached the PDF {pdf.name}" if pdf else "removed the PDF"
        raise Stale(f"Nothing was changed: someone {change} after you opened this paper.")


@transaction.atomic
def remove_reference(
    actor: Member, reference: Reference, *, revision: int | None = None, pdf_sha256: str | None = None
) -> None:
    """`revision` and `pdf_sha256` identify the details and the PDF that the actor saw."""
    actor.require(CURATORS)
    lock_project(actor.project)
    lock_reference(reference, for_deletion=True)
    if revision not in (None, reference.revision):
        raise Stale("Nothing was removed: someone edited this paper after you opened it.")
    check_pdf_unchanged(reference, pdf_sha256)
    if reference.uses.filter(removed=False).exists():
        raise Conflict("This paper is in a pack. Remove it there first.")
    actor.record("library.remove", reference.title[:200])
    reference.uses.update(reference=None)
    reference.delete()


@transaction.atomic
def add_to_pack(actor: Member, pack: Pack, references: Iterable[Reference]) -> list[Subject]:
    """Shortlists the papers, and copies into the pack those that it lacks. Returns the copies."""
    actor.require(CURATORS)
    lock_project(actor.project)
    chosen = list(references)
    if pack.is_set or len(chosen) > MAX_ADDED:
        raise Refused(f"Papers go into packs, not hypothesis sets, and {MAX_ADDED} at a time at most.")
    with editing(actor, pack):
        papers = list(pack.subjects.filter(kind=Kind.PAPER))
        held = [(paper.reference_id, paper_identity(paper)) for paper in papers if not paper.removed]
        taken, added = {paper.key for paper in papers}, {}
        for reference in chosen:
            identity = citation_identity(reference)
            if not any(pk == reference.pk or identity.matches(known) for pk, known in held):
                key = free_key(taken, "paper-")
                taken.add(key)
                added[Kind.PAPER, key] = Wording(reference.paper().model_dump(), reference=reference.pk)
        shortlist(actor, Reference.objects.filter(pk__in=[reference.pk for reference in chosen]))
        revise(actor, pack, None, added)
        link_papers(actor.project, [pack.pk])
    return list(pack.subjects.filter(kind=Kind.PAPER, key__in=[key for _, key in added]).order_by("position"))
