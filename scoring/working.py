"""What workers do with runs. A message says only that a queue may have work, so a repeat is harmless."""

import logging
from typing import Any

from celery import current_app
from django.db import transaction
from django.db.models import Count, Exists, OuterRef, QuerySet, Sum
from django.db.models.functions import Now

from accounts.errors import Refused
from accounts.jobs import attempt
from accounts.queues import enqueue, workers_on
from benchmark.withdrawing import cancel_runs
from scoring.kinds import RunKind, find_kind
from scoring.leases import Lease, claimable, count_crash, expire_leases, stop
from scoring.models import Prediction, Run, Unit
from scoring.scope import scope_of
from scoring.units import OK, Done, Pause

log = logging.getLogger(__name__)


def active_runs() -> QuerySet[Run]:
    return Run.objects.filter(state=Run.State.ACTIVE).defer("report", "public")


def wake(queue: str, workers: int = 1) -> None:
    for _ in range(workers):
        enqueue(current_app.tasks["scoring.tasks.work"], queue, queue=queue)


def serve(queue: str) -> None:
    """Takes one turn on the oldest run with the fewest workers.

    So a lone worker finishes one model before it loads the next, and several start on different models.
    """
    expire_leases()
    busy = _workers_by_run()
    waiting = active_runs().filter(Exists(claimable().filter(run=OuterRef("pk"))), queue=queue)
    for run in sorted(waiting, key=lambda run: (busy.get(run.pk, 0), run.pk)):
        if take_turn(run):
            wake(queue)
            return


def take_turn(run: Run) -> bool:
    """False if other workers were quicker."""
    if run.release and run.release.withdrawn:
        # Only a run that was active when an older Goldpack withdrew its release gets here.
        cancel_runs(run.release)
        return True
    kind = find_kind(run.kind)
    lease = Lease(run, kind.turn_seconds)
    if not lease.has_work:
        return False
    try:
        with lease.renewed():
            _execute(kind, run, lease)
    except Pause as pause:
        stop(run, Run.State.PAUSED, str(pause))
    except Refused as refusal:
        stop(run, Run.State.FAILED, " ".join([str(refusal), *refusal.details]))
    except Exception as error:
        log.exception("A turn on run %s ended in an error.", run.pk)
        count_crash(lease.held(), f"It raised {type(error).__name__}. The worker's log has the details.")
    lease.give_back()
    finish(run.pk)
    return True


def finish(run_id: int) -> None:
    """Summarises the run, if it is active and no unit is open."""
    # Asked first, so that a worker with nothing to summarise cannot turn away the one that has.
    if _complete_runs().filter(pk=run_id).exists() and (
        refusal := attempt(_complete_runs(), run_id, _summarise)
    ):
        stop(Run(pk=run_id), Run.State.FAILED, f"The results are kept, but have no summary. {refusal}")


def recover() -> None:
    """Makes up for dead workers and lost messages."""
    expire_leases()
    busy = _workers_by_run()
    for run in active_runs().filter(Exists(claimable().filter(run=OuterRef("pk")))).distinct("queue"):
        if not run.queue:
            take_turn(run)
            continue
        on_queue = active_runs().filter(queue=run.queue).values_list("pk", flat=True)
        wake(run.queue, workers_on(run.queue) - sum(busy.get(pk, 0) for pk in on_queue))
    for pk in _complete_runs().values_list("pk", flat=True):
        finish(pk)


def _execute(kind: RunKind[Any], run: Run, lease: Lease) -> None:
    keeps_rows = type(kind).keep is not RunKind.keep
    for result in kind.execute(run, kind.config.model_validate(run.config), lease):
        if not (keeps_rows and result.outcome == OK):
            lease.write(result)
            continue
        with transaction.atomic():
            if lease.write(result):
                kind.keep(run, result)


@transaction.atomic
def _summarise(run: Run) -> None:
    locked = active_runs().select_for_update(no_key=True).filter(pk=run.pk).exists()
    # Asked again under the lock, since errors may have been reopened just before it was taken.
    if not locked or run.units.filter(outcome="").exists():
        return
    kind = find_kind(run.kind)
    units = [
        Done(*row) for row in run.units.order_by("pk").values_list("key", "outcome", "message", "output")
    ]
    summary = kind.summarise(run, kind.config.model_validate(run.config), scope_of(run), units)
    cost = run.units.aggregate(cost=Sum("cost", default=0))["cost"]
    run.predictions.all().delete()
    for predicted in summary.predictions:
        fields = vars(predicted) | {"cost": cost if predicted.cost is None else predicted.cost}
        Prediction.objects.create(run=run, answered=len(predicted.answers), **fields)
    Run.objects.filter(pk=run.pk).update(
        state=Run.State.FINISHED, report=summary.report, public=summary.public, finished_at=Now()
    )


def _complete_runs() -> QuerySet[Run]:
    return active_runs().exclude(Exists(Unit.objects.filter(run=OuterRef("pk"), outcome="")))


def _workers_by_run() -> dict[int, int]:
    held = Unit.objects.filter(holder__isnull=False)
    return dict(held.values_list("run").annotate(Count("holder", distinct=True)))
