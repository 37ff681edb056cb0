"""A release's file, its exports and its differences from another."""

from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.models import EVALUATORS
from accounts.queues import DEFAULT, is_served
from benchmark.api.releases import ReleaseView
from benchmark.diff import TITLES
from benchmark.downloads import diff_for, export_for, file_for, send
from benchmark.exports import FORMATS
from benchmark.options import CROISSANT_FIELDS

_UNCHANGED = OpenApiResponse(description="The file still has the ETag in If-None-Match.")
_ATTRIBUTION = [
    OpenApiParameter(name, str, description="For a release that does not state it. Croissant requires it.")
    for name in CROISSANT_FIELDS
]


class NotReadySerializer(serializers.Serializer[Any]):
    served = serializers.BooleanField(help_text="Whether any worker serves the queue.")


class ReleaseChangeSerializer(serializers.Serializer[Any]):
    what = serializers.ChoiceField(list(TITLES))
    item = serializers.CharField()
    field = serializers.CharField(allow_blank=True)
    old = serializers.CharField(allow_null=True, allow_blank=True)
    new = serializers.CharField(allow_null=True, allow_blank=True)


class ReleaseDownload(ReleaseView):
    access = {"GET": EVALUATORS}

    @extend_schema(responses={200: OpenApiTypes.OBJECT, 304: _UNCHANGED})
    def get(self, request: Request, project: str, pk: int) -> HttpResponseBase:
        """The file, whose ETag is its SHA-256. Evaluation tokens get none of a hidden split's gold."""
        release = self.get_object()
        return send(request, release, file_for(self.actor, release))


class ReleaseExport(ReleaseView):
    access = {"GET": EVALUATORS}

    @extend_schema(
        parameters=[OpenApiParameter("kind", str, "path", enum=list(FORMATS)), *_ATTRIBUTION],
        responses={(200, "*/*"): OpenApiTypes.BINARY, 202: NotReadySerializer, 304: _UNCHANGED},
    )
    def get(self, request: Request, project: str, pk: int, kind: str) -> HttpResponseBase:
        """A zip archive or a workbook. While a worker makes it, the answer is 202: ask again."""
        release = self.get_object()
        made = export_for(self.actor, release, kind, request.query_params)
        return send(request, release, made) if made else _not_ready()


class ReleaseChanges(ReleaseView):
    access = {"GET": EVALUATORS}

    @extend_schema(responses={200: ReleaseChangeSerializer(many=True), 202: NotReadySerializer})
    def get(self, request: Request, project: str, pk: int, old: int) -> Response:
        """What changed since the release `old`. While a worker is at it, the answer is 202: ask again."""
        found = diff_for(self.actor, get_object_or_404(self.get_queryset(), pk=old), self.get_object())
        if found is None:
            return _not_ready()
        return self.get_paginated_response(self.paginate_queryset(found["changes"]))


def _not_ready() -> Response:
    return Response({"served": is_served(DEFAULT)}, 202, headers={"Retry-After": "1"})


urlpatterns = [
    path("releases/<int:pk>/file/", ReleaseDownload.as_view()),
    path("releases/<int:pk>/exports/<slug:kind>/", ReleaseExport.as_view()),
    path("releases/<int:pk>/changes-since/<int:old>/", ReleaseChanges.as_view()),
]
