"""Schemes and their versions."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import Detail, Listing, parsed
from accounts.errors import Refused
from accounts.models import CURATORS, PEOPLE
from annotation.actions.schemes import save_scheme, schemes_of, switch_scheme
from annotation.api.jobs import PREFER, PendingChangeSerializer, build_change_response
from annotation.formats.content import SchemeRecord
from annotation.formats.files import validated
from annotation.models import Scheme, SchemeVersion


class SchemeLabelSerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    name = serializers.CharField()
    definition = serializers.CharField()


class StoredSchemeSerializer(serializers.ModelSerializer[Scheme]):
    id = serializers.CharField(source="key")
    labels = SchemeLabelSerializer(many=True)

    class Meta:
        model = Scheme
        fields = [*SchemeRecord.model_fields, "version", "active"]


class SchemeVersionSerializer(serializers.ModelSerializer[SchemeVersion]):
    author = serializers.CharField(source="author.name")
    question = serializers.CharField(source="text.question")
    labels = SchemeLabelSerializer(source="text.labels", many=True)
    rule = serializers.CharField(source="text.rule")
    guideline = serializers.CharField(source="text.guideline")

    class Meta:
        model = SchemeVersion
        fields = ["number", "author", "at", "question", "labels", "rule", "guideline"]


class SchemeSwitchSerializer(serializers.Serializer[Any]):
    active = serializers.BooleanField()
    version = serializers.IntegerField(required=False, help_text="Refuse if the scheme has another version.")


class RevisedScheme(SchemeRecord):
    version: int = Field(ge=1, description="The version that you edited.")
    active: bool = Field(default=True, description="Ignored, so that what GET gave can be sent back.")


class Schemes(Listing[Scheme]):
    """The questions that are asked, with their labels and guidelines."""

    access = {"GET": PEOPLE, "POST": CURATORS}
    serializer_class = StoredSchemeSerializer

    def get_queryset(self) -> QuerySet[Scheme]:
        return schemes_of(self.actor)

    @extend_schema(
        request=SchemeRecord,
        parameters=[PREFER],
        responses={201: StoredSchemeSerializer, 202: PendingChangeSerializer},
    )
    def post(self, request: Request, project: str) -> Response:
        """Adds a scheme, which is asked of every subject of its kind."""
        scheme = save_scheme(self.actor, validated(SchemeRecord, request.data))
        return build_change_response(request, self.actor, lambda: StoredSchemeSerializer(scheme).data, 201)


class OneScheme(Detail[Scheme]):
    """A scheme's current wording."""

    access = {"GET": PEOPLE, "PUT": CURATORS, "PATCH": CURATORS}
    serializer_class = StoredSchemeSerializer
    lookup_field = "key"

    def get_queryset(self) -> QuerySet[Scheme]:
        return schemes_of(self.actor)

    @extend_schema(request=RevisedScheme)
    def put(self, request: Request, project: str, key: str) -> Response:
        """Saves a new version. A label that keeps its id keeps its answers, whatever it is renamed to."""
        scheme, revised = self.get_object(), validated(RevisedScheme, request.data)
        if revised.id != scheme.key:
            raise Refused("A scheme's id cannot change.")
        record = SchemeRecord(**revised.model_dump(exclude={"version", "active"}))
        return Response(StoredSchemeSerializer(save_scheme(self.actor, record, version=revised.version)).data)

    @extend_schema(
        request=SchemeSwitchSerializer,
        parameters=[PREFER],
        responses={200: StoredSchemeSerializer, 202: PendingChangeSerializer},
    )
    def patch(self, request: Request, project: str, key: str) -> Response:
        """Switches the scheme off or on. Its labels are kept."""
        switch_scheme(self.actor, self.get_object(), **parsed(SchemeSwitchSerializer, request.data))
        return build_change_response(request, self.actor, lambda: self.get(request).data)


class SchemeVersions(Listing[SchemeVersion]):
    """Every wording that the scheme has had, newest first."""

    access = {"GET": PEOPLE}
    serializer_class = SchemeVersionSerializer

    def get_queryset(self) -> QuerySet[SchemeVersion]:
        scheme = get_object_or_404(schemes_of(self.actor), key=self.kwargs["key"])
        return scheme.versions.select_related("author").order_by("-number")


urlpatterns = [
    path("schemes/", Schemes.as_view()),
    path("schemes/<slug:key>/", OneScheme.as_view()),
    path("schemes/<slug:key>/versions/", SchemeVersions.as_view()),
]
