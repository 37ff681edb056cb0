"""Publishing and withdrawing releases."""

import time
from contextlib import suppress

from django.db import transaction

from accounts.errors import Conflict, Refused
from accounts.jobs import is_job_locked
from accounts.models import ADMINS, Member, Project
from accounts.queues import DEFAULT, enqueue, is_served
from annotation.bulk.jobs import get_pending_jobs
from annotation.planning import lock_project
from benchmark import tasks
from benchmark.building import carry_out, require_same_secrets, unfinished
from benchmark.models import Publication, Release, Withdrawal
from benchmark.options import Options
from benchmark.readiness import readiness
from benchmark.withdrawing import cancel_runs, lock_for_withdrawal

MAX_REASON_LENGTH = 5_000
_INHERITED = ("licence", "url", "creator", "citation", "seed", "dev_percent", "hidden")


def usual_options(project: Project) -> Options:
    """Those of the latest version, so that splits stay as they are unless someone changes them."""
    return Options.model_validate(project.releases.values(*_INHERITED).first() or {})


@transaction.atomic
def request_release(actor: Member, options: Options) -> Publication:
    publication = _request(actor, options)
    enqueue(tasks.publish, publication.pk)
    return publication


def publish_now(actor: Member, options: Options) -> Release:
    """For commands: this process is the worker, so none need be running."""
    publication = _request(actor, options, replace_unserved=True)
    try:
        while True:
            carry_out(publication.pk)
            publication.refresh_from_db()
            if publication.finished:
                break
            time.sleep(0.2)  # A sweep has handed it to a worker.
    except KeyboardInterrupt:
        with suppress(Conflict):  # It finished just before the interrupt.
            cancel_publication(actor, publication)
        raise
    if publication.release is None:
        raise Conflict(publication.error, publication.details)
    return publication.release


@transaction.atomic
def cancel_publication(actor: Member, publication: Publication) -> None:
    actor.require(ADMINS)
    if (
        not unfinished()
        .filter(pk=publication.pk)
        .update(state=Publication.State.FAILED, error="It was cancelled.")
    ):
        raise Conflict("It has finished already.")
    actor.record("release.cancel", publication.pk)


@transaction.atomic
def withdraw_release(actor: Member, release: Release, reason: str) -> None:
    actor.require(ADMINS)
    if not reason.strip():
        raise Refused("Give a reason. Whoever has used this version will want to know it.")
    if len(reason.strip()) > MAX_REASON_LENGTH:
        raise Refused(
            f"The reason has {len(reason.strip()):,} characters. The limit is {MAX_REASON_LENGTH:,}."
        )
    lock_for_withdrawal(release)
    _, created = Withdrawal.objects.get_or_create(
        release=release, defaults={"reason": reason.strip(), "by": actor}
    )
    if not created:
        raise Conflict(f"{release} is withdrawn already.")
    cancel_runs(release)
    actor.record("release.withdraw", release)


@transaction.atomic
def _request(actor: Member, options: Options, *, replace_unserved: bool = False) -> Publication:
    actor.require(ADMINS)
    lock_project(actor.project)
    if previous := unfinished().filter(project=actor.project).first():
        _replace_if_abandoned(actor, previous, replace_unserved=replace_unserved)
    options = usual_options(actor.project).model_copy(update=options.model_dump(exclude_unset=True))
    # A bulk job that is half applied gives false counts. The builder checks again once it has finished.
    if not get_pending_jobs(actor.project).exists():
        readiness(actor).require()
    require_same_secrets(actor.project, options)
    publication = actor.project.publications.create(requested_by=actor, options=options.model_dump())
    actor.record("release.request", publication.pk)
    return publication


def _replace_if_abandoned(actor: Member, publication: Publication, *, replace_unserved: bool) -> None:
    """Fail `publication` if its process died or, with `replace_unserved`, if no worker can take it.

    Raise Conflict otherwise.
    """
    is_begun = publication.state == Publication.State.BUILDING
    is_unserved = replace_unserved and not is_served(DEFAULT)
    # PostgreSQL releases the job's lock when its holder dies, however it dies.
    if not (is_begun or is_unserved) or is_job_locked(publication):
        raise Conflict("A release is being published already. Wait for it, or cancel it.")
    error = f"No process was working on it, and {actor} asked for another release."
    if unfinished().filter(pk=publication.pk).update(state=Publication.State.FAILED, error=error):
        actor.record("release.cancel", publication.pk)
