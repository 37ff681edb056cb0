"""The leaderboard, two of its entries item by item, and the items that every system misses."""

from collections import Counter

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path
from django.utils.http import urlencode

from accounts.models import CURATORS, Member
from accounts.web import Sliceable, page, paginate, whole_number
from benchmark.access import releases_for
from scoring.leaderboard.answer_key import METRICS
from scoring.leaderboard.board import LEVEL, OUTCOMES, Board
from scoring.units import Json

ROWS = 50


@page(CURATORS)
def leaderboard(request: HttpRequest, actor: Member) -> HttpResponse:
    releases = list(releases_for(actor))
    if not releases:
        return render(request, "scoring/leaderboard/board.html")
    board = _board(request, actor)
    context = {"releases": releases, "missed": len(board.missed()[1]), **_paged(request, board.standings)}
    return _render(request, "board", board, context)


@page(CURATORS)
def compare(request: HttpRequest, actor: Member) -> HttpResponse:
    board, show = _board(request, actor), request.GET.get("show", "")
    first, second = whole_number(request.GET, "first"), whole_number(request.GET, "second")
    contrast, items = board.compare(first, second, show)
    context = {
        "contrast": contrast,
        "pair": [contrast.first, contrast.second],
        "clear": contrast.p is not None and contrast.p < LEVEL,
        "outcomes": OUTCOMES,
        "show": show,
    }
    return _render(request, "compare", board, context | _paged(request, items))


@page(CURATORS)
def missed(request: HttpRequest, actor: Member) -> HttpResponse:
    board = _board(request, actor)
    systems, items = board.missed()
    paged = _paged(request, items)
    rows = [(item, Counter(filter(None, item.answers)).most_common(4)) for item in paged["rows"]]
    return _render(
        request, "missed", board, paged | {"rows": rows, "systems": len(systems), "total": len(items)}
    )


def _board(request: HttpRequest, actor: Member) -> Board:
    releases = releases_for(actor)
    latest = releases.filter(withdrawal=None).first() or releases.first()
    version = whole_number(request.GET, "release", latest.version if latest else 0)
    return Board(actor, get_object_or_404(releases, version=version), request.GET)


def _paged(request: HttpRequest, rows: Sliceable[object]) -> Json:
    shown = paginate(request, rows, ROWS)
    return {"rows": shown.rows, "page": shown}


def _render(request: HttpRequest, name: str, board: Board, context: Json) -> HttpResponse:
    names = ["accuracy", "macro_f1"] if board.task else ["hit@1", "hit@5", "mrr", "pairwise"]
    shared = {
        "board": board,
        "head": board.head(),
        "metrics": {key: METRICS[key] for key in names},
        "headline": METRICS[names[0]],
        "where": urlencode({"release": board.release.version, "task": board.task, "split": board.split}),
    }
    return render(request, f"scoring/leaderboard/{name}.html", shared | context)


urlpatterns = [
    path("leaderboard/", leaderboard, name="leaderboard"),
    path("leaderboard/compare/", compare, name="leaderboard-compare"),
    path("leaderboard/missed/", missed, name="leaderboard-missed"),
]
