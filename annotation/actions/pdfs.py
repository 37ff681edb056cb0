"""Attaching and removing PDFs. Either changes the evidence of every pack that has the paper."""

from django.db import transaction

from accounts.errors import Conflict, Refused, TooLarge
from accounts.models import CURATORS, Member
from accounts.queues import enqueue
from annotation import tasks
from annotation.actions.editing import write_revision
from annotation.actions.library import check_pdf_unchanged, lock_reference, save_reference, shortlist
from annotation.formats.canonical import sha256
from annotation.formats.files import InputFile
from annotation.library.extraction import MAX_PDF_BYTES
from annotation.library.identity import Citation
from annotation.library.links import citation_identity, find_reference, paper_identity, titled_like
from annotation.models import Edit, Pack, Pdf, Reference, Subject
from annotation.planning import lock_packs, lock_project


@transaction.atomic
def attach_pdf(
    actor: Member, reference: Reference, file: InputFile, *, pdf_sha256: str | None = None
) -> None:
    """Replaces any earlier PDF. Sending the same file again retries it if it could not be read.

    `pdf_sha256` is the hash of the PDF that the actor saw, or "" if they saw none.
    """
    actor.require(CURATORS)
    if len(file.data) > MAX_PDF_BYTES:
        raise TooLarge(f"{file.name} is larger than {MAX_PDF_BYTES // 2**20} MB. Attach a compressed copy.")
    if b"%PDF-" not in file.data[:1024]:
        raise Refused(f"{file.name} is not a PDF. A publisher may have sent its login page instead.")
    _replace(actor, reference, Pdf(name=file.name, sha256=sha256(file.data), data=file.data), pdf_sha256)


@transaction.atomic
def remove_pdf(actor: Member, reference: Reference, *, pdf_sha256: str | None = None) -> None:
    actor.require(CURATORS)
    _replace(actor, reference, None, pdf_sha256)


@transaction.atomic
def attach_paper_pdf(
    actor: Member, paper: Subject, file: InputFile, *, pdf_sha256: str | None = None
) -> Reference:
    """For a pack's paper, which joins the library if it is not there yet."""
    actor.require(CURATORS)
    lock_project(actor.project)
    paper.refresh_from_db()
    if paper.pack.archived:
        raise Conflict("This pack is archived. Restore it to edit it.")
    reference = (
        paper.reference
        or find_reference(actor.project, paper_identity(paper))
        or save_reference(actor, Citation(**paper.content))
    )
    if paper.reference is None:
        _link(actor, reference, [paper])
        pdf_sha256 = None  # The page of an unlinked paper cannot show the library's PDF.
    attach_pdf(actor, reference, file, pdf_sha256=pdf_sha256)
    return reference


def _replace(actor: Member, reference: Reference, new: Pdf | None, pdf_sha256: str | None) -> None:
    lock_project(actor.project)
    lock_reference(reference)
    stored = Pdf.objects.filter(reference=reference)
    old = stored.only("name", "sha256").first()
    same = (old and old.sha256) == (new and new.sha256)
    if not same:
        check_pdf_unchanged(reference, pdf_sha256)
    if not same or reference.text_state == Reference.Text.FAILED:
        stored.only("pk").delete()
        reference.text_state, reference.text_note = (
            Reference.Text.UNREAD if new else Reference.Text.NO_PDF,
            "",
        )
        reference.save(update_fields=["text_state", "text_note"])
        if new:
            new.reference = reference
            new.save()
            enqueue(tasks.extract, reference.pk)
        actor.record("pdf.attach" if new else "pdf.remove", reference.title[:200])
    if not same:
        _note(actor, list(reference.uses.filter(removed=False)), old, new)
    if new:
        identity = citation_identity(reference)
        copies = titled_like(actor.project_id, [reference.title]).filter(reference=None)
        _link(actor, reference, [paper for paper in copies if identity.matches(paper_identity(paper))])


def _link(actor: Member, reference: Reference, papers: list[Subject]) -> None:
    if papers:
        if pdf := Pdf.objects.filter(reference=reference).only("name", "sha256").first():
            _note(actor, papers, None, pdf)
        Subject.objects.filter(pk__in=[paper.pk for paper in papers]).update(reference=reference)
        shortlist(actor, Reference.objects.filter(pk=reference.pk))


def _note(actor: Member, papers: list[Subject], old: Pdf | None, new: Pdf | None) -> None:
    """Gives each paper's pack a revision, which voids its signature. No label is reopened."""
    lock_packs(paper.pack_id for paper in papers)
    packs = Pack.objects.in_bulk([paper.pack_id for paper in papers])
    for paper in papers:
        before, after = (
            {"paper": str(paper), "pdf": pdf and f"{pdf.name} ({pdf.sha256[:8]})"} for pdf in (old, new)
        )
        write_revision(actor, packs[paper.pack_id], [Edit(before=before, after=after)])
