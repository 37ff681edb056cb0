"""Practising against gold. Whoever starts on a pack gives up labelling it for real."""

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.utils import timezone

from accounts.errors import Conflict, count
from accounts.models import CURATORS, PEOPLE, Member, Project
from annotation.actions.labelling import Answer, Stale, check_answer
from annotation.actions.team import expose, lock_member
from annotation.models import Attempt, Item, Pack, PracticeAnswer, PracticePack


def with_gold() -> QuerySet[Item]:
    """What practice asks: current items whose gold is a label, and is not in dispute."""
    return Item.objects.filter(retired=False, gold__value__gt="").exclude(state=Item.State.DISPUTED)


def packs_with_gold(project: Project) -> QuerySet[Pack]:
    return project.packs.filter(Exists(with_gold().filter(pack=OuterRef("pk")))).order_by("id")


def practice_packs(project: Project) -> QuerySet[Pack]:
    return packs_with_gold(project).filter(practice__isnull=False)


def questions(attempt: Attempt) -> list[tuple[Item, PracticeAnswer | None]]:
    items = with_gold().filter(pack=attempt.pack_id).select_related("subject", "scheme").order_by("id")
    answers = {answer.item_id: answer for answer in attempt.answers.all()}
    return [(item, answers.get(item.pk)) for item in items]


@transaction.atomic
def offer_practice(actor: Member, pack: Pack) -> None:
    actor.require(CURATORS)
    if not with_gold().filter(pack=pack).exists():
        raise Conflict("This pack has no gold yet, so there is nothing to practise against.")
    if PracticePack.objects.get_or_create(pack=pack)[1]:
        actor.record("practice.offer", pack.key)


@transaction.atomic
def withdraw_practice(actor: Member, pack: Pack) -> None:
    """Nobody else can start on the pack. Those who have started may finish, and results are kept."""
    actor.require(CURATORS)
    if PracticePack.objects.filter(pack=pack).delete()[0]:
        actor.record("practice.withdraw", pack.key)


@transaction.atomic
def start_practice(actor: Member, pack: Pack) -> Attempt:
    """Returns the actor's attempt on the pack. There is only one, since it ends by showing the gold."""
    actor.require(PEOPLE)
    # Taking a pack for real holds the same lock, so nobody ends up with both.
    lock_member(actor)
    if attempt := actor.attempts.filter(pack=pack).first():
        return attempt
    if not practice_packs(actor.project).filter(pk=pack.pk).exists():
        raise Conflict("This pack is not offered for practice.")
    if actor.slots.filter(pack=pack).exists():
        raise Conflict("You label this pack for real, so you cannot practise on it.")
    expose(actor, [pack.pk])
    actor.record("practice.start", pack.key)
    return actor.attempts.create(pack=pack)


@transaction.atomic
def save_practice_answer(actor: Member, item: Item, answer: Answer) -> PracticeAnswer:
    """Idempotent, like saving a label."""
    attempt = _lock_attempt(actor, item.pack_id)
    saved = attempt.answers.filter(item=item).first() or PracticeAnswer(attempt=attempt, item=item)
    if saved.pk and (saved.value, saved.note) == (answer.value, answer.note):
        return saved
    if attempt.handed_in_at:
        raise Conflict("You have handed this practice in, so it can no longer change.")
    if not with_gold().filter(pk=item.pk).exists():
        raise Stale("This item is not part of the practice now. Reload the pack.")
    check_answer(item, answer, saved.revision)
    saved.value, saved.note, saved.revision = answer.value, answer.note, saved.revision + 1
    saved.save()
    return saved


@transaction.atomic
def hand_in_practice(actor: Member, pack: Pack) -> Attempt:
    """Marks the answers against the gold in force. Idempotent."""
    attempt = _lock_attempt(actor, pack.pk)
    if attempt.handed_in_at:
        return attempt
    asked = with_gold().filter(pack=pack)
    if missing := asked.exclude(pk__in=attempt.answers.values("item")).count():
        raise Conflict(
            f"Answer or skip {count(missing, 'more item')} first. Reload the pack if you see none."
        )
    attempt.answers.update(gold=Subquery(asked.filter(pk=OuterRef("item")).values("gold")))
    attempt.handed_in_at = timezone.now()
    attempt.save(update_fields=["handed_in_at"])
    actor.record("practice.hand_in", pack.key)
    return attempt


def _lock_attempt(actor: Member, pack_id: int) -> Attempt:
    actor.require(PEOPLE)
    attempt = actor.attempts.filter(pack=pack_id).select_for_update(no_key=True).first()
    if attempt is None:
        raise Conflict("Start practising on this pack first.")
    return attempt
