"""How often, and how finely, an evaluation token is scored. Each total tells a little of hidden gold."""

import datetime
import math
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from accounts.errors import Forbidden, TooOften
from accounts.models import Member
from scoring.models import Run

DAY = datetime.timedelta(days=1)
HIDDEN_RUNS_A_DAY = 20
# These count for each release.
SUBMISSIONS_A_DAY = 200
HIDDEN_SUBMISSIONS_A_DAY = 5
HIDDEN_SUBMISSIONS = 30


class OverAllowance(TooOften):
    def __init__(self, allowed: str, seconds: int) -> None:
        super().__init__(f"A token is allowed {allowed}. Try again in {math.ceil(seconds / 60):,} min.")
        self.seconds = seconds


def require_allowance(actor: Member, run: Run) -> None:
    """Called in the transaction that creates the run, which a refusal undoes."""
    if actor.is_curator:
        return
    Member.objects.select_for_update(no_key=True).get(
        pk=actor.pk
    )  # So that racing requests count each other.
    own = Run.objects.filter(project=actor.project_id, creator=actor)
    if run.kind == "submission":
        submitted = own.filter(kind=run.kind, release=run.release_id, hidden=run.hidden)
        if not run.hidden:
            _limit(submitted, SUBMISSIONS_A_DAY, "submissions a day to a release")
        elif submitted.count() > HIDDEN_SUBMISSIONS:
            raise Forbidden(f"A token can make {HIDDEN_SUBMISSIONS} submissions in all to a hidden split.")
        else:
            _limit(submitted, HIDDEN_SUBMISSIONS_A_DAY, "submissions a day to a hidden split")
    if run.hidden:
        _limit(own.filter(hidden=True), HIDDEN_RUNS_A_DAY, "runs a day on a hidden split")


def coarse(value: Any) -> Any:
    """JSON with its figures rounded. Twelve digits of one total could spell out the gold of many items."""
    if isinstance(value, dict):
        return {name: coarse(each) for name, each in value.items()}
    if isinstance(value, list):
        return [coarse(each) for each in value]
    return round(value, 3) if isinstance(value, float) else value


def _limit(runs: QuerySet[Run], most: int, what: str) -> None:
    now = timezone.now()
    recent = runs.filter(created_at__gt=now - DAY).order_by("-created_at")
    for one_too_many in recent.values_list("created_at", flat=True)[most : most + 1]:
        raise OverAllowance(f"{most} {what}", max(1, math.ceil((one_too_many + DAY - now).total_seconds())))
