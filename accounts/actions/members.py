"""Joining a project."""

import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from accounts.actions.credentials import get_open_invitations, lock_owner
from accounts.errors import Conflict, Refused
from accounts.models import ADMINS, PEOPLE, Invitation, Member, Project, Role, User
from accounts.secrets import digest, new_secret

INVITATION_DAYS = 14


def team_of(project: Project) -> QuerySet[Member]:
    members = project.members.filter(role__in=PEOPLE).exclude(kind=Member.Kind.IMPORTED)
    return members.order_by("-active", "name")


def enrol(project: Project, user: User, role: str, labels: bool) -> Member:
    """The caller has checked that the user may join."""
    check_role(role)
    member, created = Member.objects.get_or_create(
        project=project,
        user=user,
        defaults={"name": user.username, "role": role, "labels": labels or role == Role.ANNOTATOR},
    )
    if not created:
        raise Conflict(f"{user.username} is already in {project.name}. An admin can change them under Team.")
    return member


def check_role(role: str) -> None:
    if role not in PEOPLE:
        raise Refused("A person's role is annotator, curator or admin.")


@transaction.atomic
def add_member(actor: Member, user: User, role: str, *, labels: bool = False) -> Member:
    actor.require(ADMINS)
    member = enrol(actor.project, user, role, labels)
    actor.record("member.add", member, role=role, labels=member.labels)
    return member


@transaction.atomic
def invite(actor: Member, role: str, *, labels: bool = False, note: str = "") -> tuple[Invitation, str]:
    owner = lock_owner(actor, ADMINS)
    check_role(role)
    secret = new_secret()
    invitation = actor.project.invitations.create(
        owner=owner,
        role=role,
        labels=labels,
        note=note,
        digest=digest(secret),
        expires_at=timezone.now() + datetime.timedelta(INVITATION_DAYS),
    )
    actor.record("invitation.create", note, role=role)
    return invitation, secret


@transaction.atomic
def revoke_invitation(actor: Member, invitation: Invitation) -> None:
    actor.require(ADMINS)
    if actor.project.invitations.filter(pk=invitation.pk).update(revoked_at=timezone.now()):
        actor.record("invitation.revoke", invitation.note)


def find_invitation(secret: str, *, lock: bool = False) -> Invitation:
    invitations = get_open_invitations().filter(digest=digest(secret), suspended_at=None)
    invitation = (invitations.select_for_update() if lock else invitations).first()
    if invitation is None:
        raise Conflict(
            "This invitation has been used, withdrawn or suspended, or has expired. "
            "If you have joined already, log in. If not, ask for a new link."
        )
    return invitation


@transaction.atomic
def accept_invitation(user: User, secret: str) -> Member:
    invitation = find_invitation(secret, lock=True)
    member = enrol(invitation.project, user, invitation.role, invitation.labels)
    invitation.accepted_by = member
    invitation.save(update_fields=["accepted_by"])
    member.record("invitation.accept", invitation.note, role=member.role)
    return member
