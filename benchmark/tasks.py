"""Publishing, exports and diffs, on a worker."""

from celery import shared_task

from accounts.queues import enqueue
from benchmark import building, deriving


@shared_task
def publish(publication_id: int) -> None:
    building.carry_out(publication_id)


@shared_task
def derive(derived_id: int) -> None:
    deriving.carry_out(derived_id)


@shared_task
def sweep() -> None:
    """A message may be lost, or its worker killed. One too many does no harm."""
    for pk in building.unfinished().values_list("id", flat=True):
        enqueue(publish, pk)
    for pk in deriving.unfinished().values_list("id", flat=True):
        enqueue(derive, pk)
