"""Bulk jobs, and the response of the endpoints that may start one."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from django.db.models import QuerySet
from django.urls import path, reverse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import Detail, Listing, ProjectView
from accounts.models import CURATORS, Member
from accounts.queues import DEFAULT, is_served, unserved_notice
from annotation.actions.jobs import cancel_job, get_jobs, retry_job
from annotation.bulk.jobs import finish_jobs, finish_jobs_on_commit, get_pending_jobs
from annotation.models import BulkJob

PREFER = OpenApiParameter(
    "Prefer",
    str,
    OpenApiParameter.HEADER,
    description="With `respond-async`, a large change answers 202 at once, and a worker applies it.",
)


class BulkJobSerializer(serializers.ModelSerializer[BulkJob]):
    requested_by = serializers.CharField()
    notice = serializers.SerializerMethodField(help_text="Why it makes no progress, if no worker runs.")

    class Meta:
        model = BulkJob
        fields = [
            "id",
            "kind",
            "title",
            "state",
            "pack_count",
            "done_pack_count",
            "accepted_count",
            "error",
            "notice",
            "requested_by",
            "created_at",
            "ended_at",
        ]

    def get_notice(self, job: BulkJob) -> str:
        return "" if job.ended_at or is_served(DEFAULT) else unserved_notice(DEFAULT)


class PendingChangeSerializer(serializers.Serializer[Any]):
    """The fields of the usual response, and the job that applies the change."""

    job = BulkJobSerializer()


def finish_earlier_jobs(request: Request, actor: Member) -> None:
    """Let a synchronous request start from the result of the changes before it."""
    if not _prefers_async(request) and not _runs_in_transaction(request):
        finish_jobs(actor.project)


def build_change_response(
    request: Request, actor: Member, get_body: Callable[[], Mapping[str, Any]], status: int = 200
) -> Response:
    """Answer `status` once the change has reached every pack, or else 202 with the job to poll."""
    pending_jobs = get_pending_jobs(actor.project)
    job = pending_jobs.last()
    if job and not _prefers_async(request):
        if not _runs_in_transaction(request):
            finish_jobs(actor.project)
            job = pending_jobs.filter(pk=job.pk).first()
        elif not pending_jobs.filter(state=BulkJob.State.FAILED).exists():
            finish_jobs_on_commit(actor.project)
            job = None
    if job is None:
        return Response(get_body(), status)
    location = reverse("api-job", args=[actor.project.slug, job.pk])
    return Response({**get_body(), "job": BulkJobSerializer(job).data}, 202, headers={"Location": location})


def _prefers_async(request: Request) -> bool:
    """Return whether the request has `Prefer: respond-async` (RFC 7240)."""
    return "respond-async" in re.split(r"[\s,;]+", request.headers.get("Prefer", "").lower())


def _runs_in_transaction(request: Request) -> bool:
    """`IdempotencyMiddleware` commits such a request together with its response, before sending it."""
    return request.method == "POST" and "Idempotency-Key" in request.headers


class JobView(ProjectView[BulkJob]):
    serializer_class = BulkJobSerializer

    def get_queryset(self) -> QuerySet[BulkJob]:
        return get_jobs(self.actor)


class JobList(JobView, Listing[BulkJob]):
    """The bulk changes that ran or run as jobs, newest first."""

    access = {"GET": CURATORS}


class JobDetail(JobView, Detail[BulkJob]):
    """A bulk change, with its progress."""

    access = {"GET": CURATORS}


class JobRetry(JobView):
    access = {"POST": CURATORS}

    @extend_schema(request=None)
    def post(self, request: Request, project: str, pk: int) -> Response:
        """Continues a failed job."""
        job = self.get_object()
        retry_job(self.actor, job)
        return Response(BulkJobSerializer(job).data)


class JobCancel(JobView):
    access = {"POST": CURATORS}

    @extend_schema(request=None)
    def post(self, request: Request, project: str, pk: int) -> Response:
        """Stops a job that accepts labels. What it has accepted stays gold."""
        job = self.get_object()
        cancel_job(self.actor, job)
        return Response(BulkJobSerializer(job).data)


urlpatterns = [
    path("jobs/", JobList.as_view()),
    path("jobs/<int:pk>/", JobDetail.as_view(), name="api-job"),
    path("jobs/<int:pk>/retry/", JobRetry.as_view()),
    path("jobs/<int:pk>/cancel/", JobCancel.as_view()),
]
