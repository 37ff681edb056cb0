"""Comparing runs on hypothesis sets, and reading a logit run set by set."""

from bisect import bisect
from collections.abc import Sequence

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from accounts.models import CURATORS, Member
from accounts.web import page, paginate
from scoring.downloads import ranking_chart, ranking_table
from scoring.logit.criteria import CRITERIA, criteria_of
from scoring.logit.executing import LogitConfig
from scoring.logit.scored_sets import finished_run, scored_set
from scoring.logit.tokens import Piece
from scoring.models import Run
from scoring.ranking.comparing import ranking_context, requested

SHADES = 5


@page(CURATORS)
def comparison(request: HttpRequest, actor: Member) -> HttpResponse:
    runs, report = requested(actor, request.GET)
    context = {"runs": runs, "release": runs[0].release, **ranking_context(request.GET, report)}
    return render(request, "scoring/comparison.html", context)


@page(CURATORS)
def table(request: HttpRequest, actor: Member, name: str, style: str) -> HttpResponse:
    return ranking_table(requested(actor, request.GET)[1], name, style, for_excel=True)


@page(CURATORS)
def chart(request: HttpRequest, actor: Member, name: str) -> HttpResponse:
    return ranking_chart(requested(actor, request.GET)[1], name)


@page(CURATORS)
def sets(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    run, rows = finished_run(actor, pk)
    criteria, by = _criteria(request, run)
    show, words = request.GET.get("show", ""), request.GET.get("q", "").strip().casefold()
    rows = [row for row in rows if words in f"{row['id']} {row['question']}".casefold()]
    if show == "missed":
        rows = sorted((row for row in rows if row["ranks"][by][1] > 1), key=lambda row: -row["ranks"][by][1])
    elif show == "near":
        rows = [row for row in rows if by in row["near_ties"]]
    shown = paginate(request, rows, 50)
    context = {"run": run, "rows": shown.rows, "page": shown, "criteria": criteria, "by": by, "show": show}
    return render(request, "scoring/sets.html", context | {"total": len(rows)})


@page(CURATORS)
def one_set(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    run, rows = finished_run(actor, pk)
    criteria, by = _criteria(request, run)
    scored = scored_set(run, rows, request.GET.get("id", ""))
    shaded_by = "nll" if "nll" in criteria and by != "raw" else "raw"
    values = (getattr(piece, shaded_by) for each in scored.candidates for piece in each.pieces)
    ordered = sorted(value for value in values if value is not None)
    steps = [ordered[len(ordered) * step // SHADES] for step in range(1, SHADES)] if ordered else []
    ids = [None, *(row["id"] for row in rows), None]
    place = ids.index(scored.id)
    context = {
        "run": run,
        "set": scored,
        "criteria": criteria,
        "by": by,
        "shaded_by": CRITERIA[shaded_by],
        "steps": steps,
        "candidates": [
            (each, _shaded(each.pieces, shaded_by, steps))
            for each in sorted(scored.candidates, key=lambda each: each.ranks[by])
        ],
        "previous": ids[place - 1],
        "next": ids[place + 1],
    }
    return render(request, "scoring/set.html", context)


def _criteria(request: HttpRequest, run: Run) -> tuple[dict[str, str], str]:
    """The run's criteria with their titles, and the chosen one."""
    names = criteria_of(LogitConfig(**run.config))
    by = request.GET.get("by", "")
    return {name: CRITERIA[name] for name in names}, by if by in names else names[0]


def _shaded(pieces: Sequence[Piece], field: str, steps: Sequence[float]) -> SafeString:
    values = ((getattr(piece, field), piece.text) for piece in pieces)
    parts = (
        (0, "", text) if value is None else (bisect(steps, value), f"{value:.2f}", text)
        for value, text in values
    )
    return format_html_join("", '<span class="s{}" title="{}">{}</span>', parts)


urlpatterns = [
    path("runs/compare/", comparison, name="run-comparison"),
    path("runs/compare/tables/<slug:name>/<slug:style>/", table, name="run-table"),
    path("runs/compare/charts/<slug:name>/", chart, name="run-chart"),
    path("runs/<int:pk>/sets/", sets, name="run-sets"),
    path("runs/<int:pk>/sets/one/", one_set, name="run-set"),
]
