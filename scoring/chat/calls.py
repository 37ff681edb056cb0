"""A run's calls, as pages and the API read them."""

from collections.abc import Mapping
from typing import Any

from django.db.models import Count, QuerySet, Sum
from django.shortcuts import get_object_or_404

from accounts.models import Member
from scoring.access import require_details, runs_of
from scoring.models import Run
from scoring.models.chat import Call


def open_run(actor: Member, pk: int) -> Run:
    """A call shows an item and a model's answer to it, so it is guarded as the run's report is."""
    run = get_object_or_404(runs_of(actor).defer("report", "public"), pk=pk)
    require_details(actor, run)
    return run


def listed_calls(run: Run, outcome: str = "", unit: str = "") -> QuerySet[Call]:
    wanted = {name: value for name, value in {"outcome": outcome, "unit": unit}.items() if value}
    return run.calls.filter(**wanted).defer("request", "response").order_by("pk")


def totals_by_outcome(run: Run) -> list[Mapping[str, Any]]:
    sums = {f"all_{name}": Sum(name, default=0) for name in ("input_tokens", "output_tokens", "cost")}
    return list(run.calls.values("outcome").annotate(calls=Count("*"), **sums).order_by("-calls", "outcome"))
