"""How far the labelling has got. It counts labels and never reads their values, so anyone may be blind."""

import datetime
from collections import defaultdict
from dataclasses import dataclass

from django.db.models import Count, Exists, OuterRef, Prefetch, Q, QuerySet, Sum
from django.utils import timezone

from accounts.actions.members import team_of
from accounts.database import fetch
from accounts.models import Member, Project
from annotation.models import FormerSlot, Item, Label, Pack, Round, Slot
from annotation.planning import LEASE

# How many items have each number of labels: in the project (a null round), and in each subset.
# An item that is no longer open has at least `places` labels, which spares counting most of them.
_LABELS_PER_ITEM = """
WITH counted AS NOT MATERIALIZED (
  SELECT id, CASE WHEN state <> 'open' THEN places ELSE 0 END AS at_least,
    (SELECT count(*) FROM annotation_label WHERE item_id = item.id AND final) AS labels
  FROM annotation_item item
  WHERE project_id = %(project)s AND NOT retired AND NOT EXISTS (
    SELECT FROM annotation_decision WHERE id = item.gold_id AND basis = 'excluded'))
SELECT NULL, CASE WHEN at_least >= %(enough)s THEN at_least ELSE labels END, count(*) FROM counted GROUP BY 2
UNION ALL
SELECT round_id, labels, count(*) FROM counted JOIN annotation_round_sample ON item_id = counted.id
GROUP BY 1, 2
"""


@dataclass(frozen=True)
class RoundProgress:
    """Excluded items are left out. A label counts in every round that asks for it."""

    round: Round
    items: int
    items_done: int
    labels_done: int

    @property
    def labels(self) -> int:
        return self.items * self.round.raters


@dataclass(frozen=True)
class PersonProgress:
    member: Member
    labels: int
    packs: int
    in_hand: int
    seconds: float


@dataclass(frozen=True)
class Place:
    """A slot, as the progress page describes it."""

    slot: Slot

    @property
    def last_active(self) -> datetime.datetime | None:
        return self.slot.lease_until and self.slot.lease_until - LEASE

    @property
    def state(self) -> str:
        if self.slot.handed_in_at:
            return "handed_in"
        if self.slot.holder_id is None or self.slot.lease_until is None:
            return "free"
        return "lapsed" if self.slot.lease_until < timezone.now() else "in_hand"


@dataclass(frozen=True)
class PackProgress:
    pack: Pack
    items: int
    waiting: int
    places: list[Place]


def of_rounds(project: Project) -> list[RoundProgress]:
    rounds = list(project.rounds.all())
    enough = max((round.raters for round in rounds if round.seed is None), default=0)
    tallies = fetch(_LABELS_PER_ITEM, {"project": project.pk, "enough": enough})

    def of(round: Round) -> RoundProgress:
        scope = None if round.seed is None else round.pk
        rows = [(min(labels, round.raters), items) for where, labels, items in tallies if where == scope]
        return RoundProgress(
            round,
            items=sum(items for _, items in rows),
            items_done=sum(items for labels, items in rows if labels == round.raters),
            labels_done=sum(labels * items for labels, items in rows),
        )

    return [of(round) for round in rounds]


def of_people(project: Project) -> list[PersonProgress]:
    """Everyone who labels, or has labelled."""
    members = list(team_of(project))
    handed_in = Label.objects.filter(annotator__in=members, final=True)
    labels = dict(handed_in.values_list("annotator").annotate(Count("id")))
    slots = project.slots.values_list("holder").annotate(
        Count("handed_in_at"), in_hand=Count("id", filter=Q(handed_in_at=None)), time=Sum("seconds")
    )
    work = defaultdict(lambda: (0, 0, 0.0), {holder: tuple(figures) for holder, *figures in slots})
    for holder, packs, time in _former_work(members):
        finished, in_hand, seconds = work[holder]
        work[holder] = finished + packs, in_hand, seconds + time
    return [
        PersonProgress(member, labels.get(member.pk, 0), *work[member.pk])
        for member in members
        if (member.labels and member.active) or member.pk in labels
    ]


def _former_work(members: list[Member]) -> list[tuple[int, int, float]]:
    """Each holder's packs and seconds. A pack that they have taken again is counted by its new slot."""
    taken_again = Exists(Slot.objects.filter(holder=OuterRef("holder"), pack=OuterRef("pack")))
    former = FormerSlot.objects.filter(holder__in=members).values_list("holder")
    return list(former.annotate(packs=Count("pack", distinct=True, filter=~taken_again), time=Sum("seconds")))


def held(project: Project) -> QuerySet[Slot]:
    """The packs in people's hands, those left longest first."""
    slots = project.slots.filter(holder__isnull=False, handed_in_at=None)
    return slots.select_related("holder", "pack").order_by("lease_until", "id")


def packs(project: Project, *, member: int = 0, unfinished: bool = False) -> QuerySet[Pack]:
    found = project.packs.filter(archived=False).order_by("id")
    if member:
        found = found.filter(slots__holder=member)
    if unfinished:
        found = found.filter(pk__in=project.slots.filter(handed_in_at=None).values("pack"))
    return found.prefetch_related(Prefetch("slots", Slot.objects.select_related("holder").order_by("number")))


def of_packs(page: list[Pack]) -> list[PackProgress]:
    """For a page of `packs`."""
    items = Item.objects.filter(pack__in=page, retired=False).values_list("pack")
    counted = items.annotate(Count("id"), waiting=Count("id", filter=Q(state=Item.State.OPEN, places__gt=0)))
    counts = {pack: (total, waiting) for pack, total, waiting in counted}
    return [
        PackProgress(pack, *counts.get(pack.pk, (0, 0)), [Place(slot) for slot in pack.slots.all()])
        for pack in page
    ]
