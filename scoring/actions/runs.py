"""Starting and steering runs of any kind."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from django.db import transaction
from django.db.models.functions import Now
from pydantic import BaseModel, Field, JsonValue, StringConstraints

from accounts.database import copy_rows
from accounts.errors import Conflict, Forbidden, Refused
from accounts.models import EVALUATORS, Member
from accounts.queues import enqueue, workers_on
from annotation.formats.content import ANY_TEXT, Strict
from annotation.formats.files import validated
from benchmark.models import Withdrawal
from benchmark.withdrawing import block_withdrawal
from scoring import tasks
from scoring.access import runs_of
from scoring.allowance import require_allowance
from scoring.kinds import RunKind, find_kind
from scoring.leases import storable_json
from scoring.models import Grid, Run, Unit
from scoring.scope import Scope, find_release
from scoring.units import OK, NewUnit
from scoring.working import take_turn, wake

MAX_GRID = 50
CONTROLS = ("cancel", "resume", "retry", "resummarise")

Name = Annotated[str, StringConstraints(pattern=ANY_TEXT, max_length=200)]
State = Run.State


class RunRequest(Strict):
    kind: Name
    configs: list[dict[str, JsonValue]] = Field(
        min_length=1, max_length=MAX_GRID, description="One for each run, in the shape that its kind gives."
    )
    release: int | None = Field(
        default=None, ge=1, le=10**9, description="A version. Defaults to the latest."
    )
    split: Literal["", "dev", "test"] = Field(default="", description="Defaults to the whole release.")
    limit: int | None = Field(
        default=None, ge=1, le=10**9, description="Only the first so many packs or sets."
    )

    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.model_dump(), sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Plan:
    kind: RunKind[Any]
    config: BaseModel
    scope: Scope
    units: list[NewUnit]


@dataclass(frozen=True)
class Preview:
    name: str
    units: int
    text: str
    cost: float | None


def forecast_runs(actor: Member, request: RunRequest) -> list[Preview]:
    """What `start_runs` would start."""
    previews = []
    for plan in _plans(actor, request):
        forecast = plan.kind.forecast(actor, plan.config, plan.units)
        previews.append(
            Preview(plan.kind.describe(plan.config), len(plan.units), forecast.text, forecast.cost)
        )
    return previews


def start_runs(actor: Member, request: RunRequest, idempotency_key: str = "") -> list[Run]:
    """Repeating a request under the same key gives the same runs, and starts nothing."""
    actor.require(EVALUATORS)
    if len(idempotency_key) > 200 or not idempotency_key.isprintable():
        raise Refused("An idempotency key is at most 200 printable characters.")
    digest = request.digest()
    with transaction.atomic():
        grid, new = _grid(actor, idempotency_key, digest)
        if not new and grid.request_digest != digest:
            raise Conflict("This idempotency key was used for a different request. Send a new key.")
        runs = [_create(actor, grid, plan) for plan in _plans(actor, request)] if new else []
        if runs:
            _require_release_open(runs[0])
            require_allowance(actor, runs[0])
    for run in runs:
        _set_going(run)
    visible_runs = list(runs_of(actor).filter(grid=grid).order_by("pk"))
    if not visible_runs:
        raise Conflict("The runs of this request are on a release that has since been withdrawn.")
    return visible_runs


@transaction.atomic
def cancel(actor: Member, run: Run) -> None:
    """What is in flight still counts. The run can be resumed."""
    _move(actor, run, "cancel", {State.ACTIVE, State.PAUSED}, state=State.CANCELLED)


def resume(actor: Member, run: Run, changes: Mapping[str, Any] | None = None) -> None:
    """`changes` may set the fields that the kind calls adjustable, such as a budget."""
    kind = find_kind(run.kind)
    if fixed := sorted(set(changes or {}) - set(kind.adjustable)):
        raise Refused(f"{fixed[0]!r} cannot change once a run has started. Start a new run instead.")
    config = validated(kind.config, {**run.config, **(changes or {})}).model_dump(mode="json")
    if changes and not actor.is_curator:
        raise Forbidden("Only a curator can change a run's settings.")
    with transaction.atomic():
        _activate(actor, run, "resume", {State.PAUSED, State.FAILED, State.CANCELLED}, config=config)
        _require_release_open(run)
    _set_going(run)


def retry_errors(actor: Member, run: Run) -> None:
    """Reopens the units that ended in an error, and no other."""
    with transaction.atomic():
        _activate(actor, run, "retry", set(State))
        errors = run.units.exclude(outcome__in=["", OK])
        if not errors.update(outcome="", message="", crashes=0, finished_at=None):
            raise Conflict("This run has no errors to retry.")
        _require_release_open(run)
    _set_going(run)


@transaction.atomic
def resummarise(actor: Member, run: Run) -> None:
    """Makes the report again from the results that are kept. No model is called."""
    _activate(actor, run, "resummarise", {State.FINISHED})
    enqueue(tasks.summarise, run.pk)


def steer(actor: Member, run: Run, action: str, changes: Mapping[str, Any]) -> None:
    """Any of CONTROLS, by name."""
    if action not in CONTROLS:
        raise Refused(f"A run can be told to {', '.join(CONTROLS)}, and nothing else.")
    if action == "resume":
        resume(actor, run, changes)
    elif changes:
        raise Refused("Settings change only on resuming.")
    else:
        {"cancel": cancel, "retry": retry_errors, "resummarise": resummarise}[action](actor, run)


def _grid(actor: Member, key: str, digest: str) -> tuple[Grid, bool]:
    if not key:
        return Grid.objects.create(creator=actor, request_digest=digest), True
    # A twin request waits on the unique index until this one commits, and then finds its runs.
    return Grid.objects.get_or_create(creator=actor, idempotency_key=key, defaults={"request_digest": digest})


def _plans(actor: Member, request: RunRequest) -> list[Plan]:
    kind = find_kind(request.kind)
    actor.require(kind.access)
    release = find_release(actor, request.release) if kind.uses_release else None
    scope = Scope(release, request.split, request.limit)
    if request.limit and scope.hidden and not actor.is_curator:
        raise Forbidden("A limit would show how single hidden items were scored. Use it on the dev split.")
    configs: list[BaseModel] = []
    for number, data in enumerate(request.configs, 1):
        config = validated(kind.config, data, f"run {number}" if len(request.configs) > 1 else "")
        if config not in configs:
            configs.append(config)
    plans = [Plan(kind, config, scope, list(kind.plan(actor, config, scope))) for config in configs]
    if not all(plan.units for plan in plans):
        raise Refused(f"There is no {kind.unit} here for this kind of run. Choose another release or split.")
    return plans


def _create(actor: Member, grid: Grid, plan: Plan) -> Run:
    run = Run.objects.create(
        project_id=actor.project_id,
        grid=grid,
        creator=actor,
        kind=plan.kind.name,
        name=plan.kind.describe(plan.config),
        config=plan.config.model_dump(mode="json"),
        release=plan.scope.release,
        split=plan.scope.split,
        limit=plan.scope.limit,
        hidden=plan.scope.hidden,
        queue=plan.kind.queue(plan.config),
        size=len(plan.units),
    )
    copy_rows(
        Unit, "run_id, key, input", ((run.pk, unit.key, storable_json(unit.input)) for unit in plan.units)
    )
    actor.record("run.start", run, run=run.pk, kind=run.kind)
    return run


def _set_going(run: Run) -> None:
    if not run.units.filter(outcome="").exists():
        enqueue(tasks.summarise, run.pk)
    elif run.queue:
        wake(run.queue, max(workers_on(run.queue), 1))
    else:
        take_turn(run)


def _activate(actor: Member, run: Run, action: str, states: set[State], **fields: Any) -> None:
    """Make `run` active. Its report and predictions stay until the next summary replaces them."""
    if run.release:
        block_withdrawal(run.release)
    _move(actor, run, action, states, state=State.ACTIVE, activated_at=Now(), attempts=0, **fields)


def _require_release_open(run: Run) -> None:
    """Refuse to execute units on a withdrawn release. A summary alone calls no model, so it is allowed."""
    if run.release is None:
        return
    block_withdrawal(run.release)
    if Withdrawal.objects.filter(release=run.release).exists() and run.units.filter(outcome="").exists():
        raise Conflict(f"{run.release} is withdrawn, so no run on it can start, resume or retry.")


def _move(actor: Member, run: Run, action: str, states: set[State], **fields: Any) -> None:
    actor.require(find_kind(run.kind).access)
    if not runs_of(actor).filter(pk=run.pk).exists():
        raise Forbidden("This run is not yours to steer.")
    moved = Run.objects.filter(pk=run.pk, state__in=states).update(message="", **fields)
    run.refresh_from_db()
    if not moved:
        raise Conflict(f"This run is {run.state}, so there is nothing to {action}.")
    actor.record(f"run.{action}", run, run=run.pk)
