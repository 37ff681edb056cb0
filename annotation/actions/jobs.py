"""Retrying and cancelling bulk jobs."""

from django.db import transaction
from django.db.models import QuerySet

from accounts.errors import Conflict
from accounts.models import CURATORS, Member
from accounts.queues import enqueue
from annotation.bulk.jobs import end_job, queue_job, run_jobs
from annotation.models import BulkJob


def get_jobs(actor: Member) -> QuerySet[BulkJob]:
    actor.require(CURATORS)
    return actor.project.bulk_jobs.defer("pack_ids").select_related("requested_by").order_by("-id")


@transaction.atomic
def retry_job(actor: Member, job: BulkJob) -> None:
    """Queue a failed job again. It continues after its last committed batch."""
    _lock_job(actor, job)
    if job.state != BulkJob.State.FAILED:
        raise Conflict(f"Job {job.pk} cannot be retried: its state is {job.state}.")
    job.state = BulkJob.State.QUEUED
    job.attempts = 0
    job.error = ""
    queue_job(job)
    actor.record("job.retry", job)


@transaction.atomic
def cancel_job(actor: Member, job: BulkJob) -> None:
    """Stop accepting labels. The gold of the committed batches stays."""
    _lock_job(actor, job)
    if job.ended_at:
        raise Conflict(f"Job {job.pk} cannot be cancelled: its state is {job.state}.")
    if job.kind != BulkJob.Kind.ACCEPT:
        raise Conflict(
            f"Job {job.pk} cannot be cancelled: its packs must all follow the project's schemes and rounds. "
            "To undo the change, switch the scheme or round back."
        )
    end_job(job, BulkJob.State.CANCELLED)
    job.save()
    enqueue(run_jobs, job.project_id)
    actor.record("job.cancel", job)


def _lock_job(actor: Member, job: BulkJob) -> None:
    actor.require(CURATORS)
    job.refresh_from_db(from_queryset=BulkJob.objects.select_for_update(no_key=True))
