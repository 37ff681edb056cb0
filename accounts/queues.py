"""Waking workers. The work itself is always a row in PostgreSQL, which a sweep finds if a message is lost."""

import datetime
import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from django.db import transaction
from django.db.models.functions import Now

from accounts.models import Worker

if TYPE_CHECKING:
    from celery import Task

DEFAULT = "default"
MODELS = "models"
CALLS = "calls"
QUEUES = (DEFAULT, CALLS, MODELS)
# The scheduler serves no queue, but reports like a worker, under this name.
SCHEDULER = "scheduler"

SILENCE = datetime.timedelta(seconds=30)

log = logging.getLogger(__name__)


def enqueue(task: Task[..., Any], *args: Any, queue: str = DEFAULT) -> None:
    def send() -> None:
        try:
            task.apply_async(args, queue=queue, retry=False)
        except Exception as error:
            log.warning("The broker did not take %s (%s). The next sweep sends it again.", task.name, error)

    transaction.on_commit(send)


def heartbeat(name: str, queues: Iterable[str]) -> None:
    Worker.objects.update_or_create(name=name, defaults={"queues": sorted(queues), "seen_at": Now()})


def sign_off(name: str) -> None:
    Worker.objects.filter(name=name).delete()


def workers_on(queue: str) -> int:
    return Worker.objects.filter(queues__contains=[queue], seen_at__gt=Now() - SILENCE).count()


def is_served(queue: str) -> bool:
    return workers_on(queue) > 0


def unserved_notice(queue: str) -> str:
    needs = ", where Goldpack has its scoring extra," if queue == MODELS else ""
    return f"No worker serves the queue “{queue}”. Start one{needs} with: goldpack worker --queue {queue}"
