"""The list of runs, starting one of any kind, and following it."""

from typing import Any

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.utils.crypto import get_random_string

from accounts.models import CURATORS, Member
from accounts.web import bound, go, page, paginate, refusals_on, whole_number
from annotation.blind import Blinded
from annotation.formats.files import validated
from benchmark.access import releases_for
from scoring.access import progress_for, require_details, runs_of
from scoring.actions.runs import RunRequest, forecast_runs, start_runs, steer
from scoring.audits import run_baselines
from scoring.kinds import all_kinds, find_kind
from scoring.models import Run
from scoring.units import OK

MAX_ERRORS_SHOWN = 20


class ScopeForm(forms.Form):
    release = forms.TypedChoiceField(coerce=int)
    split = forms.ChoiceField(choices=[("", "All"), ("dev", "Dev"), ("test", "Test")], required=False)
    limit = forms.IntegerField(
        label="How many packs or sets",
        min_value=1,
        max_value=10**9,
        required=False,
        widget=forms.NumberInput({"placeholder": "All"}),
    )

    def __init__(self, actor: Member, **options: Any) -> None:
        super().__init__(**options)
        self.choices = [(each.version, str(each)) for each in releases_for(actor).filter(withdrawal=None)]
        field = forms.TypedChoiceField(choices=self.choices, coerce=int)
        requested = self.initial.get("release")
        if requested and requested not in {str(version) for version, _ in self.choices}:
            # A browser would silently select the first option, which is another version.
            field.choices = [("", "Choose a version"), *self.choices]
            field.help_text = "The version in the link is withdrawn or does not exist."
        self.fields["release"] = field


@page(CURATORS)
def runs(request: HttpRequest, actor: Member) -> HttpResponse:
    rows = runs_of(actor).select_related("release__withdrawal").defer("report", "public", "release__summary")
    if grid := whole_number(request.GET, "grid"):
        rows = rows.filter(grid=grid)
    if version := whole_number(request.GET, "release"):
        rows = rows.filter(release__version=version)
    found = paginate(request, rows.order_by("-grid", "pk"), 50)
    progress = progress_for(actor, found.rows)
    context = {
        "page": found,
        "rows": [(run, all_kinds().get(run.kind), progress[run.pk]) for run in found.rows],
        "live": any(run.state == Run.State.ACTIVE for run in found.rows),
        "warnings": sorted({each.warning for each in progress.values() if each.warning}),
        "comparable": set(
            runs_of(actor).filter(pk__in=list(progress), predictions__scheme="").values_list("pk", flat=True)
        ),
        "kinds": [kind for kind in all_kinds().values() if kind.form and actor.role in kind.access],
        "grid": grid,
        "version": version,
        "filtered": grid or version,
    }
    return render(request, "scoring/runs.html", context)


@page(CURATORS, "GET POST")
def start(request: HttpRequest, actor: Member, name: str) -> HttpResponse:
    kind = all_kinds().get(name)
    if kind is None or kind.form is None:
        raise Http404("There is no such kind of run.")
    actor.require(kind.access)
    initial = request.GET.dict()
    form = kind.form(actor, initial=initial, **bound(request))
    scope = ScopeForm(actor, initial=initial, **bound(request)) if kind.uses_release else None
    if scope and not kind.takes_limit:
        del scope.fields["limit"]
    context = {"kind": kind, "form": form, "scope": scope, "key": get_random_string(24)}
    if form.is_valid() and (scope is None or scope.is_valid()):
        with refusals_on(form):
            fields = scope.cleaned_data if scope else {}
            wanted = validated(RunRequest, {"kind": name, "configs": form.configs(), **fields})
            # A forecast holds only for the request that it was made for.
            if kind.forecasts and request.POST.get("confirm") != wanted.digest():
                context |= {"forecasts": forecast_runs(actor, wanted), "confirm": wanted.digest()}
            else:
                # The digest lets someone go back, change the form and start another.
                started = start_runs(actor, wanted, request.POST.get("key", "") + wanted.digest())
                if len(started) == 1:
                    return go(actor, "run", started[0].pk)
                response = go(actor, "runs")
                response["Location"] += f"?grid={started[0].grid_id}"
                return response
    return render(request, "scoring/start.html", context)


@page(CURATORS)
def run(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    found = get_object_or_404(runs_of(actor).select_related("release", "creator"), pk=pk)
    kind, progress = find_kind(found.kind), progress_for(actor, [found], estimate=True)[pk]
    context = {"run": found, "kind": kind, "progress": progress}
    if request.headers.get("HX-Request"):
        ended = {} if found.state == Run.State.ACTIVE else {"HX-Refresh": "true"}
        return HttpResponse(render(request, "scoring/progress.html", context).content, headers=ended)
    context["siblings"] = found.grid.runs.count() - 1
    context["adjustable"] = kind.get_adjustable_values(found)
    try:
        require_details(actor, found)
    except Blinded as blinded:
        context["hidden"] = blinded.hidden
    else:
        errors = found.units.exclude(outcome__in=["", OK]).order_by("pk")
        context["errors"] = errors.values("key", "outcome", "message")[:MAX_ERRORS_SHOWN]
        if found.report is not None:
            context |= {"report": found.report, "reported": True, **kind.context(request, actor, found)}
            context["baselines"] = run_baselines(actor, found)
    return render(request, "scoring/run.html", context)


@page(CURATORS, "POST")
def control(request: HttpRequest, actor: Member, pk: int, action: str) -> HttpResponse:
    found = get_object_or_404(runs_of(actor), pk=pk)
    names = find_kind(found.kind).adjustable
    steer(actor, found, action, {name: request.POST[name] or None for name in names if name in request.POST})
    return go(actor, "run", pk)


urlpatterns = [
    path("runs/", runs, name="runs"),
    path("runs/new/<slug:name>/", start, name="run-start"),
    path("runs/<int:pk>/", run, name="run"),
    path("runs/<int:pk>/control/<slug:action>/", control, name="run-control"),
]
