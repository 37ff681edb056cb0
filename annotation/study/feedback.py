"""What practice shows: the packs on offer, scores, and each answer beside the gold."""

from dataclasses import dataclass

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet

from accounts.models import Member
from annotation.actions.practice import practice_packs
from annotation.blind import visible_items
from annotation.models import Attempt, Item, Pack


@dataclass(frozen=True)
class Marked:
    item: Item
    value: str
    note: str
    gold: str
    basis: str
    reason: str

    @property
    def matches(self) -> bool:
        return self.value == self.gold


def offered_to(actor: Member) -> QuerySet[Pack]:
    """The packs on which the actor can start to practise."""
    pack = OuterRef("pk")
    return practice_packs(actor.project).filter(
        ~Exists(actor.slots.filter(pack=pack)), ~Exists(actor.attempts.filter(pack=pack))
    )


def attempts_seen_by(actor: Member) -> QuerySet[Attempt]:
    """A curator sees everyone's, and others their own. `matched` of `marked` answers equal the gold."""
    attempts = Attempt.objects.filter(member__project=actor.project_id)
    return (
        (attempts if actor.is_curator else attempts.filter(member=actor))
        .select_related("member", "pack")
        .annotate(
            marked=Count("answers__gold"),
            matched=Count("answers", filter=Q(answers__value=F("answers__gold__value"))),
        )
        .order_by("-id")
    )


def feedback(actor: Member, attempt: Attempt) -> list[Marked]:
    """Empty until the attempt is handed in. A curator who labels stays blind to another person's."""
    answers = attempt.answers.select_related("gold", "item__subject", "item__scheme")
    if attempt.member_id != actor.pk:
        answers = answers.filter(item__in=visible_items(actor).filter(pack=attempt.pack_id))
    marked = [
        Marked(answer.item, answer.value, answer.note, gold.value, gold.basis, gold.reason)
        for answer in answers
        if (gold := answer.gold)
    ]
    return sorted(marked, key=lambda each: (each.item.subject.place(), each.item.scheme_id))
