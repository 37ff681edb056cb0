"""The analysis of a CalBrief, diagnostic or strength run, and its briefings pack by pack."""

from django.http import HttpResponse
from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import ProjectView
from accounts.exports import FORMATS
from accounts.models import EVALUATORS
from scoring.calbrief.finished import analysis, briefed_pack, finished
from scoring.downloads import briefing_chart, briefing_table
from scoring.models import Run
from scoring.release_warnings import add_warnings_to_report

RESAMPLE = OpenApiParameter("resample", str, enum=["packs", "items"], description="For a diagnostic's split.")


class PackRunAnalysis(ProjectView[Run]):
    access = {"GET": EVALUATORS}

    @extend_schema(parameters=[RESAMPLE], responses=dict)
    def get(self, request: Request, project: str, pk: int) -> Response:
        """The report as its page shows it. A diagnostic's covers all the models that were started with it."""
        return Response(analysis(self.actor, pk, request.query_params))


class PackRunTable(ProjectView[Run]):
    access = {"GET": EVALUATORS}

    @extend_schema(
        parameters=[RESAMPLE, OpenApiParameter("style", str, "path", enum=list(FORMATS))],
        responses={(200, each.content_type.split(";")[0]): str for each in FORMATS.values()},
    )
    def get(self, request: Request, project: str, pk: int, name: str, style: str) -> HttpResponse:
        """split, methods, scores, brier, reliability, raters, policies, rules or shortened."""
        return briefing_table(analysis(self.actor, pk, request.query_params), name, style)


class PackRunChart(ProjectView[Run]):
    access = {"GET": EVALUATORS}

    @extend_schema(parameters=[RESAMPLE], responses={(200, "image/svg+xml"): str})
    def get(self, request: Request, project: str, pk: int, name: str) -> HttpResponse:
        """reliability, or split- and a prompt's version, as in split-v1_unbiased."""
        return briefing_chart(analysis(self.actor, pk, request.query_params), name)


class BriefedPack(ProjectView[Run]):
    access = {"GET": EVALUATORS}

    @extend_schema(parameters=[OpenApiParameter("id", str, required=True)], responses=dict)
    def get(self, request: Request, project: str, pk: int) -> Response:
        """One pack: its graph and, for each conclusion, every system's answer and the rule that fired."""
        run, kind = finished(self.actor, pk)
        pack = briefed_pack(run, kind, request.query_params.get("id", ""))
        return Response(add_warnings_to_report(pack, run))


urlpatterns = [
    path("runs/<int:pk>/analysis/", PackRunAnalysis.as_view()),
    path("runs/<int:pk>/analysis/tables/<slug:name>/<slug:style>/", PackRunTable.as_view()),
    path("runs/<int:pk>/analysis/charts/<slug:name>/", PackRunChart.as_view()),
    path("runs/<int:pk>/packs/one/", BriefedPack.as_view()),
]
