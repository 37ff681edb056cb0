"""Evaluation tokens and invitations work only while the admin who owns them has the right to create them."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from accounts.errors import Conflict, Forbidden
from accounts.models import ADMINS, Access, Invitation, Member, Role, Token
from accounts.secrets import in_force


@dataclass(frozen=True)
class EndedCredentials:
    revoked_token_count: int = 0
    suspended_token_count: int = 0
    suspended_invitation_count: int = 0


def get_open_invitations() -> QuerySet[Invitation]:
    """Return the invitations that are not accepted, revoked or expired. Suspended ones are included."""
    return in_force(Invitation.objects.filter(accepted_by=None)).order_by("-id")


def lock_owner(actor: Member, access: Access) -> Member:
    """Check the actor's stored role under a row lock, so that a concurrent demotion sees their credential."""
    actor.require(access)
    owner = Member.objects.select_for_update(no_key=True).get(pk=actor.pk)
    owner.require(access)
    return owner


def require_evaluation_right(owner: Member) -> None:
    if owner.labels:
        raise Forbidden("An evaluation token downloads gold, so someone who labels cannot create or own one.")


def end_credentials(actor: Member, member: Member) -> EndedCredentials:
    """End the credentials that `member` has no right to any more. The caller holds the member's row lock."""
    revoked_token_count = suspended_token_count = suspended_invitation_count = 0
    if not member.active:
        revoked_token_count = in_force(member.tokens.all()).update(revoked_at=Now())
    is_active_admin = member.active and member.is_admin
    if not is_active_admin or member.labels:
        tokens = in_force(Token.objects.filter(owner=member, suspended_at=None))
        suspended_token_count = tokens.update(suspended_at=Now())
    if not is_active_admin:
        invitations = get_open_invitations().filter(owner=member, suspended_at=None)
        suspended_invitation_count = invitations.update(suspended_at=Now())
    ended = EndedCredentials(revoked_token_count, suspended_token_count, suspended_invitation_count)
    if ended != EndedCredentials():
        actor.record("credentials.end", member, **vars(ended))
    return ended


@transaction.atomic
def take_over_token(actor: Member, token: Token) -> None:
    """Make the actor the owner of an evaluation token, and end its suspension. Its secret is unchanged."""
    owner = lock_owner(actor, ADMINS)
    if token.member.role != Role.EVALUATOR:
        raise Conflict(
            f"Token {token.pk} acts as {token.member}. Only an evaluation token can be taken over."
        )
    require_evaluation_right(owner)
    tokens = in_force(Token.objects.filter(pk=token.pk, member__project=actor.project_id))
    if not tokens.update(owner=owner, suspended_at=None):
        raise Conflict(f"Token {token.pk} cannot be taken over: it is revoked or expired.")
    actor.record("token.take_over", token.name, previous_owner=str(token.owner or ""))
    token.refresh_from_db()


@transaction.atomic
def take_over_invitation(actor: Member, invitation: Invitation) -> None:
    """Make the actor the owner of an invitation, and end its suspension. Its link is unchanged."""
    owner = lock_owner(actor, ADMINS)
    invitations = get_open_invitations().filter(pk=invitation.pk, project=actor.project_id)
    if not invitations.update(owner=owner, suspended_at=None):
        raise Conflict(f"Invitation {invitation.pk} cannot be taken over: it is used, withdrawn or expired.")
    actor.record("invitation.take_over", invitation.note, previous_owner=str(invitation.owner or ""))
    invitation.refresh_from_db()
