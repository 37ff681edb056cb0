"""Progress by round, person and pack. No label's value is read."""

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
from annotation.actions.rounds import take_back
from annotation.models import Pack, Slot
from annotation.study import progress


class RoundProgressSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="round.pk")
    name = serializers.CharField(source="round.name")
    items = serializers.IntegerField()
    items_done = serializers.IntegerField()
    labels = serializers.IntegerField(help_text="How many the round asks for.")
    labels_done = serializers.IntegerField()


class PersonProgressSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="member.pk")
    name = serializers.CharField(source="member.name")
    labels = serializers.IntegerField(help_text="Handed in.")
    packs = serializers.IntegerField(help_text="Handed in.")
    in_hand = serializers.IntegerField()
    seconds = serializers.FloatField(help_text="A pause counts as ten minutes at most.")


class ProgressSerializer(serializers.Serializer[Any]):
    rounds = RoundProgressSerializer(many=True)
    people = PersonProgressSerializer(many=True)


class PlaceSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="slot.pk")
    state = serializers.ChoiceField(["free", "in_hand", "lapsed", "handed_in"])
    holder = serializers.IntegerField(source="slot.holder_id", allow_null=True)
    taken_at = serializers.DateTimeField(source="slot.taken_at", allow_null=True)
    last_active = serializers.DateTimeField(allow_null=True)
    handed_in_at = serializers.DateTimeField(source="slot.handed_in_at", allow_null=True)
    seconds = serializers.FloatField(source="slot.seconds")


class PackProgressSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="pack.pk")
    key = serializers.CharField(source="pack.key")
    items = serializers.IntegerField()
    waiting = serializers.IntegerField(help_text="Items that need more labels.")
    slots = PlaceSerializer(source="places", many=True)


class ProgressFilterSerializer(serializers.Serializer[Any]):
    member = serializers.IntegerField(required=False, help_text="Only packs that this member has or had.")
    unfinished = serializers.BooleanField(required=False)


class TakeBackSerializer(serializers.Serializer[Any]):
    holder = serializers.IntegerField(help_text="The member whom you expect to hold it.")


class StudyProgress(ProjectView[Any]):
    access = {"GET": CURATORS}

    @extend_schema(responses=ProgressSerializer)
    def get(self, request: Request, project: str) -> Response:
        """How far each round and each person has got."""
        found = {
            "rounds": progress.of_rounds(self.actor.project),
            "people": progress.of_people(self.actor.project),
        }
        return Response(ProgressSerializer(found).data)


class ProgressByPack(Listing[Pack]):
    access = {"GET": CURATORS}
    serializer_class = PackProgressSerializer

    def get_queryset(self) -> QuerySet[Pack]:
        return progress.packs(
            self.actor.project, **parsed(ProgressFilterSerializer, self.request.query_params)
        )

    @extend_schema(parameters=[ProgressFilterSerializer])
    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Each pack, with who holds it or has handed it in, and the time they spent."""
        packs = progress.of_packs(list(self.paginate_queryset(self.get_queryset()) or []))
        return self.get_paginated_response(PackProgressSerializer(packs, many=True).data)


class TakeBack(ProjectView[Slot]):
    access = {"POST": CURATORS}

    @extend_schema(request=TakeBackSerializer, responses={204: None})
    def post(self, request: Request, project: str, pk: int) -> Response:
        """Frees a pack that someone has in hand. Their saved answers are kept, and do not count."""
        slot = get_object_or_404(self.actor.project.slots, pk=pk)
        take_back(self.actor, slot, **parsed(TakeBackSerializer, request.data))
        return Response(status=204)


urlpatterns = [
    path("progress/", StudyProgress.as_view()),
    path("progress/packs/", ProgressByPack.as_view()),
    path("progress/slots/<int:pk>/take-back/", TakeBack.as_view()),
]
