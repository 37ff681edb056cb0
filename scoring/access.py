"""Who sees which runs, and how much of them."""

from collections.abc import Sequence
from dataclasses import replace

from django.db.models import F, QuerySet

from accounts.errors import Forbidden
from accounts.models import EVALUATORS, Member
from annotation.blind import Blinded
from scoring.allowance import coarse
from scoring.kinds import find_kind
from scoring.models import Run
from scoring.progress import Progress, progress_of
from scoring.units import Json

COVERED = 0.9


def runs_of(actor: Member) -> QuerySet[Run]:
    """Curators see every run of the project; an evaluation token its own, unless the release is withdrawn."""
    actor.require(EVALUATORS)
    runs = Run.objects.filter(project=actor.project_id)
    return runs if actor.is_curator else runs.filter(creator=actor, release__withdrawal=None)


def require_details(actor: Member, run: Run) -> None:
    """For anything beyond a run's progress and its public totals: its report, and any unit's result."""
    if not actor.is_curator:
        if run.hidden:
            raise Forbidden("This run covers a hidden split, so an evaluation token gets its totals only.")
    elif hidden := find_kind(run.kind).hidden(actor, run):
        raise Blinded(hidden)


def is_blinded(actor: Member, run: Run) -> bool:
    try:
        if actor.labels:
            require_details(actor, run)
    except Blinded:
        return True
    return False


def progress_for(actor: Member, runs: Sequence[Run], *, estimate: bool = False) -> dict[int, Progress]:
    """A cost counts the tokens of replies, and so tells a little of the labels in them."""
    found = progress_of(runs, estimate=estimate)
    blinded = (run.pk for run in runs if found[run.pk].cost and is_blinded(actor, run))
    return found | {pk: replace(found[pk], cost=0) for pk in blinded}


def public_totals(actor: Member, run: Run) -> Json | None:
    """Totals over a few hidden items would tell their gold, so they need nearly every item answered."""
    totals: Json | None = run.public
    if totals and is_blinded(actor, run):
        return {"withheld": "These totals rest on answers to items that you may yet label."}
    if actor.is_curator or not run.hidden or totals is None:
        return totals
    if run.predictions.filter(answered__lt=F("asked") * COVERED).exists():
        return {"withheld": f"On a hidden split, totals need valid answers on {COVERED:.0%} of the items."}
    return {name: coarse(value) for name, value in totals.items()}
