"""Gaps that annotators propose. A proposal is a peer's opinion, so it is hidden like a label."""

from django.db import transaction
from django.db.models import QuerySet

from accounts.errors import Conflict, Forbidden
from accounts.models import CURATORS, Member
from annotation.actions.editing import save_subject
from annotation.blind import is_blind_to
from annotation.formats.content import Gap, Kind
from annotation.models import GapProposal, Pack, Subject
from annotation.planning import lock_pack


def visible_proposals(actor: Member, pack: Pack) -> QuerySet[GapProposal]:
    actor.require(CURATORS)
    proposals = pack.proposals.select_related("proposer").order_by("pk")
    return proposals.none() if is_blind_to(actor, pack) else proposals


@transaction.atomic
def accept_proposal(actor: Member, proposal: GapProposal, gap: Gap) -> Subject:
    """Adds the gap, in the curator's wording."""
    _close(actor, proposal, GapProposal.State.ACCEPTED)
    return save_subject(actor, proposal.pack, Kind.GAP, gap, origin="proposed by an annotator")


@transaction.atomic
def decline_proposal(actor: Member, proposal: GapProposal) -> None:
    _close(actor, proposal, GapProposal.State.DECLINED)


def _close(actor: Member, proposal: GapProposal, state: GapProposal.State) -> None:
    actor.require(CURATORS)
    if is_blind_to(actor, lock_pack(proposal.pack_id)):
        raise Forbidden("You may yet label this pack, so its proposals are hidden from you.")
    if not GapProposal.objects.filter(pk=proposal.pk, state=GapProposal.State.OPEN).update(state=state):
        raise Conflict("This proposal has been answered already.")
    proposal.state = state
    actor.record(f"gap.{state}", proposal.pack.key)
