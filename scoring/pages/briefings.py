"""A run's briefings pack by pack, and its tables and charts as files."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from accounts.models import CURATORS, Member
from accounts.web import page
from scoring.calbrief.drawing import HEIGHT, WIDTH, draw
from scoring.calbrief.finished import analysis, briefed_pack, finished
from scoring.calbrief.graph import Graph
from scoring.downloads import briefing_chart, briefing_table


@page(CURATORS)
def pack(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    run, kind = finished(actor, pk)
    found = briefed_pack(run, kind, request.GET.get("id", ""))
    ids = [None, *(each["id"] for each in (run.report or {})["packs"]), None]
    place = ids.index(found["id"])
    context = {"run": run, "pack": found, "previous": ids[place - 1], "next": ids[place + 1]}
    if found["graph"]:
        texts = {each["name"]: each["text"] for each in (*found["papers"], *found["conclusions"])}
        context |= {"drawing": draw(Graph(**found["graph"]), texts), "width": WIDTH, "height": HEIGHT}
    return render(request, "scoring/calbrief/pack.html", context)


@page(CURATORS)
def table(request: HttpRequest, actor: Member, pk: int, name: str, style: str) -> HttpResponse:
    return briefing_table(analysis(actor, pk, request.GET), name, style, for_excel=True)


@page(CURATORS)
def chart(request: HttpRequest, actor: Member, pk: int, name: str) -> HttpResponse:
    return briefing_chart(analysis(actor, pk, request.GET), name)


urlpatterns = [
    path("runs/<int:pk>/packs/one/", pack, name="briefing-pack"),
    path("runs/<int:pk>/analysis/tables/<slug:name>/<slug:style>/", table, name="briefing-table"),
    path("runs/<int:pk>/analysis/charts/<slug:name>/", chart, name="briefing-chart"),
]
