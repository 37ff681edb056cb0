"""Background work: reading PDFs, keeping the search index up to date, and recovering bulk jobs."""

import datetime

from celery import shared_task
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.queues import enqueue
from annotation import search
from annotation.bulk.jobs import get_runnable_jobs, run_jobs
from annotation.library.extraction import MAX_SECONDS, TRY_A_COPY, Extraction, read_pdf
from annotation.models import Pdf, Reference

LEASE = datetime.timedelta(seconds=MAX_SECONDS + 30)
RESEND_AFTER = datetime.timedelta(seconds=30)
MAX_ATTEMPTS = 3


def _due() -> QuerySet[Pdf]:
    unread = Pdf.objects.filter(reference__text_state=Reference.Text.UNREAD, reference__shortlisted=True)
    return unread.filter(Q(lease_until=None) | Q(lease_until__lt=timezone.now()))


@shared_task
def extract(reference_id: int) -> None:
    """Does nothing unless the PDF is due, so a repeated message is harmless."""
    with transaction.atomic():
        due = _due().filter(reference=reference_id).select_for_update(of=["self"], skip_locked=True)
        pdf = due.only("attempts", "data").first()
        if pdf is None:
            return
        pdf.attempts, pdf.lease_until = pdf.attempts + 1, timezone.now() + LEASE
        pdf.save(update_fields=["attempts", "lease_until"])
    if pdf.attempts > MAX_ATTEMPTS:
        found = Extraction(
            "failed", f"The worker died {MAX_ATTEMPTS} times while reading this PDF. {TRY_A_COPY}"
        )
    else:
        found = read_pdf(bytes(pdf.data))
    words = search.tsvector(" ".join(found.pages))
    with transaction.atomic():
        reference = Reference.objects.filter(pk=reference_id)
        list(reference.select_for_update(no_key=True).values("pk"))  # Locked first, as when attaching.
        if Pdf.objects.filter(pk=pdf.pk, attempts=pdf.attempts).update(pages=found.pages, words=words):
            reference.update(text_state=found.state, text_note=found.note)


@shared_task
def index() -> None:
    if search.index_some():
        enqueue(index)


@shared_task
def sweep() -> None:
    """Wakes a worker for each bulk job and PDF whose message was lost, or whose worker died."""
    for project_id in get_runnable_jobs().values_list("project", flat=True).distinct():
        enqueue(run_jobs, project_id)
    now = timezone.now()
    lost = list(
        _due()
        .filter(sent_at__lt=now - RESEND_AFTER)
        .order_by("sent_at")
        .values_list("reference", flat=True)[:100]
    )
    Pdf.objects.filter(reference__in=lost).update(sent_at=now)
    for reference_id in lost:
        enqueue(extract, reference_id)
    index()
