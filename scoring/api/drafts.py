"""Reviewing drafts. A run of the kind `draft` makes them."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from pydantic import Field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import Listing, ProjectView
from accounts.models import CURATORS
from annotation.building.lists import find_pack
from annotation.formats.content import Strict
from annotation.formats.files import validated
from annotation.models import Pack
from scoring.actions.drafts import accept_draft, reject_draft
from scoring.drafting.review import DraftReview, drafted_packs, drafts_of, review
from scoring.models import Draft


class DraftedPackSerializer(serializers.ModelSerializer[Pack]):
    waiting = serializers.IntegerField(help_text="Its drafts that nobody has decided.")
    made = serializers.IntegerField()

    class Meta:
        model = Pack
        fields = ["id", "key", "is_set", "question", "waiting", "made"]


class DraftAcceptance(Strict):
    edits: dict[str, Any] = Field(default_factory=dict, description="Fields to replace; for a role, `label`.")
    despite_changes: bool = Field(default=False, description="Accept it although it is stale.")
    reopen: bool = Field(default=False, description="Accept it although that reopens labels or gold.")
    revision: int | None = Field(
        default=None,
        ge=0,
        lt=2**31,
        description="The pack's revision when you read it. Overwriting a later edit gets a 409.",
    )


class DraftedPacks(Listing[Pack]):
    """The packs and sets that have drafts, the latest first."""

    access = {"GET": CURATORS}
    serializer_class = DraftedPackSerializer

    def get_queryset(self) -> QuerySet[Pack]:
        return drafted_packs(self.actor)


class PackDrafts(ProjectView[Draft]):
    access = {"GET": CURATORS}

    @extend_schema(responses=DraftReview)
    def get(self, request: Request, project: str, pk: int) -> Response:
        """A pack's or a set's drafts, with the flags of the clean-up pass."""
        return Response(review(self.actor, find_pack(self.actor, pk)).model_dump(mode="json"))


class AcceptDraft(ProjectView[Draft]):
    access = {"POST": CURATORS}

    @extend_schema(request=DraftAcceptance, responses={204: None})
    def post(self, request: Request, project: str, pk: int) -> Response:
        """Puts the draft into its pack. A draft that is already decided answers 409."""
        draft = get_object_or_404(drafts_of(self.actor), pk=pk)
        accept_draft(self.actor, draft, **dict(validated(DraftAcceptance, request.data)))
        return Response(status=204)


class RejectDraft(ProjectView[Draft]):
    access = {"POST": CURATORS}

    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, project: str, pk: int) -> Response:
        """A draft that is already decided answers 409."""
        reject_draft(self.actor, get_object_or_404(drafts_of(self.actor), pk=pk))
        return Response(status=204)


urlpatterns = [
    path("drafts/", DraftedPacks.as_view()),
    path("drafts/packs/<int:pk>/", PackDrafts.as_view()),
    path("drafts/<int:pk>/accept/", AcceptDraft.as_view()),
    path("drafts/<int:pk>/reject/", RejectDraft.as_view()),
]
