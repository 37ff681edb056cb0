"""Starting and running bulk jobs. A project's jobs run one at a time, in the order of their ids."""

import datetime
import time
from collections.abc import Iterable

from celery import shared_task
from django.db import OperationalError, transaction
from django.db.models import QuerySet
from django.utils import timezone
from psycopg.errors import LockNotAvailable

from accounts.database import execute
from accounts.errors import Conflict
from accounts.jobs import attempt
from accounts.models import Member, Project
from accounts.queues import enqueue
from annotation.bulk.batches import apply_batch, select_batch
from annotation.models import BulkJob, Slot
from annotation.planning import LEASE

# A change to at most this many subjects is applied in the transaction that requests it.
INLINE_SUBJECT_COUNT = 2_000
# A submission waits for at most one batch, so a batch costs about as much as a request.
BATCH_SUBJECT_COUNT = 500
# A batch that cannot get a lock releases those that it holds, so that no submission queues behind it.
# A hash or merge join would scan all packs or decisions once per batch, which makes the job quadratic.
BATCH_SETTINGS = """
SET LOCAL lock_timeout = '100ms'; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off
"""
# After this long the job returns to the queue, so that other tasks get the worker.
TIME_SLICE_SECONDS = 5
POLL_SECONDS = 0.1
ACTIVITY_WINDOW = datetime.timedelta(minutes=1)


def get_pending_jobs(project: Project | int) -> QuerySet[BulkJob]:
    """Return the jobs whose changes are incomplete, failed ones included, oldest first."""
    return BulkJob.objects.filter(project=project, ended_at=None).defer("pack_ids").order_by("id")


def get_runnable_jobs() -> QuerySet[BulkJob]:
    return BulkJob.objects.filter(ended_at=None).exclude(state=BulkJob.State.FAILED)


def require_no_pending_job(project: Project, kinds: Iterable[str] = BulkJob.Kind.values) -> None:
    if job := get_pending_jobs(project).filter(kind__in=kinds).first():
        advice = "Retry it first" if job.state == BulkJob.State.FAILED else "Try again when it has finished"
        raise Conflict(
            f"Job {job.pk} ({job.title}) is {job.state}, and has changed {job.done_pack_count:,} of "
            f"{job.pack_count:,} packs. {advice}."
        )


def build_job(actor: Member, kind: str, title: str, pack_ids: Iterable[int], **fields: object) -> BulkJob:
    ids = sorted(set(pack_ids))
    owner = {"project": actor.project, "requested_by": actor}
    return BulkJob(kind=kind, title=title, pack_ids=ids, pack_count=len(ids), **owner, **fields)


def start_job(job: BulkJob) -> None:
    """Apply a small `job` in the caller's transaction, without saving it. Queue any other."""
    # Replanning commutes with the other jobs. Accepting reads the states that earlier jobs write.
    is_blocked = job.kind == BulkJob.Kind.ACCEPT and get_pending_jobs(job.project_id).exists()
    if job.pack_ids:
        if is_blocked or len(select_batch(job.pack_ids, INLINE_SUBJECT_COUNT)) < job.pack_count:
            queue_job(job)
            return
        apply_batch(job, job.pack_ids)
    end_job(job, BulkJob.State.FINISHED)


def queue_job(job: BulkJob) -> None:
    job.save()
    enqueue(run_jobs, job.project_id)


def end_job(job: BulkJob, state: BulkJob.State) -> None:
    """Set the final `state` on `job` without saving it, and write the audit event of accepted labels."""
    job.state = state
    job.ended_at = timezone.now()
    job.pack_ids = []
    if job.kind == BulkJob.Kind.ACCEPT:
        job.requested_by.record("items.accept", job.item_state, items=job.accepted_count)


def finish_jobs(project: Project) -> None:
    """Return when the jobs that are pending now have ended, or one has failed. No worker is needed.

    Call it outside any transaction, which would hold the locks of every batch until it ends.
    """
    last_job = get_pending_jobs(project).last()
    while last_job and (job := get_pending_jobs(project).filter(pk__lte=last_job.pk).first()):
        if job.state == BulkJob.State.FAILED:
            return
        if not _attempt_job(job):
            time.sleep(POLL_SECONDS)


def finish_jobs_on_commit(project: Project) -> None:
    """Call `finish_jobs` after the caller's transaction. An error there leaves the jobs to the sweep."""
    transaction.on_commit(lambda: finish_jobs(project), robust=True)


@shared_task
def run_jobs(project_id: int) -> None:
    """Run one time slice of the project's oldest pending job. A repeated message is harmless."""
    if job := get_pending_jobs(project_id).first():
        _attempt_job(job)


def _attempt_job(job: BulkJob) -> bool:
    """Return False if `job` was not run: it has failed or ended, or another process is running it."""
    has_run = False

    def run(claimed: BulkJob) -> None:
        nonlocal has_run
        has_run = True
        _run_time_slice(claimed)

    if error := attempt(get_runnable_jobs(), job.pk, run, state=BulkJob.State.RUNNING):
        get_runnable_jobs().filter(pk=job.pk).update(state=BulkJob.State.FAILED, error=str(error))
    elif has_run and get_pending_jobs(job.project_id).exists():
        enqueue(run_jobs, job.project_id)
    return has_run


def _run_time_slice(job: BulkJob) -> None:
    deadline = time.monotonic() + TIME_SLICE_SECONDS
    is_throttled = _is_anyone_labelling()
    while True:
        start = time.monotonic()
        try:
            if not _commit_batch(job):
                return
        except OperationalError as error:
            if not isinstance(error.__cause__, LockNotAvailable):
                raise
            get_runnable_jobs().filter(pk=job.pk).update(attempts=0)
            time.sleep(POLL_SECONDS)
        if time.monotonic() >= deadline:
            return
        if is_throttled:
            time.sleep(time.monotonic() - start)  # A 50% duty cycle leaves CPU and disk to requests.


@transaction.atomic
def _commit_batch(job: BulkJob) -> bool:
    """Apply the next batch and record the progress. Return whether more packs remain."""
    execute(BATCH_SETTINGS, {})
    locked = get_runnable_jobs().filter(pk=job.pk).select_for_update(no_key=True)
    progress = locked.values_list("done_pack_count", "accepted_count").first()
    if progress is None:
        return False
    job.done_pack_count, job.accepted_count = progress
    candidates = job.pack_ids[job.done_pack_count : job.done_pack_count + BATCH_SUBJECT_COUNT]
    apply_batch(job, select_batch(candidates, BATCH_SUBJECT_COUNT))
    job.attempts = 0
    if job.done_pack_count < job.pack_count:
        job.save(update_fields=["done_pack_count", "accepted_count", "attempts"])
        return True
    end_job(job, BulkJob.State.FINISHED)
    job.save()
    return False


def _is_anyone_labelling() -> bool:
    """Taking a pack or saving a label renews the slot's lease, so a recent lease shows activity."""
    held = Slot.objects.filter(holder__isnull=False, handed_in_at=None)
    return held.filter(lease_until__gt=timezone.now() + LEASE - ACTIVITY_WINDOW).exists()
