"""Submissions, and each release's audit and leaderboard."""

from typing import Any, Literal

from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.models import CURATORS, EVALUATORS
from accounts.web import whole_number
from annotation.formats.files import validated
from benchmark.api.releases import ReleaseView
from benchmark.audit.results import Audit
from benchmark.notices import WARNINGS_HELP, get_release_warnings
from scoring.actions.runs import RunRequest, start_runs
from scoring.api.runs import RunWithTotalsSerializer, StartingView
from scoring.audits import release_audit
from scoring.kinds.submission import Submission, SubmissionConfig
from scoring.leaderboard.board import OUTCOMES, SPLITS, AnsweredItem, Board, BoardHead, Contrast, Standing
from scoring.leaderboard.predictions import SubmittedPrediction

_BOARD = [
    OpenApiParameter("task", str, description="A scheme's id, or empty for ranking. Defaults to the first."),
    OpenApiParameter("split", str, enum=SPLITS),
    OpenApiParameter("page", int),
    OpenApiParameter("page_size", int),
]


class SubmissionRequest(SubmissionConfig):
    predictions: list[SubmittedPrediction]
    release: int | None = Field(default=None, description="A version. Defaults to the latest.")
    split: Literal["", "dev", "test"] = Field(default="", description="Defaults to the whole release.")


class _Paged(BaseModel):
    count: int
    next: str | None
    previous: str | None
    release_warnings: list[str] = Field(description=WARNINGS_HELP)


class AuditWithWarnings(Audit):
    release_warnings: list[str] = Field(default_factory=list, description=WARNINGS_HELP)


class LeaderboardPage(BoardHead, _Paged):
    results: list[Standing]


class ContrastPage(Contrast, _Paged):
    results: list[AnsweredItem]


class MissedPage(_Paged):
    systems: list[Standing]
    results: list[AnsweredItem]


class Submissions(StartingView):
    access = {"POST": EVALUATORS}

    @extend_schema(
        request=SubmissionRequest,
        responses={201: RunWithTotalsSerializer},
        parameters=[OpenApiParameter("Idempotency-Key", str, "header")],
    )
    def post(self, request: Request, project: str) -> Response:
        """Scores predictions, and answers with a finished run. Its `totals` hold the metrics."""
        config = validated(SubmissionRequest, request.data).model_dump(exclude_none=True)
        scope = {"release": config.pop("release", None), "split": config.pop("split")}
        wanted = validated(RunRequest, {"kind": Submission.name, "configs": [config], **scope})
        [run] = start_runs(self.actor, wanted, request.headers.get("Idempotency-Key", ""))
        return Response(RunWithTotalsSerializer(run, context={"actor": self.actor}).data, 201)


class ReleaseAudit(ReleaseView):
    access = {"GET": EVALUATORS}

    @extend_schema(responses=AuditWithWarnings)
    def get(self, request: Request, project: str, pk: int) -> Response:
        """The shortcut audit, with runs' question-blind scores. Tokens get none if a split is hidden."""
        release = self.get_object()
        audit = release_audit(self.actor, release).model_dump(mode="json")
        warnings = get_release_warnings(release)
        return Response(audit | {"release_warnings": warnings} if warnings else audit)


class BoardView(ReleaseView):
    access = {"GET": EVALUATORS}

    def board(self) -> Board:
        return Board(self.actor, self.get_object(), self.request.query_params)

    def paged(self, board: Board, rows: Any, head: dict[str, Any]) -> Response:
        response = self.get_paginated_response(
            [row.model_dump() for row in self.paginate_queryset(rows) or []]
        )
        response.data = head | {"release_warnings": board.warnings} | response.data
        return response


class Leaderboard(BoardView):
    @extend_schema(parameters=_BOARD, responses=LeaderboardPage)
    def get(self, request: Request, project: str, pk: int) -> Response:
        """Runs and submissions, best first. On a hidden split, tokens see those that answered 90% of it."""
        board = self.board()
        return self.paged(board, board.standings, board.head().model_dump())


class LeaderboardComparison(BoardView):
    @extend_schema(
        parameters=[
            *_BOARD,
            *(OpenApiParameter(side, int, required=True) for side in ("first", "second")),
            OpenApiParameter("show", str, enum=list(OUTCOMES), description="Defaults to where they differ."),
        ],
        responses=ContrastPage,
    )
    def get(self, request: Request, project: str, pk: int) -> Response:
        """Two entries, item by item. A token can compare its own, but not on a hidden split."""
        query = request.query_params
        first, second = whole_number(query, "first"), whole_number(query, "second")
        board = self.board()
        contrast, items = board.compare(first, second, query.get("show", ""))
        return self.paged(board, items, contrast.model_dump())


class LeaderboardMisses(BoardView):
    access = {"GET": CURATORS}

    @extend_schema(parameters=_BOARD, responses=MissedPage)
    def get(self, request: Request, project: str, pk: int) -> Response:
        """The items that two or more systems answered, and none got right."""
        board = self.board()
        systems, items = board.missed()
        return self.paged(board, items, {"systems": [each.model_dump() for each in systems]})


urlpatterns = [
    path("submissions/", Submissions.as_view()),
    path("releases/<int:pk>/audit/", ReleaseAudit.as_view()),
    path("releases/<int:pk>/leaderboard/", Leaderboard.as_view()),
    path("releases/<int:pk>/leaderboard/compare/", LeaderboardComparison.as_view()),
    path("releases/<int:pk>/leaderboard/missed/", LeaderboardMisses.as_view()),
]
