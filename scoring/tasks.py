"""The tasks that wake workers for runs."""

from celery import shared_task

from scoring import working
from scoring.chat.tasks import check_endpoint, resend_checks

# Workers find tasks through this module alone.
__all__ = ["check_endpoint", "summarise", "sweep", "work"]


@shared_task
def work(queue: str) -> None:
    working.serve(queue)


@shared_task
def summarise(run_id: int) -> None:
    working.finish(run_id)


@shared_task
def sweep() -> None:
    working.recover()
    resend_checks()
