"""How far runs have come."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count, Q, Sum
from django.utils import timezone

from accounts.queues import is_served, unserved_notice
from scoring.models import Run, Unit
from scoring.models.chat import Endpoint, Spending
from scoring.units import OK

RECENT = 200


@dataclass(frozen=True)
class Progress:
    status: str  # The run's state, with 'active' told apart: queued, running or summarising.
    total: int
    ok: int
    errors: int
    cost: float
    seconds_left: float | None
    warning: str

    @property
    def done(self) -> int:
        return self.ok + self.errors


def progress_of(runs: Sequence[Run], *, estimate: bool = False) -> dict[int, Progress]:
    """By run id. `estimate` costs a query for each running run."""
    counts = (
        Unit.objects.filter(run__in=[run.pk for run in runs])
        .values_list("run")
        .annotate(
            ok=Count("pk", filter=Q(outcome=OK)),
            done=Count("pk", filter=~Q(outcome="")),
            held=Count("holder"),
            spent=Sum("cost"),
        )
    )
    by_run = {row[0]: row[1:] for row in counts}
    queues = {run.queue for run in runs if run.state == Run.State.ACTIVE and run.queue}
    unserved = {queue for queue in queues if not is_served(queue)}
    waits = _describe_endpoint_waits(runs)
    # A unit's cost is stored when it ends, so that of a stopped run's open units is only in its spending.
    stopped = [run.pk for run in runs if run.state not in (Run.State.ACTIVE, Run.State.FINISHED)]
    spending = dict(Spending.objects.filter(run__in=stopped).values_list("run", "committed"))
    found = {}
    for run in runs:
        ok, done, held, cost = by_run[run.pk]
        cost = max(cost, round(spending.get(run.pk, 0), 9))
        status, warning = run.state, waits.get(run.pk, "")
        if status == Run.State.ACTIVE:
            status = "summarising" if done == run.size else "running" if held else "queued"
        if status == "queued" and run.queue in unserved:
            warning = unserved_notice(run.queue)
        left = _seconds_left(run, run.size - done) if estimate and status == "running" else None
        found[run.pk] = Progress(status, run.size, ok, done - ok, cost, left, warning)
    return found


def _describe_endpoint_waits(runs: Sequence[Run]) -> dict[int, str]:
    """Return a notice, by run id, for each active run whose endpoint has asked for a wait."""
    names = {
        run.pk: run.config["endpoint"]
        for run in runs
        if run.state == Run.State.ACTIVE and "endpoint" in run.config
    }
    endpoints = Endpoint.objects.filter(name__in=names.values(), quiet_until__gt=timezone.now())
    waiting = set(endpoints.values_list("name", flat=True))
    return {
        pk: f"The endpoint {name} asked for a wait. The run continues by itself."
        for pk, name in names.items()
        if name in waiting
    }


def _seconds_left(run: Run, remaining: int) -> float | None:
    """From the pace of the latest results, so that neither a pause nor loading the model counts."""
    recent = run.units.filter(finished_at__gte=run.activated_at).order_by("-finished_at")
    times = list(recent.values_list("finished_at", flat=True)[:RECENT])
    if len(times) < 2 or times[-1] is None:
        return None
    return remaining * (timezone.now() - times[-1]).total_seconds() / (len(times) - 1)
