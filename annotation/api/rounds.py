"""Rounds."""

from dataclasses import asdict
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import Listing, ProjectView, parsed
from accounts.models import CURATORS
from annotation.actions.rounds import RoundPlan, open_round, switch_round
from annotation.api.jobs import (
    PREFER,
    PendingChangeSerializer,
    build_change_response,
    finish_earlier_jobs,
)
from annotation.formats.files import validated
from annotation.models import Item, Round
from annotation.study.sampling import extent


class RoundSerializer(serializers.ModelSerializer[Round]):
    class Meta:
        model = Round
        fields = ["id", "name", "raters", "seed", "size", "pack_limit", "created_at", "closed_at"]


class RoundSwitchSerializer(serializers.Serializer[Any]):
    closed = serializers.BooleanField()


class ExtentSerializer(serializers.Serializer[Any]):
    seed = serializers.IntegerField(allow_null=True, help_text="Send it back to open exactly this round.")
    items = serializers.IntegerField()
    packs = serializers.IntegerField()
    by_scheme = serializers.DictField(child=serializers.IntegerField())


class RoundItemSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    pack = serializers.CharField(source="pack.key")
    subject = serializers.CharField(source="subject.key")
    scheme = serializers.CharField(source="scheme.key")


class Rounds(Listing[Round]):
    """The rounds. An item needs the most labels that any open round asks of it."""

    access = {"GET": CURATORS, "POST": CURATORS}
    serializer_class = RoundSerializer

    def get_queryset(self) -> QuerySet[Round]:
        return self.actor.project.rounds.all()

    @extend_schema(
        request=RoundPlan, parameters=[PREFER], responses={201: RoundSerializer, 202: PendingChangeSerializer}
    )
    def post(self, request: Request, project: str) -> Response:
        """Opens a round of everything or, with `size`, of a subset stratified by label type and pack."""
        plan = validated(RoundPlan, request.data)
        finish_earlier_jobs(request, self.actor)
        round = open_round(self.actor, plan)
        return build_change_response(request, self.actor, lambda: RoundSerializer(round).data, 201)


class RoundPreview(ProjectView[Round]):
    access = {"POST": CURATORS}

    @extend_schema(request=RoundPlan, responses=ExtentSerializer)
    def post(self, request: Request, project: str) -> Response:
        """How large a round would be. Nothing is changed."""
        plan = validated(RoundPlan, request.data)
        return Response({"seed": plan.seed, **asdict(extent(self.actor.project, plan.subset()))})


class OneRound(ProjectView[Round]):
    access = {"PATCH": CURATORS}
    serializer_class = RoundSerializer

    @extend_schema(
        request=RoundSwitchSerializer,
        parameters=[PREFER],
        responses={200: RoundSerializer, 202: PendingChangeSerializer},
    )
    def patch(self, request: Request, project: str, pk: int) -> Response:
        """Closes or reopens the round. Its labels are kept."""
        round = get_object_or_404(self.actor.project.rounds, pk=pk)
        switch_round(self.actor, round, **parsed(RoundSwitchSerializer, request.data))
        return build_change_response(request, self.actor, lambda: RoundSerializer(round).data)


class RoundItems(Listing[Item]):
    """The items that the round asks for."""

    access = {"GET": CURATORS}
    serializer_class = RoundItemSerializer

    def get_queryset(self) -> QuerySet[Item]:
        round = get_object_or_404(self.actor.project.rounds, pk=self.kwargs["pk"])
        return round.items().prefetch_related("pack", "subject", "scheme").order_by("id")


urlpatterns = [
    path("rounds/", Rounds.as_view()),
    path("rounds/preview/", RoundPreview.as_view()),
    path("rounds/<int:pk>/", OneRound.as_view()),
    path("rounds/<int:pk>/items/", RoundItems.as_view()),
]
