"""Opening and closing rounds, and taking a pack back. None of it touches a label."""

import secrets
from collections.abc import Collection, Iterable
from typing import Annotated, Self

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field, model_validator

from accounts.database import copy_rows
from accounts.errors import Conflict
from accounts.models import CURATORS, Member, Project
from annotation.bulk.jobs import build_job, require_no_pending_job, start_job
from annotation.formats.content import Key, Strict
from annotation.models import BulkJob, Round, Slot
from annotation.planning import asked_of_everything, lock_pack, lock_project, replan
from annotation.study.sampling import Subset, draw

MAX_RATERS = 20
MAX_SEED = 2**32 - 1
ONCE = "Everything, once"

Positive = Annotated[int, Field(ge=1, le=2**31 - 1)]


def new_seed() -> int:
    return secrets.randbelow(1_000_000)


class RoundPlan(Strict):
    name: Key
    raters: Annotated[int, Field(ge=1, le=MAX_RATERS, description="How many labels each item needs.")]
    size: Positive | None = Field(default=None, description="How many items to draw. Null for everything.")
    pack_limit: Positive | None = Field(default=None, description="Draw the items from this many packs.")
    seed: Annotated[int, Field(ge=0, le=MAX_SEED)] | None = Field(
        default=None, description="Chosen at random if absent."
    )
    rest_once: bool = Field(default=False, description="Ask for only one label on everything else.")

    @model_validator(mode="after")
    def only_a_subset_is_drawn(self) -> Self:
        if self.size is None:
            if self.pack_limit or self.rest_once or self.seed is not None:
                raise ValueError("seed, pack_limit and rest_once go with a subset: give its size")
        elif self.seed is None:
            self.seed = new_seed()
        return self

    def subset(self) -> Subset | None:
        return Subset(self.seed, self.size, self.pack_limit) if self.size and self.seed is not None else None


def get_rounds_closed_by_rest_once(project: Project) -> QuerySet[Round]:
    return project.rounds.filter(seed=None, raters__gt=1, closed_at=None)


@transaction.atomic
def open_round(actor: Member, plan: RoundPlan, *, shown_round_ids: Collection[int] | None = None) -> Round:
    """`shown_round_ids` are the rounds that the curator was told `plan.rest_once` would close."""
    actor.require(CURATORS)
    project = actor.project
    lock_project(project)
    if project.rounds.filter(name=plan.name).exists():
        raise Conflict(f"A round is named {plan.name!r} already. Choose another name, or reopen it.")
    if plan.rest_once and shown_round_ids is not None:
        _require_rounds_shown(project, shown_round_ids)
    previous_raters = asked_of_everything(project)
    opened = project.rounds.create(**plan.model_dump(exclude={"rest_once"}))
    if subset := plan.subset():
        # Half of a scheme's items would be missing from the population, and the seed would not reproduce.
        require_no_pending_job(project, [BulkJob.Kind.SCHEME])
        links = [(opened.pk, item) for item in draw(project, subset)]
        if len(links) != subset.size:
            raise Conflict("A pack was edited during the draw. Open the round again.")
        copy_rows(Round.sample.through, "round_id, item_id", links)
    actor.record("round.open", opened, **plan.model_dump(exclude={"name"}))
    if plan.rest_once:
        _ask_everything_once(actor)
    pack_ids = _get_affected_pack_ids(opened, previous_raters)
    title = f"Opening the round “{opened}”"
    start_job(build_job(actor, BulkJob.Kind.REPLAN, title, pack_ids, drawn_round=opened if subset else None))
    return opened


@transaction.atomic
def switch_round(actor: Member, round: Round, *, closed: bool) -> None:
    """Closing keeps every label, and lets people hand in what they have begun."""
    actor.require(CURATORS)
    lock_project(actor.project)
    round.refresh_from_db()
    if closed == bool(round.closed_at):
        return
    previous_raters = asked_of_everything(actor.project)
    _switch(actor, round, closed=closed)
    title = f"{'Closing' if closed else 'Reopening'} the round “{round}”"
    start_job(build_job(actor, BulkJob.Kind.REPLAN, title, _get_affected_pack_ids(round, previous_raters)))


@transaction.atomic
def take_back(actor: Member, slot: Slot, holder: int) -> None:
    """Frees a pack that the member `holder` has in hand. Their saved answers are kept, and do not count."""
    actor.require(CURATORS)
    pack = lock_pack(slot.pack_id)
    held = Slot.objects.filter(pk=slot.pk, holder=holder, handed_in_at=None)
    if not held.update(holder=None, taken_at=None, lease_until=None, seconds=0):
        raise Conflict("That pack has been handed in, or has changed hands, since you looked.")
    replan(actor.project, [pack.pk])
    actor.record("pack.take_back", pack.key, member=Member.objects.get(pk=holder).name)


def _get_affected_pack_ids(round: Round, previous_raters: int) -> Iterable[int]:
    """Return the packs of the round's sample, or all if the label count asked of everything has changed."""
    if asked_of_everything(round.project) == previous_raters:
        return round.sample.values_list("pack_id", flat=True).distinct()
    return round.project.packs.values_list("id", flat=True)


def _require_rounds_shown(project: Project, shown_round_ids: Collection[int]) -> None:
    if unseen := get_rounds_closed_by_rest_once(project).exclude(pk__in=shown_round_ids).first():
        raise Conflict(
            f"The round “{unseen}” was opened after you loaded this form, and labelling everything else once "
            "would close it. Untick that box to keep it, or submit again to close it."
        )


def _ask_everything_once(actor: Member) -> None:
    for round in get_rounds_closed_by_rest_once(actor.project):
        _switch(actor, round, closed=True)
    if once := actor.project.rounds.filter(seed=None, raters=1).order_by("-closed_at").first():
        _switch(actor, once, closed=False)
    else:
        actor.record("round.open", actor.project.rounds.create(name=ONCE, raters=1), raters=1)


def _switch(actor: Member, round: Round, *, closed: bool) -> None:
    if closed != bool(round.closed_at):
        round.closed_at = timezone.now() if closed else None
        round.save(update_fields=["closed_at"])
        actor.record("round.close" if closed else "round.reopen", round)
