"""A pack's findings and checklist, and signing it."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import path
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import Listing, ProjectView
from accounts.models import CURATORS
from annotation.actions.verification import sign_pack
from annotation.blind import hidden_items
from annotation.building.lists import find_pack
from annotation.building.representation import (
    PackSummarySerializer,
    WholePackSerializer,
    pack_response,
    summaries,
)
from annotation.formats.content import Note, Strict
from annotation.formats.files import validated
from annotation.models import Pack
from annotation.verification.checks import checklist, findings, waiting
from annotation.verification.rules import Finding


class PackChecks(BaseModel):
    revision: int
    signed: bool
    findings: list[Finding]
    hidden: int = Field(description="Items whose labels you may not see, and which were not checked.")
    checklist: dict[str, str] = Field(description="The statements to tick, by id.")


class Signing(Strict):
    revision: int = Field(description="The revision that you read.")
    checked: list[str] = Field(description="The id of every statement in the checklist.")
    note: Note = Field(default="", description="Why the findings can stay. Required if there are any.")


class WaitingForSignature(Listing[Pack]):
    """The packs and sets that cannot be released until someone signs them."""

    access = {"GET": CURATORS}
    serializer_class = PackSummarySerializer

    def get_queryset(self) -> QuerySet[Any]:
        return summaries(waiting(self.actor.project).order_by("pk"))


class PackVerification(ProjectView[Pack]):
    access = {"GET": CURATORS, "POST": CURATORS}

    @extend_schema(responses=PackChecks)
    def get(self, request: Request, project: str, pk: int) -> Response:
        """Runs the checks on a pack or a set."""
        pack = find_pack(self.actor, pk)
        checks = PackChecks(
            revision=pack.revision,
            signed=pack.signed_by_id is not None,
            findings=findings(self.actor, pack),
            hidden=hidden_items(self.actor).filter(pack=pack).count(),
            checklist=checklist(pack),
        )
        return Response(checks.model_dump(mode="json"))

    @extend_schema(request=Signing, responses=WholePackSerializer)
    def post(self, request: Request, project: str, pk: int) -> HttpResponse:
        """Signs the checklist in your name. Only a person can."""
        pack = find_pack(self.actor, pk)
        sign_pack(self.actor, pack, **validated(Signing, request.data).model_dump())
        return pack_response(pack)


urlpatterns = [
    path("verification/", WaitingForSignature.as_view()),
    path("verification/<int:pk>/", PackVerification.as_view()),
]
