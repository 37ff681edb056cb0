"""Every request and reply of a run."""

import json

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.models import CURATORS, Member
from accounts.web import page, paginate
from scoring.chat.calls import listed_calls, open_run, totals_by_outcome
from scoring.chat.kind import get_budgets
from scoring.models import Spending


@page(CURATORS)
def calls(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    run, outcome, unit = open_run(actor, pk), request.GET.get("outcome", ""), request.GET.get("unit", "")
    totals = totals_by_outcome(run)
    context = {
        "run": run,
        "page": paginate(request, listed_calls(run, outcome, unit), 50),
        "outcome": outcome,
        "unit": unit,
        "outcomes": totals,
        "budgets": get_budgets(run) if totals else {},
        "committed_tokens": Spending.objects.filter(run=run)
        .values_list("committed_tokens", flat=True)
        .first(),
        "total": {
            name: sum(row[name] for row in totals)
            for name in ("calls", "all_input_tokens", "all_output_tokens", "all_cost")
        },
    }
    return render(request, "scoring/chat/calls.html", context)


@page(CURATORS)
def call(request: HttpRequest, actor: Member, pk: int, call_id: int) -> HttpResponse:
    run = open_run(actor, pk)
    found = get_object_or_404(run.calls.select_related("endpoint"), pk=call_id)
    parameters = json.loads(found.request)
    context = {
        "run": run,
        "call": found,
        "prompt": parameters.pop("messages")[0]["content"],
        "parameters": json.dumps(parameters, indent=2, ensure_ascii=False),
    }
    return render(request, "scoring/chat/call.html", context)


urlpatterns = [
    path("runs/<int:pk>/calls/", calls, name="run-calls"),
    path("runs/<int:pk>/calls/<int:call_id>/", call, name="run-call"),
]
