"""Taking a pack, labelling it, and handing it in."""

import datetime
from dataclasses import dataclass

from django.db import transaction
from django.db.models import BooleanField, FilteredRelation, Max, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.utils import timezone

from accounts.errors import Conflict, Refused, count
from accounts.models import PEOPLE, Member
from annotation.actions.team import lock_member
from annotation.bulk.jobs import build_job, queue_job
from annotation.models import BulkJob, GapProposal, Item, Label, Pack, Slot
from annotation.planning import LEASE, has_work, lock_pack_unless_busy, replan

# A longer silence is a break, not time spent reading.
LONGEST_PAUSE = datetime.timedelta(minutes=10)

# `IS TRUE` has it asked slot by slot. As a join, PostgreSQL expects few matches and reads every item.
_OF_USE = f"""
NOT EXISTS (SELECT FROM annotation_slot mine WHERE mine.pack_id = annotation_slot.pack_id AND holder_id = %s)
AND NOT EXISTS (SELECT FROM annotation_exposure WHERE pack_id = annotation_slot.pack_id AND member_id = %s)
AND {has_work("annotation_slot", "%s")} IS TRUE
"""

_TOUCH = """
UPDATE annotation_slot SET lease_until = %(until)s,
  seconds = seconds + greatest(0, extract(epoch FROM least(%(until)s - lease_until, %(pause)s)))
WHERE holder_id = %(holder)s AND pack_id = %(pack)s AND handed_in_at IS NULL RETURNING *
"""


class Stale(Conflict):
    """The page that sent this no longer shows what is stored."""

    code = "stale"


@dataclass(frozen=True)
class Answer:
    """An empty `value` skips the item, with the note as the reason. `revision` is the one being corrected."""

    value: str = ""
    note: str = ""
    revision: int = 0
    scheme_version: int | None = None


def slots_in_hand(actor: Member) -> QuerySet[Slot]:
    return actor.slots.filter(handed_in_at=None).order_by("pack_id")


def slots_open_to(actor: Member) -> QuerySet[Slot]:
    """Unfinished slots, free or not, on packs where the actor could still be of use."""
    useful = RawSQL(_OF_USE, [actor.pk] * 3, BooleanField())
    return Slot.objects.filter(useful, project=actor.project_id, handed_in_at=None).order_by(
        "pack_id", "number"
    )


def free_slots(actor: Member) -> QuerySet[Slot]:
    return slots_open_to(actor).filter(Q(holder=None) | Q(lease_until__lt=timezone.now()))


def items_to_label(actor: Member, slot: Slot) -> QuerySet[Item]:
    """What the slot asks for, and whatever its holder has begun, so that no draft is stranded."""
    own = FilteredRelation("labels", condition=Q(labels__annotator=actor.pk))
    unlabelled = Q(own__isnull=True, state=Item.State.OPEN, places__gte=slot.number)
    return Item.objects.alias(own=own).filter(
        Q(own__final=False) | unlabelled, pack=slot.pack_id, retired=False
    )


def own_questions(actor: Member, slot: Slot) -> list[tuple[Item, Label | None]]:
    """The slot's items, each with the actor's own draft."""
    items = list(items_to_label(actor, slot).select_related("subject", "scheme").order_by("id"))
    drafts = {label.item_id: label for label in actor.answers.filter(item__in=items)}
    return [(item, drafts.get(item.pk)) for item in items]


@transaction.atomic
def take_pack(actor: Member, pack: Pack | None = None) -> Slot | None:
    """The pack that the actor has in hand, or else the next free one. None if there is none."""
    actor.require(PEOPLE)
    if not lock_member(actor).labels:
        raise Conflict("You do not label in this project. An admin can change that under Team.")
    wanted = Q(pack=pack) if pack else Q()
    if slot := slots_in_hand(actor).filter(wanted).first():
        return slot
    free = free_slots(actor).filter(wanted).select_for_update(skip_locked=True, no_key=True)
    # Looking ahead first spares someone far in front of their partner a walk over all they have done.
    furthest = actor.slots.aggregate(pack=Max("pack_id"))["pack"] or 0
    slot = free.filter(pack__gt=furthest).first() or free.first()
    if slot:
        now = timezone.now()
        slot.holder, slot.taken_at, slot.lease_until, slot.seconds = actor, now, now + LEASE, 0
        slot.save(update_fields=["holder", "taken_at", "lease_until", "seconds"])
    return slot


@transaction.atomic
def save_label(actor: Member, item: Item, answer: Answer) -> Label:
    """Idempotent: sending the stored answer again changes nothing."""
    actor.require(PEOPLE)
    slot = _touch_slot(actor, item.pack_id)
    label = item.labels.filter(annotator=actor).first()
    if label and not item.retired and (label.value, label.note) == (answer.value, answer.note):
        return label
    if item.retired:
        raise Stale("A curator has changed this item since you opened the pack. Reload to see it.")
    if label and label.final:
        raise Conflict("You have handed this label in, so it can no longer change.")
    if slot is None:
        raise _not_in_hand()
    if label is None and (item.state != Item.State.OPEN or item.places < slot.number):
        raise Stale("This item is no longer asked of you. Reload the pack.")
    check_answer(item, answer, label.revision if label else 0)

    if label is None:
        label = Label(item=item, annotator=actor)
    else:
        label.earlier.create(
            revision=label.revision,
            value=label.value,
            note=label.note,
            scheme_version=label.scheme_version,
            at=label.at,
        )
        label.revision += 1
    label.value, label.note = answer.value, answer.note
    label.scheme_version, label.at = item.scheme.version, timezone.now()
    label.save()
    return label


def check_answer(item: Item, answer: Answer, stored_revision: int) -> None:
    scheme = item.scheme
    if answer.scheme_version not in (None, scheme.version):
        raise Stale("The guideline has changed since you opened the pack. Reload to see it.")
    if answer.value and answer.value not in scheme.names:
        raise Refused(f"{answer.value!r} is not a label of {scheme.name}: {', '.join(scheme.names)}.")
    if not answer.value and not answer.note.strip():
        raise Refused("Choose a label, or give your reason for skipping as the note.")
    if answer.revision != stored_revision:
        raise Stale(
            f"You have changed this label elsewhere (to revision {stored_revision}). Reload to see it."
        )


@transaction.atomic
def hand_in(actor: Member, pack: Pack) -> None:
    """Makes the actor's labels on the pack final. Idempotent."""
    actor.require(PEOPLE)
    is_locked = lock_pack_unless_busy(pack)
    slot = _touch_slot(actor, pack.pk)
    if slot is None:
        if actor.slots.filter(pack=pack).exists():
            return
        raise _not_in_hand()
    asked = items_to_label(actor, slot).values_list(  # type: ignore[misc]
        "id", "subject__key", "own__id", "own__value", "scheme__labels"
    )
    # A label can be removed from its scheme in the instant that someone first uses it.
    if missing := sorted(
        (item, key) for item, key, _, value, labels in asked if value not in ("", *(x["id"] for x in labels))
    ):
        raise Conflict(
            f"Label or skip {count(len(missing), 'more item')} first. Reload the pack if you see none.",
            [f"item {item} ({key})" for item, key in missing],
        )
    Label.objects.filter(pk__in=[draft for _, _, draft, _, _ in asked]).update(final=True)
    slot.handed_in_at = timezone.now()
    slot.save(update_fields=["handed_in_at"])
    if is_locked:
        replan(actor.project, [pack.pk])
    else:
        # Waiting for a long import would occupy a web thread for each annotator who submits.
        queue_job(build_job(actor, BulkJob.Kind.REPLAN, f"Counting a submission of {pack.key}", [pack.pk]))
    actor.record("pack.hand_in", pack.key, labels=len(asked))


@transaction.atomic
def propose_gap(actor: Member, pack: Pack, text: str) -> GapProposal:
    actor.require(PEOPLE)
    if _touch_slot(actor, pack.pk) is None:
        raise _not_in_hand()
    if pack.is_set or not text.strip():
        raise Refused("Say what evidence the pack lacks. A hypothesis set has no gaps.")
    proposal, created = pack.proposals.get_or_create(proposer=actor, text=text.strip())
    if created:
        actor.record("gap.propose", pack.key)
    return proposal


def _touch_slot(actor: Member, pack_id: int) -> Slot | None:
    """Locks the actor's unfinished slot on the pack, renews its lease and counts the time spent."""
    values = {"holder": actor.pk, "pack": pack_id, "until": timezone.now() + LEASE, "pause": LONGEST_PAUSE}
    return next(iter(Slot.objects.raw(_TOUCH, values)), None)


def _not_in_hand() -> Stale:
    return Stale(
        f"This pack is not in your hands. One left alone for {LEASE.days} days can go to someone else. "
        "What you had saved is kept."
    )
