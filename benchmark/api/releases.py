"""Releases: listing, publishing and withdrawing."""

from dataclasses import asdict, dataclass
from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from pydantic import RootModel
from rest_framework import serializers
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.api.base import Detail, Listing, ProjectView, parsed
from accounts.models import ADMINS, CURATORS, EVALUATORS
from accounts.queues import DEFAULT, is_served
from annotation.formats.files import validated
from benchmark.access import gets_public_view, releases_for, require_gold
from benchmark.actions.publishing import (
    MAX_REASON_LENGTH,
    cancel_publication,
    request_release,
    usual_options,
    withdraw_release,
)
from benchmark.disclosure.forecast import DisclosureForecast, forecast_disclosure
from benchmark.disclosure.tracking import get_disclosure
from benchmark.format import json_schema
from benchmark.models import Publication, Release, ReleaseFile, SplitDisclosure, Withdrawal
from benchmark.notices import WARNINGS_HELP, get_release_warnings
from benchmark.options import Options
from benchmark.readiness import Readiness, readiness
from benchmark.summary import Summary


class WithdrawalSerializer(serializers.ModelSerializer[Withdrawal]):
    reason = serializers.CharField(max_length=MAX_REASON_LENGTH)

    class Meta:
        model = Withdrawal
        fields = ["reason", "at"]
        read_only_fields = ["at"]


class ReleaseFileSerializer(serializers.ModelSerializer[ReleaseFile]):
    class Meta:
        model = ReleaseFile
        fields = ["public", "sha256", "size"]


class SplitDisclosureSerializer(serializers.ModelSerializer[SplitDisclosure]):
    versions = serializers.ListField(child=serializers.IntegerField())

    class Meta:
        model = SplitDisclosure
        fields = ["item_count", "disclosed_count", "versions"]


class ReleaseSerializer(serializers.ModelSerializer[Release]):
    file = serializers.SerializerMethodField(help_text="The file that you would download.")
    content_hash = serializers.SerializerMethodField(help_text="Null if some of the gold is hidden from you.")
    withdrawal = WithdrawalSerializer(allow_null=True)
    disclosure = serializers.SerializerMethodField(
        help_text="How much of a hidden split's gold was open in any version. Null unless `hidden`."
    )
    release_warnings = serializers.SerializerMethodField(help_text=WARNINGS_HELP)

    class Meta:
        model = Release
        fields = [
            *("id", "version", "published_at", "notes", "licence", "url", "creator", "citation", "notice"),
            *(
                "packs",
                "hypothesis_sets",
                "seed",
                "dev_percent",
                "hidden",
                "full_texts",
                "content_hash",
                "file",
                "withdrawal",
                "disclosure",
                "release_warnings",
            ),
        ]

    @extend_schema_field(ReleaseFileSerializer)
    def get_file(self, release: Release) -> Any:
        public = gets_public_view(self.context["actor"], release)
        return next(ReleaseFileSerializer(file).data for file in release.files.all() if file.public == public)

    @extend_schema_field(SplitDisclosureSerializer(allow_null=True))
    def get_disclosure(self, release: Release) -> Any:
        disclosure = get_disclosure(release)
        return SplitDisclosureSerializer(disclosure).data if disclosure else None

    def get_release_warnings(self, release: Release) -> list[str]:
        return get_release_warnings(release)

    def get_content_hash(self, release: Release) -> str | None:
        # With few hidden items, trying each answer against a hash would find the gold.
        return None if gets_public_view(self.context["actor"], release) else release.content_hash


class PublicationSerializer(serializers.ModelSerializer[Publication]):
    details = serializers.ListField(child=serializers.CharField())
    served = serializers.SerializerMethodField(help_text="Whether any worker serves the queue.")

    class Meta:
        model = Publication
        fields = ["id", "state", "release", "error", "details", "served"]

    def get_served(self, publication: Publication) -> bool:
        return is_served(DEFAULT)


@dataclass(frozen=True)
class ReadinessWithDisclosure(Readiness):
    disclosure: DisclosureForecast | None = None


class ReleaseReadiness(RootModel[ReadinessWithDisclosure]):
    pass


@dataclass(frozen=True)
class SummaryWithWarnings(Summary):
    release_warnings: list[str]


class ReleaseSummary(RootModel[SummaryWithWarnings]):
    pass


class ReleaseView(ProjectView[Release]):
    serializer_class: type[serializers.BaseSerializer[Any]] = ReleaseSerializer

    def get_queryset(self) -> QuerySet[Release]:
        return releases_for(self.actor).prefetch_related("files")


class Releases(ReleaseView, Listing[Release]):
    """The releases, newest first. Evaluation tokens do not see withdrawn ones."""

    access = {"GET": EVALUATORS, "POST": ADMINS}

    @extend_schema(request=Options, responses={202: PublicationSerializer})
    def post(self, request: Request, project: str) -> Response:
        """Asks a worker to publish. Follow the publication until it is published or has failed."""
        publication = request_release(self.actor, validated(Options, request.data))
        return Response(PublicationSerializer(publication).data, 202)


class OneRelease(ReleaseView, Detail[Release]):
    access = {"GET": EVALUATORS}


class OneReleaseSummary(ReleaseView):
    access = {"GET": CURATORS}

    @extend_schema(responses=ReleaseSummary)
    def get(self, request: Request, project: str, pk: int) -> Response:
        """Its splits, gold, agreement and provenance, in figures."""
        release = self.get_object()
        require_gold(self.actor, release)
        return Response(release.summary | {"release_warnings": get_release_warnings(release)})


class ReleaseWithdrawal(ReleaseView):
    access = {"POST": ADMINS}

    @extend_schema(request=WithdrawalSerializer)
    def post(self, request: Request, project: str, pk: int) -> Response:
        """Withdraws the release for good. It stays on record."""
        withdraw_release(self.actor, self.get_object(), parsed(WithdrawalSerializer, request.data)["reason"])
        return Response(self.get_serializer(self.get_object()).data)


class NextRelease(ProjectView[Release]):
    access = {"GET": CURATORS}

    @extend_schema(parameters=[OpenApiParameter("disclosure", bool)], responses=ReleaseReadiness)
    def get(self, request: Request, project: str) -> Response:
        """What a release made now would hold and leave out. Open disputes block it."""
        body = asdict(readiness(self.actor))
        # It reads every item's wording, which takes ten times as long as the counts.
        if request.query_params.get("disclosure") == "true":
            forecast = forecast_disclosure(self.actor, usual_options(self.actor.project).splits())
            body["disclosure"] = asdict(forecast) if forecast else None
        return Response(body)


class OnePublication(Detail[Publication]):
    """How far a request to publish has come."""

    access = {"GET": CURATORS, "DELETE": ADMINS}
    serializer_class = PublicationSerializer

    def get_queryset(self) -> QuerySet[Publication]:
        return self.actor.project.publications.all()

    def delete(self, request: Request, project: str, pk: int) -> Response:
        """Cancels it, unless it has finished."""
        cancel_publication(self.actor, self.get_object())
        return Response(status=204)


class ReleaseSchema(APIView):
    permission_classes = [AllowAny]

    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request) -> Response:
        """The JSON Schema of release files."""
        return Response(json_schema())


site_urlpatterns = [path("release-schema/", ReleaseSchema.as_view(), name="release-schema")]
urlpatterns = [
    path("releases/", Releases.as_view()),
    path("releases/next/", NextRelease.as_view()),
    path("releases/<int:pk>/", OneRelease.as_view()),
    path("releases/<int:pk>/summary/", OneReleaseSummary.as_view()),
    path("releases/<int:pk>/withdrawal/", ReleaseWithdrawal.as_view()),
    path("publications/<int:pk>/", OnePublication.as_view()),
]
