"""Runs of any kind: starting, following and steering them, and their results."""

from dataclasses import asdict
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import Detail, Listing, ProjectView, parsed
from accounts.errors import Conflict
from accounts.models import EVALUATORS
from accounts.web import whole_number
from annotation.formats.files import validated
from benchmark.notices import WARNINGS_HELP
from scoring.access import progress_for, public_totals, require_details, runs_of
from scoring.actions.runs import CONTROLS, RunRequest, forecast_runs, start_runs, steer
from scoring.allowance import OverAllowance
from scoring.audits import run_baselines
from scoring.kinds import all_kinds
from scoring.models import Run, Unit
from scoring.release_warnings import add_warnings_to_report, get_run_warnings
from scoring.units import OK


class RunProgressSerializer(serializers.Serializer[Any]):
    status = serializers.CharField(
        help_text="The state, with active told apart: queued, running, summarising."
    )
    total = serializers.IntegerField()
    ok = serializers.IntegerField()
    errors = serializers.IntegerField()  # type: ignore[assignment]
    cost = serializers.FloatField(help_text="In dollars. Zero while the run's results are hidden from you.")
    seconds_left = serializers.FloatField(allow_null=True)
    warning = serializers.CharField()


class RunSerializer(serializers.ModelSerializer[Run]):
    release = serializers.IntegerField(source="release.version", allow_null=True, default=None)
    release_warnings = serializers.SerializerMethodField(help_text=WARNINGS_HELP)
    progress = serializers.SerializerMethodField()

    class Meta:
        model = Run
        fields = [
            *("id", "grid", "kind", "name", "config", "release", "release_warnings", "split", "limit"),
            *("state", "message", "progress", "provenance", "created_at", "finished_at"),
        ]

    def get_release_warnings(self, run: Run) -> list[str]:
        return get_run_warnings([run])

    @extend_schema_field(RunProgressSerializer)
    def get_progress(self, run: Run) -> dict[str, Any]:
        found = self.context.get("progress") or progress_for(self.context["actor"], [run], estimate=True)
        return asdict(found[run.pk])


class RunWithTotalsSerializer(RunSerializer):
    totals = serializers.SerializerMethodField(
        help_text="The metrics over the whole run, from the last time that it finished."
    )
    baselines = serializers.SerializerMethodField(
        help_text="The audit's best baseline for each of its tasks."
    )

    class Meta(RunSerializer.Meta):
        fields = [*RunSerializer.Meta.fields, "totals", "baselines"]

    def get_baselines(self, run: Run) -> list[dict[str, Any]]:
        return [each.model_dump() for each in run_baselines(self.context["actor"], run)]

    def get_totals(self, run: Run) -> dict[str, Any] | None:
        return public_totals(self.context["actor"], run)


class StartedRunsSerializer(serializers.Serializer[Any]):
    runs = RunWithTotalsSerializer(many=True)


class RunKindSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    title = serializers.CharField()
    description = serializers.CharField()
    config = serializers.DictField(help_text="The JSON Schema of its config.")


class RunForecastSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    units = serializers.IntegerField()
    text = serializers.CharField()
    cost = serializers.FloatField(allow_null=True)


class RunChangesSerializer(serializers.Serializer[Any]):
    changes = serializers.DictField(required=False, help_text="On resuming: new values, such as a budget.")


class UnitSerializer(serializers.ModelSerializer[Unit]):
    class Meta:
        model = Unit
        fields = ["id", "key", "outcome", "message", "output", "cost", "attempt", "finished_at"]


class RunKinds(ProjectView[Run]):
    access = {"GET": EVALUATORS}
    pagination_class = None

    @extend_schema(responses=RunKindSerializer(many=True))
    def get(self, request: Request, project: str) -> Response:
        """The kinds of run that you may start."""
        return Response(
            [
                {
                    "name": kind.name,
                    "title": kind.title,
                    "description": kind.description,
                    "config": kind.config.model_json_schema(),
                }
                for kind in all_kinds().values()
                if self.actor.role in kind.access
            ]
        )


class StartingView(ProjectView[Run]):
    def handle_exception(self, exc: Exception) -> Response:
        response = super().handle_exception(exc)
        if isinstance(exc, OverAllowance):
            response["Retry-After"] = exc.seconds
        return response


class Runs(StartingView, Listing[Run]):
    access = {"GET": EVALUATORS, "POST": EVALUATORS}
    serializer_class = RunSerializer

    def get_queryset(self) -> QuerySet[Run]:
        runs = runs_of(self.actor).select_related("release__withdrawal", "release__disclosure")
        runs = runs.defer("report", "public", "release__summary")
        for name, field in [("grid", "grid"), ("release", "release__version")]:
            if number := whole_number(self.request.query_params, name):
                runs = runs.filter(**{field: number})
        return runs.order_by("-grid", "pk")

    @extend_schema(parameters=[OpenApiParameter("grid", int), OpenApiParameter("release", int)])
    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """The project's runs, newest first. A token sees its own, except on withdrawn releases."""
        runs = list(self.paginate_queryset(self.get_queryset()) or [])
        context = {"progress": progress_for(self.actor, runs)}
        return self.get_paginated_response(RunSerializer(runs, many=True, context=context).data)

    @extend_schema(
        request=RunRequest,
        responses={201: StartedRunsSerializer},
        parameters=[OpenApiParameter("Idempotency-Key", str, "header")],
    )
    def post(self, request: Request, project: str) -> Response:
        """Starts a run for each config. Sending the same Idempotency-Key again gives the same runs."""
        wanted = validated(RunRequest, request.data)
        runs = start_runs(self.actor, wanted, request.headers.get("Idempotency-Key", ""))
        return Response(StartedRunsSerializer({"runs": runs}, context={"actor": self.actor}).data, 201)


class RunForecasts(ProjectView[Run]):
    access = {"POST": EVALUATORS}
    pagination_class = None

    @extend_schema(request=RunRequest, responses=RunForecastSerializer(many=True))
    def post(self, request: Request, project: str) -> Response:
        """What a request would run, and what it would cost. Nothing is started."""
        return Response(
            [asdict(each) for each in forecast_runs(self.actor, validated(RunRequest, request.data))]
        )


class OneRun(Detail[Run]):
    """The run, its progress and, once it is finished, its totals."""

    access = {"GET": EVALUATORS}
    serializer_class = RunWithTotalsSerializer

    def get_queryset(self) -> QuerySet[Run]:
        return runs_of(self.actor).defer("report")


class RunControl(ProjectView[Run]):
    access = {"POST": EVALUATORS}

    @extend_schema(
        request=RunChangesSerializer,
        responses=RunWithTotalsSerializer,
        parameters=[OpenApiParameter("action", str, "path", enum=list(CONTROLS))],
    )
    def post(self, request: Request, project: str, pk: int, action: str) -> Response:
        """Cancels or resumes the run, retries its errors, or summarises it again."""
        run = get_object_or_404(runs_of(self.actor), pk=pk)
        steer(self.actor, run, action, parsed(RunChangesSerializer, request.data).get("changes", {}))
        run.refresh_from_db()
        return Response(RunWithTotalsSerializer(run, context={"actor": self.actor}).data)


class RunReport(ProjectView[Run]):
    access = {"GET": EVALUATORS}

    @extend_schema(responses=dict)
    def get(self, request: Request, project: str, pk: int) -> Response:
        """The whole report, in its kind's shape. Evaluation tokens get none that covers a hidden split."""
        run = get_object_or_404(runs_of(self.actor), pk=pk)
        require_details(self.actor, run)
        if run.report is None:
            raise Conflict(f"This run is {run.state}, and has no report yet.")
        return Response(add_warnings_to_report(run.report, run))


class RunUnits(Listing[Unit]):
    access = {"GET": EVALUATORS}
    serializer_class = UnitSerializer

    def get_queryset(self) -> QuerySet[Unit]:
        run = get_object_or_404(runs_of(self.actor).defer("report"), pk=self.kwargs["pk"])
        require_details(self.actor, run)
        units = run.units.defer("input", "detail").order_by("pk")
        return (
            units.exclude(outcome__in=["", OK])
            if self.request.query_params.get("errors") == "true"
            else units
        )

    @extend_schema(parameters=[OpenApiParameter("errors", bool)])
    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Each unit's result. Evaluation tokens get none from a run that covers a hidden split."""
        return self.list(request)


urlpatterns = [
    path("runs/", Runs.as_view()),
    path("runs/kinds/", RunKinds.as_view()),
    path("runs/forecast/", RunForecasts.as_view()),
    path("runs/<int:pk>/", OneRun.as_view()),
    path("runs/<int:pk>/report/", RunReport.as_view()),
    path("runs/<int:pk>/units/", RunUnits.as_view()),
    path("runs/<int:pk>/control/<slug:action>/", RunControl.as_view()),
]
