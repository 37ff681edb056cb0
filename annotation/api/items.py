"""Items with their labels and gold, and adjudication."""

from typing import Any

import orjson
from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.urls import path
from django.utils.http import content_disposition_header
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import Detail, Listing, ProjectView, parsed
from accounts.models import CURATORS
from annotation import item_json
from annotation.actions.adjudication import decide, start_acceptance, with_answers
from annotation.actions.team import reveal
from annotation.api.jobs import (
    PREFER,
    PendingChangeSerializer,
    build_change_response,
    finish_earlier_jobs,
)
from annotation.api.labelling import ReadingSerializer
from annotation.blind import visible_items
from annotation.building.representation import as_response
from annotation.formats.content import MAX_NOTE
from annotation.models import Decision, Item, Label

JSON_LINES = "application/x-ndjson"


class HandedInLabelSerializer(serializers.ModelSerializer[Label]):
    annotator = serializers.CharField()

    class Meta:
        model = Label
        fields = ["id", "annotator", "value", "note", "revision", "scheme_version", "source"]


class DecisionSerializer(serializers.ModelSerializer[Decision]):
    decider = serializers.CharField()

    class Meta:
        model = Decision
        fields = ["id", "value", "basis", "reason", "label_ids", "decider", "at"]


class ItemSerializer(serializers.ModelSerializer[Item]):
    pack_key = serializers.CharField(source="pack.key")
    scheme = serializers.CharField(source="scheme.key")
    subject = ReadingSerializer()
    labels = HandedInLabelSerializer(source="handed_in", many=True)
    gold = DecisionSerializer(allow_null=True)

    class Meta:
        model = Item
        fields = ["id", "pack", "pack_key", "scheme", "state", "subject", "labels", "gold"]


class ItemHistorySerializer(ItemSerializer):
    decisions = DecisionSerializer(many=True)

    class Meta(ItemSerializer.Meta):
        fields = [*ItemSerializer.Meta.fields, "decisions"]


class ItemFilterSerializer(serializers.Serializer[Any]):
    state = serializers.ChoiceField(Item.State.choices, required=False)
    pack = serializers.IntegerField(required=False)
    scheme = serializers.CharField(source="scheme__key", required=False)


class RulingSerializer(serializers.Serializer[Any]):
    value = serializers.CharField(allow_null=True, help_text="A label id, or null to exclude the item.")
    reason = serializers.CharField(max_length=MAX_NOTE)
    replaces = serializers.IntegerField(
        required=False, help_text="The id of the gold that this overrules. 0 refuses to overrule any."
    )
    label_ids = serializers.ListField(
        child=serializers.IntegerField(), required=False, help_text="Refuse if the labels are not these."
    )


class AcceptSerializer(serializers.Serializer[Any]):
    single = serializers.BooleanField(
        default=False, write_only=True, help_text="Those labelled once instead."
    )
    accepted = serializers.IntegerField(
        read_only=True, help_text="With a 202, how many the job is to accept."
    )


class RevealSerializer(serializers.Serializer[Any]):
    pack = serializers.IntegerField(required=False, write_only=True)
    state = serializers.ChoiceField(Item.State.choices, required=False, write_only=True)
    revealed = serializers.IntegerField(read_only=True, help_text="How many packs.")


@extend_schema(parameters=[ItemFilterSerializer])
class Items(Listing[Item]):
    """Items with their handed-in labels and gold, except those that you may yet be asked to label."""

    access = {"GET": CURATORS}
    serializer_class = ItemSerializer

    def get_queryset(self) -> QuerySet[Item]:
        wanted = parsed(ItemFilterSerializer, self.request.query_params)
        return visible_items(self.actor).filter(**wanted)

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Any:
        ids = self.paginate_queryset(self.get_queryset().order_by("id").values_list("id", flat=True))
        items = [orjson.Fragment(text) for text in item_json.as_json(ids or [])]
        return as_response(self.get_paginated_response(items).data)


class ItemExport(Items):
    pagination_class = None

    @extend_schema(responses={(200, JSON_LINES): ItemSerializer})
    def get(self, request: Request, *args: Any, **kwargs: Any) -> Any:
        """Every item that /items/ would list, in one file with a line for each."""
        name = content_disposition_header(True, f"{self.actor.project.slug}-items.jsonl")
        return StreamingHttpResponse(
            item_json.json_lines(self.get_queryset()), JSON_LINES, headers={"Content-Disposition": str(name)}
        )


class OneItem(Detail[Item]):
    """An item, with every decision made on it."""

    access = {"GET": CURATORS}
    serializer_class = ItemHistorySerializer

    def get_queryset(self) -> QuerySet[Item]:
        return with_answers(visible_items(self.actor)).prefetch_related("decisions__decider")


class Decide(ProjectView[Item]):
    access = {"POST": CURATORS}

    def get_queryset(self) -> QuerySet[Item]:
        return self.actor.project.items.all()

    @extend_schema(request=RulingSerializer, responses={201: DecisionSerializer})
    def post(self, request: Request, project: str, pk: int) -> Response:
        """Settles or excludes the item."""
        item = decide(self.actor, self.get_object(), **parsed(RulingSerializer, request.data))
        return Response(DecisionSerializer(item.gold).data, 201)


class AcceptAgreed(ProjectView[Item]):
    access = {"POST": CURATORS}
    serializer_class = AcceptSerializer

    @extend_schema(parameters=[PREFER], responses={200: AcceptSerializer, 202: PendingChangeSerializer})
    def post(self, request: Request, project: str) -> Response:
        """Makes gold of every unanimous item."""
        options = parsed(AcceptSerializer, request.data)
        finish_earlier_jobs(request, self.actor)
        job = start_acceptance(self.actor, **options)

        def get_body() -> dict[str, int]:
            if job.pk:
                job.refresh_from_db(fields=["accepted_count", "ended_at"])
            return {"accepted": job.accepted_count if job.ended_at else job.item_count}

        return build_change_response(request, self.actor, get_body)


class Reveal(ProjectView[Item]):
    access = {"POST": CURATORS}
    serializer_class = RevealSerializer

    def post(self, request: Request, project: str) -> Response:
        """Gives up labelling packs to see their labels: one pack, those with items in one state, or all."""
        return Response({"revealed": reveal(self.actor, **parsed(RevealSerializer, request.data))})


urlpatterns = [
    path("items/", Items.as_view()),
    path("items/export/", ItemExport.as_view(), name="items-export"),
    path("items/accept/", AcceptAgreed.as_view()),
    path("items/reveal/", Reveal.as_view()),
    path("items/<int:pk>/", OneItem.as_view()),
    path("items/<int:pk>/decision/", Decide.as_view()),
]
