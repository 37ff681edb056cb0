"""API tokens."""

import datetime

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from accounts.actions.credentials import lock_owner, require_evaluation_right
from accounts.actions.users import stand_in
from accounts.errors import Forbidden, Refused
from accounts.models import ADMINS, PEOPLE, Member, Role, Token
from accounts.secrets import digest, in_force, new_secret

DEFAULT_DAYS = 90
MAX_DAYS = 730


def tokens_of(actor: Member) -> QuerySet[Token]:
    """The tokens that the actor may revoke, suspended ones too: their own or, for an admin, the project's."""
    mine = Q(member__project=actor.project_id) if actor.is_admin else Q(member=actor)
    return in_force(Token.objects.filter(mine)).select_related("member", "owner").order_by("-id")


@transaction.atomic
def create_token(
    actor: Member, name: str, *, evaluation: bool = False, days: int = DEFAULT_DAYS
) -> tuple[Token, str]:
    """The token and its secret. An evaluation token is a member of its own, with that role alone."""
    creator = lock_owner(actor, ADMINS if evaluation else PEOPLE)
    if not 1 <= days <= MAX_DAYS or len(name) > 100:
        raise Refused(f"A token lasts from 1 to {MAX_DAYS} days, and its name has up to 100 characters.")
    member = actor
    if evaluation:
        require_evaluation_right(creator)
        member = Member.objects.create(
            project=actor.project, user=stand_in("token"), name=name, role=Role.EVALUATOR
        )
    secret = new_secret("gp_")
    token = Token.objects.create(
        member=member,
        owner=creator if evaluation else None,
        name=name,
        digest=digest(secret),
        expires_at=timezone.now() + datetime.timedelta(days),
    )
    actor.record("token.create", name, evaluation=evaluation, days=days)
    return token, secret


@transaction.atomic
def revoke_token(actor: Member, token: Token) -> None:
    actor.require(PEOPLE)
    if not tokens_of(actor).filter(pk=token.pk).update(revoked_at=timezone.now()):
        raise Forbidden("This token is not yours to revoke.")
    actor.record("token.revoke", token.name)
