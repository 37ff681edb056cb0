"""Packs and hypothesis sets: listing, creating and editing them, and their history."""

from typing import Annotated, Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_view
from pydantic import Field
from rest_framework import serializers
from rest_framework.request import Request

from accounts.api.base import Listing, ProjectView
from accounts.models import CURATORS
from annotation.actions import editing
from annotation.building.history import edits_of
from annotation.building.lists import PackFilterSerializer, filters, find_pack, find_packs
from annotation.building.representation import (
    WholePackSerializer,
    as_response,
    pack_response,
    summaries,
    with_subjects,
)
from annotation.formats.content import Heading, HypothesisSet, Key, Strict
from annotation.formats.files import validated
from annotation.models import Edit, Pack

Number = Annotated[int, Field(ge=0, lt=2**31)]


class Reopening(Strict):
    reopen: bool = Field(default=False, description="Without it, an edit that reopens labels gets a 409.")


class Revising(Reopening):
    revision: Number = Field(
        description="The pack's revision when you read it. Later edits to other fields are kept. "
        "One to the same field gets a 409."
    )


class NewPack(Heading):
    key: Key | None = None


class NewSet(NewPack):
    content: HypothesisSet


class HeadingChange(Heading, Revising):
    pass


class SetChange(HeadingChange):
    content: HypothesisSet


class Archiving(Strict):
    archived: bool


def _heading(sent: Heading) -> Heading:
    return Heading(**sent.model_dump(include=set(Heading.model_fields)))


class EditSerializer(serializers.ModelSerializer[Edit]):
    editor = serializers.CharField()

    class Meta:
        model = Edit
        fields = ["revision", "subject", "editor", "at", "before", "after"]


@extend_schema_view(get=extend_schema(parameters=[PackFilterSerializer]))
class Packs(Listing[Pack]):
    """Packs with their whole content. Labels and gold are under /items/."""

    access = {"GET": CURATORS, "POST": CURATORS}
    serializer_class = WholePackSerializer
    is_set = False

    def get_queryset(self) -> QuerySet[Pack]:
        return find_packs(
            self.actor, filters(PackFilterSerializer, self.request.query_params), is_set=self.is_set
        )

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Any:
        # Paging the ids alone keeps the count, and a far page, inside an index.
        ids = self.paginate_queryset(self.get_queryset().order_by("pk").values_list("pk", flat=True))
        packs = with_subjects(list(summaries(Pack.objects.filter(pk__in=ids or []).order_by("pk"))))
        return as_response(self.get_paginated_response(packs).data)

    @extend_schema(request=NewPack, responses={201: WholePackSerializer})
    def post(self, request: Request, project: str) -> HttpResponse:
        """Creates an empty pack."""
        sent = validated(NewPack, request.data)
        return pack_response(editing.create_pack(self.actor, _heading(sent), key=sent.key or ""), 201)


class Sets(Packs):
    """Hypothesis sets with their whole content. A set is a pack with one subject."""

    is_set = True

    @extend_schema(request=NewSet, responses={201: WholePackSerializer})
    def post(self, request: Request, project: str) -> HttpResponse:
        """Creates a hypothesis set."""
        sent = validated(NewSet, request.data)
        pack = editing.create_pack(self.actor, _heading(sent), key=sent.key or "", hypotheses=sent.content)
        return pack_response(pack, 201)


class OnePack(ProjectView[Pack]):
    access = {"GET": CURATORS, "PUT": CURATORS}
    serializer_class = WholePackSerializer

    def get(self, request: Request, project: str, pk: int) -> HttpResponse:
        return pack_response(find_pack(self.actor, pk))

    @extend_schema(request=HeadingChange)
    def put(self, request: Request, project: str, pk: int) -> HttpResponse:
        """Replaces the heading. A new question reopens every item."""
        pack, sent = find_pack(self.actor, pk), validated(HeadingChange, request.data)
        with editing.guarding_labels(pack, reopen=sent.reopen):
            editing.edit_heading(self.actor, pack, _heading(sent), revision=sent.revision)
        return pack_response(pack)


class OneSet(OnePack):
    @extend_schema(request=SetChange)
    def put(self, request: Request, project: str, pk: int) -> HttpResponse:
        """Replaces the set's heading and content."""
        pack, sent = find_pack(self.actor, pk), validated(SetChange, request.data)
        with editing.guarding_labels(pack, reopen=sent.reopen):
            editing.edit_set(self.actor, pack, _heading(sent), sent.content, revision=sent.revision)
        return pack_response(pack)


class PackArchive(ProjectView[Pack]):
    access = {"PUT": CURATORS}

    @extend_schema(request=Archiving, responses=WholePackSerializer)
    def put(self, request: Request, project: str, pk: int) -> HttpResponse:
        """Archives or restores a pack or a set."""
        pack = find_pack(self.actor, pk)
        editing.archive_pack(self.actor, pack, archived=validated(Archiving, request.data).archived)
        return pack_response(pack)


class PackHistory(Listing[Edit]):
    """Every edit to a pack or a set, newest first."""

    access = {"GET": CURATORS}
    serializer_class = EditSerializer

    def get_queryset(self) -> QuerySet[Edit]:
        return edits_of(find_pack(self.actor, self.kwargs["pk"]))


urlpatterns = [
    path("packs/", Packs.as_view()),
    path("packs/<int:pk>/", OnePack.as_view()),
    path("packs/<int:pk>/archived/", PackArchive.as_view()),
    path("packs/<int:pk>/history/", PackHistory.as_view()),
    path("sets/", Sets.as_view()),
    path("sets/<int:pk>/", OneSet.as_view()),
]
