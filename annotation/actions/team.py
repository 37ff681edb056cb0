"""Changes to what a member may do and see. They free slots and never touch a label."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from accounts.actions.credentials import EndedCredentials, end_credentials
from accounts.actions.members import check_role, team_of
from accounts.errors import Conflict, count
from accounts.merging import compute_digest
from accounts.models import ADMINS, CURATORS, Member, Role
from annotation.blind import answered_by_others, blind_items, hidden_in_any_wording
from annotation.bulk.jobs import build_job, start_job
from annotation.models import BulkJob, Exposure, Item, Label, Slot, Suggestion
from annotation.planning import lock_project


@dataclass(frozen=True)
class MemberChange:
    member: Member
    role: str
    labels: bool
    active: bool

    @property
    def will_label(self) -> bool:
        return self.labels or self.role == Role.ANNOTATOR

    def differs_from(self, stored: Member) -> bool:
        return (self.role, self.will_label, self.active) != (stored.role, stored.labels, stored.active)


@dataclass(frozen=True)
class MemberChangeResult:
    member: Member
    starts_labelling: bool
    ended_credentials: EndedCredentials


def lock_member(member: Member) -> Member:
    return Member.objects.select_for_update(no_key=True).get(pk=member.pk)


def get_member_revision(member: Member) -> str:
    return compute_digest([member.role, member.labels, member.active])


@transaction.atomic
def change_member(
    actor: Member, member: Member, *, role: str, labels: bool, active: bool, revision: str | None = None
) -> Member:
    """Raise Conflict if `revision` is given and is not the stored member's."""
    actor.require(ADMINS)
    lock_project(actor.project)
    members = team_of(actor.project)
    if revision not in (None, get_member_revision(members.get(pk=member.pk))):
        raise Conflict(f"{member} has changed since revision {revision}. Read the member again.")
    change_members(actor, [MemberChange(member, role, labels, active)])
    return members.get(pk=member.pk)


@transaction.atomic
def change_members(actor: Member, changes: Iterable[MemberChange]) -> list[MemberChangeResult]:
    """Apply all of `changes` or none. Return a result for each member whose values differed."""
    actor.require(ADMINS)
    lock_project(actor.project)
    changes_by_id = {change.member.pk: change for change in changes}
    members = team_of(actor.project).filter(pk__in=changes_by_id).order_by("pk")
    changed_ids = [member.pk for member in members if changes_by_id[member.pk].differs_from(member)]
    # All members are locked before any credential or pack, which is the order of every other action.
    locked = list(members.filter(pk__in=changed_ids).select_for_update(no_key=True))
    results = [_apply_change(actor, member, changes_by_id[member.pk]) for member in locked]
    if not actor.project.members.filter(role=Role.ADMIN, active=True, user__is_active=True).exists():
        raise Conflict("A project needs an admin. Make someone else one first.")
    if locked:
        held_slots = Slot.objects.filter(holder__in=changed_ids, handed_in_at=None)
        holders = locked[0] if len(locked) == 1 else count(len(locked), "member")
        pack_ids = held_slots.values_list("pack_id", flat=True)
        start_job(build_job(actor, BulkJob.Kind.REPLAN, f"Updating the packs of {holders}", pack_ids))
    return results


def _apply_change(actor: Member, member: Member, change: MemberChange) -> MemberChangeResult:
    check_role(change.role)
    starts_labelling = change.will_label and not member.labels
    member.role = change.role
    member.labels = change.will_label
    member.active = change.active
    member.save()
    if starts_labelling:
        expose(member, answered_by_others(member).values_list("pack_id", flat=True).distinct())
        expose(member, _suggested(member).values_list("pack_id", flat=True).distinct())
    actor.record("member.change", member, role=member.role, labels=member.labels, active=member.active)
    return MemberChangeResult(member, starts_labelling, end_credentials(actor, member))


@transaction.atomic
def reveal(actor: Member, *, pack: int = 0, state: str = "", compared: bool = False) -> int:
    """The actor gives up labelling packs, to see what is hidden in them. Returns how many packs.

    It covers one pack, the packs with hidden items in one state, or all that hide something. With `compared`,
    only items with two labels count, as in agreement. A pack in the actor's hands stays blind.
    """
    actor.require(CURATORS)
    lock_member(actor)
    items = blind_items(actor).filter(pack=pack) if pack else hidden_in_any_wording(actor)
    if state or compared:
        items = items.filter(retired=False)
    if state:
        items = items.filter(state=state if state in Item.State.values else "")
    if compared:
        labels = Label.objects.filter(item=OuterRef("pk"), final=True).exclude(value="")
        items = items.filter(Exists(labels[1:]))
    in_hand = actor.slots.filter(handed_in_at=None).values("pack_id")
    pack_ids = set(items.exclude(pack__in=in_hand).values_list("pack_id", flat=True))
    if actor.labels and not state and not compared:
        suggested = _suggested(actor).filter(pack=pack) if pack else _suggested(actor)
        pack_ids.update(suggested.exclude(pack__in=in_hand).values_list("pack_id", flat=True))
    expose(actor, pack_ids)
    actor.record("member.reveal", actor, packs=len(pack_ids))
    return len(pack_ids)


def expose(member: Member, pack_ids: Iterable[int]) -> None:
    exposures = [Exposure(member=member, pack_id=pack_id) for pack_id in pack_ids]
    Exposure.objects.bulk_create(exposures, ignore_conflicts=True, batch_size=5_000)


def _suggested(member: Member) -> QuerySet[Suggestion]:
    """A pack hides these before anyone labels it, and some belong to no item yet."""
    return Suggestion.objects.filter(pack__project=member.project_id).exclude(pack__exposures__member=member)
