"""Chat-model endpoints, prompts, and a run's calls."""

import json
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import Listing, ProjectView, SiteView
from accounts.models import CURATORS, EVALUATORS
from annotation.formats.files import validated
from scoring.actions.endpoints import (
    EndpointEntry,
    change_endpoint,
    entry_of,
    register_endpoint,
    request_check,
)
from scoring.actions.prompts import NewPrompt, add_prompt
from scoring.chat.calls import listed_calls, open_run
from scoring.chat.catalogue import listed_prompts
from scoring.chat.kind import all_families
from scoring.chat.outcomes import OUTCOMES
from scoring.models.chat import Call, Endpoint, PromptVersion


class UsableEndpointSerializer(serializers.Serializer[Endpoint]):
    name = serializers.CharField()
    provider = serializers.CharField(source="settings.provider")
    model = serializers.CharField(source="settings.model")
    input_price = serializers.FloatField(source="settings.input_price", allow_null=True)
    output_price = serializers.FloatField(source="settings.output_price", allow_null=True)


class EndpointSerializer(serializers.ModelSerializer[Endpoint]):
    entry = serializers.SerializerMethodField(help_text="In the shape that registers or changes it.")

    class Meta:
        model = Endpoint
        fields = ["name", "entry", "check_state", "check_message"]

    def get_entry(self, endpoint: Endpoint) -> dict[str, Any]:
        return entry_of(endpoint)


class PromptVersionSerializer(serializers.Serializer[PromptVersion]):
    version = serializers.CharField()
    text = serializers.CharField()
    author = serializers.CharField(source="author.name", default=None, help_text="Null if it is built in.")


class PromptSerializer(serializers.Serializer[Any]):
    family = serializers.CharField()
    title = serializers.CharField()
    placeholders = serializers.DictField(child=serializers.CharField())
    versions = PromptVersionSerializer(many=True)


class CallSerializer(serializers.ModelSerializer[Call]):
    class Meta:
        model = Call
        fields = [
            *("id", "unit", "prompt", "model", "outcome", "message", "text"),
            *("input_tokens", "output_tokens", "cost", "seconds", "started_at"),
        ]


class WholeCallSerializer(CallSerializer):
    request = serializers.SerializerMethodField()

    class Meta(CallSerializer.Meta):
        fields = [*CallSerializer.Meta.fields, "request", "response"]

    def get_request(self, call: Call) -> dict[str, Any]:
        return dict(json.loads(call.request))


class Endpoints(SiteView[Endpoint]):
    pagination_class = None

    @extend_schema(responses=EndpointSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Every endpoint with its settings. For site admins who are logged in."""
        return Response(EndpointSerializer(Endpoint.objects.order_by("name"), many=True).data)

    @extend_schema(request=EndpointEntry, responses={201: EndpointSerializer})
    def post(self, request: Request) -> Response:
        """Registers an endpoint. For site admins who are logged in."""
        endpoint = register_endpoint(self.admin, validated(EndpointEntry, request.data))
        return Response(EndpointSerializer(endpoint).data, 201)


class OneEndpoint(SiteView[Endpoint]):
    @extend_schema(request=EndpointEntry, responses=EndpointSerializer)
    def put(self, request: Request, name: str) -> Response:
        """Changes or retires an endpoint. For site admins who are logged in."""
        endpoint = get_object_or_404(Endpoint, name=name)
        changed = change_endpoint(self.admin, endpoint, validated(EndpointEntry, request.data))
        return Response(EndpointSerializer(changed).data)


class EndpointTest(SiteView[Endpoint]):
    @extend_schema(request=None, responses={202: EndpointSerializer})
    def post(self, request: Request, name: str) -> Response:
        """Has a worker make one small call. The list of endpoints shows the result."""
        endpoint = get_object_or_404(Endpoint, name=name)
        request_check(self.admin, endpoint)
        return Response(EndpointSerializer(endpoint).data, 202)


class UsableEndpoints(Listing[Endpoint]):
    """The chat models that the caller's runs can name."""

    access = {"GET": EVALUATORS}
    serializer_class = UsableEndpointSerializer

    def get_queryset(self) -> QuerySet[Endpoint]:
        usable = Endpoint.objects.filter(retired=False).order_by("name")
        return usable if self.actor.is_curator else usable.filter(open_to_tokens=True)


class Prompts(ProjectView[PromptVersion]):
    access = {"GET": CURATORS, "POST": CURATORS}
    pagination_class = None

    @extend_schema(responses=PromptSerializer(many=True))
    def get(self, request: Request, project: str) -> Response:
        """Each prompt, with its built-in versions and the project's own."""
        families = all_families().values()
        versions = listed_prompts(self.actor.project_id, families)
        prompts = [
            {
                "family": family.name,
                "title": family.title,
                "placeholders": family.fields,
                "versions": [each for each in versions if each.family == family.name],
            }
            for family in families
        ]
        return Response(PromptSerializer(prompts, many=True).data)

    @extend_schema(request=NewPrompt, responses={201: PromptVersionSerializer})
    def post(self, request: Request, project: str) -> Response:
        """Adds a version. It never changes afterwards."""
        version = add_prompt(self.actor, validated(NewPrompt, request.data))
        return Response(PromptVersionSerializer(version).data, 201)


class RunCalls(Listing[Call]):
    access = {"GET": EVALUATORS}
    serializer_class = CallSerializer

    def get_queryset(self) -> QuerySet[Call]:
        query = self.request.query_params
        return listed_calls(
            open_run(self.actor, self.kwargs["pk"]), query.get("outcome", ""), query.get("unit", "")
        )

    @extend_schema(parameters=[OpenApiParameter("outcome", enum=list(OUTCOMES)), OpenApiParameter("unit")])
    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Every call, failed attempts included. One in flight has an empty outcome."""
        return self.list(request)


class OneCall(ProjectView[Call]):
    access = {"GET": EVALUATORS}

    @extend_schema(responses=WholeCallSerializer)
    def get(self, request: Request, project: str, pk: int, call_id: int) -> Response:
        """The call, with the whole request and response."""
        call = get_object_or_404(open_run(self.actor, pk).calls, pk=call_id)
        return Response(WholeCallSerializer(call).data)


site_urlpatterns = [
    path("endpoints/", Endpoints.as_view()),
    path("endpoints/<slug:name>/", OneEndpoint.as_view()),
    path("endpoints/<slug:name>/test/", EndpointTest.as_view()),
]
urlpatterns = [
    path("endpoints/", UsableEndpoints.as_view()),
    path("prompts/", Prompts.as_view()),
    path("runs/<int:pk>/calls/", RunCalls.as_view()),
    path("runs/<int:pk>/calls/<int:call_id>/", OneCall.as_view()),
]
