"""One attempt at a job that is a row with `attempts`. Messages may repeat, and workers may die."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import InterfaceError, OperationalError, connection
from django.db.models import F, Model, QuerySet

from accounts.collector import without_collector
from accounts.database import execute, fetch
from accounts.errors import Refused

ATTEMPTS = 3


log = logging.getLogger(__name__)


def attempt[Job: Model](
    unfinished: QuerySet[Job], pk: int, work: Callable[[Job], None], **started: object
) -> Refused | None:
    """Why the job cannot be done, if it cannot. A job that is finished or in other hands is left alone."""
    with sole_worker(_get_lock_name(unfinished.model, pk)) as alone:
        if not alone or not unfinished.filter(pk=pk).update(attempts=F("attempts") + 1, **started):
            return None
        if unfinished.filter(pk=pk, attempts__gt=ATTEMPTS).exists():
            return Refused(
                f"The worker stopped {ATTEMPTS} times while at this. It may lack memory or disk space."
            )
        job = unfinished.model._default_manager.get(pk=pk)
        try:
            with without_collector():
                work(job)
        except Refused as refusal:
            return refusal
        except OperationalError, InterfaceError:
            raise  # The sweep tries again.
        except Exception:
            log.exception("%s %s failed.", unfinished.model.__name__, pk)
            return Refused("There was an unexpected error. The server's log has the details.")
        return None


def is_job_locked(job: Model) -> bool:
    """Return whether another live process is inside `attempt` for `job`."""
    with sole_worker(_get_lock_name(type(job), job.pk)) as is_acquired:
        return not is_acquired


def _get_lock_name(model: type[Model], pk: int) -> str:
    return f"{model.__name__} {pk}"


@contextmanager
def sole_worker(job: str) -> Iterator[bool]:
    """Whether this process got the job. PostgreSQL frees it the moment that the process dies."""
    [[alone]] = fetch("SELECT pg_try_advisory_lock(hashtextextended(%(job)s, 0))", {"job": job})
    try:
        yield alone
    finally:
        if alone and not connection.needs_rollback:
            execute("SELECT pg_advisory_unlock(hashtextextended(%(job)s, 0))", {"job": job})
