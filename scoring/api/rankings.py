"""Comparing runs on hypothesis sets, and a logit run's scores set by set."""

import datetime
from dataclasses import asdict

from django.http import HttpResponse
from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import ProjectView
from accounts.exports import FORMATS
from accounts.models import EVALUATORS
from metrics.ranking import TIE_RULES
from scoring.downloads import ranking_chart, ranking_table
from scoring.logit.scored_sets import finished_run, scored_set
from scoring.models import Run
from scoring.ranking.comparing import requested
from scoring.ranking.tables import CHARTS, TABLES
from scoring.release_warnings import add_warnings_to_report

COMPARED = [
    OpenApiParameter("run", int, required=True, many=True, explode=True),
    OpenApiParameter("ties", str, enum=TIE_RULES),
    OpenApiParameter("cutoff", datetime.date, description="A training cut-off, for models that have none."),
]


class RankingComparison(ProjectView[Run]):
    access = {"GET": EVALUATORS}

    @extend_schema(parameters=COMPARED, responses=dict)
    def get(self, request: Request, project: str) -> Response:
        """One report over runs that ranked the same sets. Evaluation tokens get none on a hidden split."""
        return Response(requested(self.actor, request.query_params)[1])


class RankingTable(ProjectView[Run]):
    access = {"GET": EVALUATORS}

    @extend_schema(
        parameters=[
            *COMPARED,
            OpenApiParameter("name", str, "path", enum=list(TABLES)),
            OpenApiParameter("style", str, "path", enum=list(FORMATS)),
        ],
        responses={(200, each.content_type.split(";")[0]): str for each in FORMATS.values()},
    )
    def get(self, request: Request, project: str, name: str, style: str) -> HttpResponse:
        """One of the comparison's tables."""
        return ranking_table(requested(self.actor, request.query_params)[1], name, style)


class RankingChart(ProjectView[Run]):
    access = {"GET": EVALUATORS}

    @extend_schema(
        parameters=[*COMPARED, OpenApiParameter("name", str, "path", enum=list(CHARTS))],
        responses={(200, "image/svg+xml"): str},
    )
    def get(self, request: Request, project: str, name: str) -> HttpResponse:
        """One of the comparison's charts."""
        return ranking_chart(requested(self.actor, request.query_params)[1], name)


class LogitSet(ProjectView[Run]):
    access = {"GET": EVALUATORS}

    @extend_schema(parameters=[OpenApiParameter("id", str, required=True)], responses=dict)
    def get(self, request: Request, project: str, pk: int) -> Response:
        """One set of a logit run: each candidate's scores and ranks, and its text token by token."""
        run, rows = finished_run(self.actor, pk)
        scored = scored_set(run, rows, request.query_params.get("id", ""))
        return Response(add_warnings_to_report(asdict(scored), run))


urlpatterns = [
    path("runs/compare/", RankingComparison.as_view()),
    path("runs/compare/tables/<slug:name>/<slug:style>/", RankingTable.as_view()),
    path("runs/compare/charts/<slug:name>/", RankingChart.as_view()),
    path("runs/<int:pk>/sets/one/", LogitSet.as_view()),
]
