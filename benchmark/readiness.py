"""What a release made now would hold, what it would leave out, and what blocks it."""

from dataclasses import dataclass

from django.db.models import BooleanField, Count, Exists, F, Func, OuterRef, Q, QuerySet

from accounts.errors import Conflict, count
from accounts.models import CURATORS, Member, Project
from annotation.actions.adjudication import disputes
from annotation.formats.presets import SET_CHECK
from annotation.models import Decision, Item, Label, Pack
from annotation.verification.checks import waiting
from benchmark.planner import without_nested_loops

LISTED = 50
SOUND = SET_CHECK.labels[0].id


@dataclass(frozen=True)
class Named:
    id: int
    name: str


@dataclass(frozen=True)
class Readiness:
    """Items are those of packs. Lists hold the first fifty, and no dispute hidden from the actor."""

    packs: int
    hypothesis_sets: int
    gold: int
    agreed_unaccepted: int
    single_unaccepted: int
    awaiting_labels: int
    excluded: int
    rejected_sets: int
    unsigned: int
    unsigned_packs: list[Named]
    disputes: int
    disputed_items: list[Named]

    @property
    def blocker(self) -> str:
        if self.disputes:
            return f"{count(self.disputes, 'open dispute')} must be settled before a release."
        if self.gold or self.hypothesis_sets:
            return ""
        return " ".join(
            [
                "There is nothing to release: no item has gold, and no hypothesis set is ready.",
                *self.omissions,
            ]
        )

    @property
    def shortfalls(self) -> list[str]:
        lines = {
            "Agreed, but still waiting for bulk accept, so without gold": (self.agreed_unaccepted, "item"),
            "Labelled once and not accepted, so without gold": (self.single_unaccepted, "item"),
            "Waiting for labels, so without gold": (self.awaiting_labels, "item"),
            "Excluded by a curator, so without gold": (self.excluded, "item"),
            "Left out, because the check was excluded or found a fault": (
                self.rejected_sets,
                "hypothesis set",
            ),
        }
        return [f"{why}: {count(*number)}." for why, number in lines.items() if number[0]]

    @property
    def omissions(self) -> list[str]:
        found = self.shortfalls
        if self.unsigned:
            names = ", ".join(pack.name for pack in self.unsigned_packs)
            more = f" and {self.unsigned - LISTED:,} more" if self.unsigned > LISTED else ""
            found.append(f"Held back until a curator signs the checklist: {names}{more}.")
        return found

    def require(self) -> None:
        if self.blocker:
            lines = [item.name for item in self.disputed_items]
            if rest := self.disputes - len(lines):
                lines.append(f"{rest:,} not listed")
            raise Conflict(self.blocker, lines)


@without_nested_loops()
def readiness(actor: Member) -> Readiness:
    actor.require(CURATORS)
    project = actor.project
    unsigned, rejected = waiting(project), rejected_sets(project)
    current = _current(project).order_by()
    items = current.filter(pack__in=released_packs(project).filter(is_set=False))
    states = list(items.values_list("state").annotate(Count("id"), Count("gold")))
    undecided = {state: total - gold for state, total, gold in states}
    excluded = items.filter(gold__in=Decision.objects.filter(basis=Decision.Basis.EXCLUDED)).count()
    doubted = items.filter(pk__in=challenged(project)).count()
    decided = sum(gold for state, _, gold in states if state != Item.State.DISPUTED)
    sizes = dict(released_packs(project).values_list("is_set").annotate(Count("id")))
    listed = disputes(actor).values_list("id", "pack__key", "subject__key", "scheme__key")[:LISTED]
    return Readiness(
        packs=sizes.get(False, 0),
        hypothesis_sets=sizes.get(True, 0),
        gold=decided - excluded - doubted,
        agreed_unaccepted=undecided.get(Item.State.AGREED, 0),
        single_unaccepted=undecided.get(Item.State.SINGLE, 0),
        awaiting_labels=undecided.get(Item.State.OPEN, 0) + doubted,
        excluded=excluded,
        rejected_sets=rejected.count(),
        unsigned=unsigned.count(),
        unsigned_packs=[Named(*row) for row in unsigned.order_by("id").values_list("id", "key")[:LISTED]],
        disputes=current.filter(state=Item.State.DISPUTED).count(),
        disputed_items=[Named(pk, "/".join(keys)) for pk, *keys in listed],
    )


def released_packs(project: Project) -> QuerySet[Pack]:
    return _signed(project).exclude(pk__in=rejected_sets(project))


def rejected_sets(project: Project) -> QuerySet[Pack]:
    """Decided other than sound, or excluded, or faulted by a label that awaits a decision."""
    faults = Label.objects.filter(item=OuterRef("pk"), final=True).exclude(value__in=[SOUND, ""])
    undecided = Q(gold=None) | Q(pk__in=challenged(project))
    checks = _current(project).filter(scheme__key=SET_CHECK.id, pack__is_set=True)
    failed = checks.filter(Q(gold__isnull=False) & ~Q(gold__value=SOUND) | undecided & Exists(faults))
    return _signed(project).filter(pk__in=failed.values("pack_id"))


def challenged(project: Project) -> QuerySet[Item]:
    """Gold that a later label contradicts. It becomes a dispute once the item's other labels are in."""
    considered = Func(
        F("id"),
        OuterRef("gold__label_ids"),
        template="%(expressions)s)",
        arg_joiner=" = ANY(",
        output_field=BooleanField(),
    )
    against = Label.objects.filter(item=OuterRef("pk"), final=True).exclude(value=OuterRef("gold__value"))
    return _current(project).filter(
        Exists(against.exclude(considered)), state=Item.State.OPEN, gold__isnull=False
    )


def _signed(project: Project) -> QuerySet[Pack]:
    return project.packs.filter(Q(built_here=False) | Q(signed_by__isnull=False), archived=False)


def _current(project: Project) -> QuerySet[Item]:
    return project.items.filter(retired=False)
