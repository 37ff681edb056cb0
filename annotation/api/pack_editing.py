"""A pack's subjects, their evidence, and the gaps that annotators propose."""

from typing import Annotated, Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import Field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import Listing, ProjectView
from accounts.models import CURATORS
from annotation.actions import editing, proposals
from annotation.actions.library import add_to_pack
from annotation.api.library import ChosenPapers, chosen
from annotation.api.packs import Reopening, Revising
from annotation.building.lists import find_pack
from annotation.building.representation import PackSubjectSerializer, WholePackSerializer, pack_response
from annotation.formats.content import CONTENT, Evidence, Gap, Key, Kind, Strict, Text
from annotation.formats.files import validated
from annotation.models import GapProposal, Pack, Subject

Fields = Annotated[
    dict[str, Any], Field(description="The fields of that kind of subject, as in the import format.")
]


class NewSubject(Strict):
    kind: Kind
    content: Fields
    key: Key | None = None
    origin: Text = ""


class SubjectChange(Revising):
    content: Fields


class NewEvidence(Evidence, Reopening):
    pass


class ProposalAnswer(Strict):
    accept: bool
    gap: Gap | None = Field(default=None, description="Your wording. Without it, the proposal's is used.")


class GapProposalSerializer(serializers.ModelSerializer[GapProposal]):
    proposer = serializers.CharField()

    class Meta:
        model = GapProposal
        fields = ["id", "proposer", "text", "state", "at"]


class InPack(ProjectView[Pack]):
    serializer_class = WholePackSerializer

    def pack(self) -> Pack:
        return find_pack(self.actor, self.kwargs["pack"])

    def subject(self, pack: Pack) -> Subject:
        return get_object_or_404(pack.subjects, pk=self.kwargs["pk"], removed=False)


class Subjects(InPack):
    access = {"POST": CURATORS}

    @extend_schema(request=NewSubject, responses={201: PackSubjectSerializer})
    def post(self, request: Request, project: str, pack: int) -> Response:
        """Adds a paper, conclusion, gap, claim or mismatch."""
        owner, sent = self.pack(), validated(NewSubject, request.data)
        content = validated(CONTENT[sent.kind], sent.content, "content")
        subject = editing.add_subject(
            self.actor, owner, sent.kind, content, key=sent.key or "", origin=sent.origin
        )
        return Response(PackSubjectSerializer(subject).data, 201)


class OneSubject(InPack):
    access = {"PUT": CURATORS, "DELETE": CURATORS}

    @extend_schema(request=SubjectChange)
    def put(self, request: Request, project: str, pack: int, pk: int) -> HttpResponse:
        """Replaces the subject's content, and answers with the whole pack."""
        owner, sent = self.pack(), validated(SubjectChange, request.data)
        subject = self.subject(owner)
        kind = Kind(subject.kind)
        content = validated(CONTENT[kind], sent.content, "content")
        with editing.guarding_labels(owner, reopen=sent.reopen):
            editing.save_subject(self.actor, owner, kind, content, key=subject.key, revision=sent.revision)
        return pack_response(owner)

    @extend_schema(
        parameters=[OpenApiParameter("revision", int, required=True), OpenApiParameter("reopen", bool)]
    )
    def delete(self, request: Request, project: str, pack: int, pk: int) -> Response:
        """Removes the subject. Other subjects stop naming it."""
        owner, sent = self.pack(), validated(Revising, request.query_params.dict())
        with editing.guarding_labels(owner, reopen=sent.reopen):
            editing.remove_subject(self.actor, owner, self.subject(owner), revision=sent.revision)
        return Response(status=204)


class ConclusionEvidence(InPack):
    access = {"POST": CURATORS}

    @extend_schema(request=NewEvidence)
    def post(self, request: Request, project: str, pack: int, pk: int) -> HttpResponse:
        """Attaches a passage to the conclusion. `paper` is the paper's key."""
        owner, sent = self.pack(), validated(NewEvidence, request.data)
        passage = Evidence(**sent.model_dump(exclude={"reopen"}))
        with editing.guarding_labels(owner, reopen=sent.reopen):
            editing.add_evidence(self.actor, owner, self.subject(owner), passage)
        return pack_response(owner)


class PapersFromLibrary(InPack):
    access = {"POST": CURATORS}

    @extend_schema(request=ChosenPapers)
    def post(self, request: Request, project: str, pack: int) -> HttpResponse:
        """Copies papers from the library into the pack, and shortlists them."""
        owner = self.pack()
        add_to_pack(self.actor, owner, chosen(self.actor, validated(ChosenPapers, request.data)))
        return pack_response(owner)


class GapProposals(Listing[GapProposal]):
    """The gaps that annotators propose. Empty while you may yet label the pack."""

    access = {"GET": CURATORS}
    serializer_class = GapProposalSerializer

    def get_queryset(self) -> QuerySet[GapProposal]:
        return proposals.visible_proposals(self.actor, find_pack(self.actor, self.kwargs["pack"]))


class OneGapProposal(InPack):
    access = {"PUT": CURATORS}

    @extend_schema(request=ProposalAnswer, responses=GapProposalSerializer)
    def put(self, request: Request, project: str, pack: int, pk: int) -> Response:
        """Accepts the proposal as a gap, or declines it."""
        proposal = get_object_or_404(proposals.visible_proposals(self.actor, self.pack()), pk=pk)
        sent = validated(ProposalAnswer, request.data)
        if sent.accept:
            proposals.accept_proposal(self.actor, proposal, sent.gap or Gap(text=proposal.text))
        else:
            proposals.decline_proposal(self.actor, proposal)
        return Response(GapProposalSerializer(proposal).data)


urlpatterns = [
    path("packs/<int:pack>/subjects/", Subjects.as_view()),
    path("packs/<int:pack>/subjects/<int:pk>/", OneSubject.as_view()),
    path("packs/<int:pack>/subjects/<int:pk>/evidence/", ConclusionEvidence.as_view()),
    path("packs/<int:pack>/papers/", PapersFromLibrary.as_view()),
    path("packs/<int:pack>/proposals/", GapProposals.as_view()),
    path("packs/<int:pack>/proposals/<int:pk>/", OneGapProposal.as_view()),
]
