"""Labelling. Nothing here reads anyone's labels but the caller's."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import ProjectView, parsed
from accounts.errors import Forbidden
from accounts.models import PEOPLE
from annotation.actions import labelling
from annotation.formats.content import MAX_NOTE
from annotation.models import GapProposal, Item, Label, Pack, Slot, Subject


class AnswerSerializer(serializers.Serializer[Any]):
    value = serializers.CharField(allow_blank=True, help_text="A label id, or empty to skip with a note.")
    note = serializers.CharField(allow_blank=True, default="", max_length=MAX_NOTE)
    revision = serializers.IntegerField(default=0, help_text="To correct a label, its current revision.")
    scheme_version = serializers.IntegerField(required=False, help_text="Refuse if the scheme has moved on.")


class OwnLabelSerializer(serializers.ModelSerializer[Label]):
    class Meta:
        model = Label
        fields = ["value", "note", "revision", "final"]


class ReadingSerializer(serializers.ModelSerializer[Subject]):
    class Meta:
        model = Subject
        fields = ["kind", "key", "content"]


class QuestionSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="item.pk")
    kind = serializers.CharField(source="item.subject.kind")
    subject = serializers.CharField(source="item.subject.key")
    scheme = serializers.CharField(source="item.scheme.key")
    scheme_version = serializers.IntegerField(source="item.scheme.version")
    choices = serializers.DictField(source="item.scheme.names", child=serializers.CharField())
    answer = OwnLabelSerializer(allow_null=True)


class AssignmentSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="pack.pk")
    key = serializers.CharField(source="pack.key")
    question = serializers.CharField(source="pack.question")
    subjects = ReadingSerializer(source="pack.current_subjects", many=True)
    items = QuestionSerializer(source="questions", many=True)


class WantedPackSerializer(serializers.Serializer[Any]):
    pack = serializers.IntegerField(required=False, help_text="Take this pack rather than the next.")


class NextPackSerializer(serializers.Serializer[Any]):
    pack = AssignmentSerializer(allow_null=True)
    held_by_others = serializers.BooleanField(help_text="No pack is free, but some may come free.")


class NewProposalSerializer(serializers.ModelSerializer[GapProposal]):
    class Meta:
        model = GapProposal
        fields = ["id", "text"]
        extra_kwargs = {"text": {"max_length": MAX_NOTE}}


class LabellingView(ProjectView[Pack]):
    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if request.query_params.get("member") not in (None, str(self.actor.pk)):
            raise Forbidden("This page was opened under another login.")

    def get_queryset(self) -> QuerySet[Pack]:
        return self.actor.project.packs.all()

    def assignment(self, slot: Slot) -> dict[str, Any]:
        questions = [{"item": item, "answer": own} for item, own in labelling.own_questions(self.actor, slot)]
        return {"pack": slot.pack, "questions": questions}


class NextPack(LabellingView):
    access = {"POST": PEOPLE}

    @extend_schema(request=WantedPackSerializer, responses=NextPackSerializer)
    def post(self, request: Request, project: str) -> Response:
        """The pack in your hands, or else the next free one, which becomes yours for three days."""
        wanted = parsed(WantedPackSerializer, request.data).get("pack")
        slot = labelling.take_pack(
            self.actor, get_object_or_404(self.get_queryset(), pk=wanted) if wanted else None
        )
        held = slot is None and labelling.slots_open_to(self.actor).exists()
        return Response(
            NextPackSerializer({"pack": slot and self.assignment(slot), "held_by_others": held}).data
        )


class PackInHand(LabellingView):
    access = {"GET": PEOPLE}

    @extend_schema(responses=AssignmentSerializer)
    def get(self, request: Request, project: str, pk: int) -> Response:
        """A pack in your hands, with your answers so far."""
        slot = get_object_or_404(labelling.slots_in_hand(self.actor), pack=pk)
        return Response(AssignmentSerializer(self.assignment(slot)).data)


class OwnLabel(LabellingView):
    access = {"PUT": PEOPLE}

    @extend_schema(request=AnswerSerializer, responses=OwnLabelSerializer)
    def put(self, request: Request, project: str, pk: int) -> Response:
        """Saves your label. Sending it twice is harmless."""
        item = get_object_or_404(Item.objects.select_related("scheme"), project=self.actor.project_id, pk=pk)
        answer = labelling.Answer(**parsed(AnswerSerializer, request.data))
        return Response(OwnLabelSerializer(labelling.save_label(self.actor, item, answer)).data)


class HandIn(LabellingView):
    access = {"POST": PEOPLE}

    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, project: str, pk: int) -> Response:
        """Makes your labels on the pack final."""
        labelling.hand_in(self.actor, self.get_object())
        return Response(status=204)


class ProposeGap(LabellingView):
    access = {"POST": PEOPLE}

    @extend_schema(request=NewProposalSerializer, responses={201: NewProposalSerializer})
    def post(self, request: Request, project: str, pk: int) -> Response:
        """Proposes a gap that a pack in your hands lacks."""
        text = parsed(NewProposalSerializer, request.data)["text"]
        return Response(
            NewProposalSerializer(labelling.propose_gap(self.actor, self.get_object(), text)).data, 201
        )


urlpatterns = [
    path("labelling/next/", NextPack.as_view()),
    path("labelling/<int:pk>/", PackInHand.as_view()),
    path("labelling/<int:pk>/hand-in/", HandIn.as_view()),
    path("labelling/<int:pk>/gaps/", ProposeGap.as_view()),
    path("items/<int:pk>/label/", OwnLabel.as_view()),
]
