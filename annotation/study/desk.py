"""What the labelling page shows: wording and the labeller's own answers, and nothing else."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from django.urls import reverse

from accounts.models import Member
from annotation.formats.content import Kind
from annotation.library.texts import papers_with_text
from annotation.models import Item, Label, Pack, PracticeAnswer, Scheme, Subject

# One key per label, in the scheme's order. The page's own commands use none of these.
KEYS = "1234567890qwertyuiop"


@dataclass(frozen=True)
class Question:
    """An item, with the labeller's answer so far."""

    item: Item
    save_url: str
    saved: Label | PracticeAnswer | None


@dataclass(frozen=True)
class Section:
    scheme: Scheme
    questions: list[Question]

    @property
    def choices(self) -> list[dict[str, str]]:
        return choices(self.scheme)


def choices(scheme: Scheme) -> list[dict[str, str]]:
    return [{"key": key, **label} for key, label in zip(KEYS, scheme.labels, strict=False)]


def citations(subjects: Iterable[Subject]) -> dict[str, dict[str, str]]:
    """How the subjects of a pack refer to each other, by kind and then by key."""
    names: dict[str, dict[str, str]] = {kind: {} for kind in Kind}
    for subject in subjects:
        same_kind = names[subject.kind]
        same_kind[subject.key] = (
            f"[{len(same_kind) + 1}] {subject}" if subject.kind == Kind.PAPER else str(subject)
        )
    return names


def reading(pack: Pack) -> dict[str, Any]:
    """The context of annotation/reading.html."""
    subjects = pack.current_subjects()
    return {
        "pack": pack,
        "reading": [subject for subject in subjects if subject.kind in (Kind.PAPER, Kind.HYPOTHESIS_SET)],
        "names": citations(subjects),
        "with_full_text": papers_with_text(pack),
    }


def saving_url(actor: Member, endpoint: str) -> str:
    """Naming the member keeps a tab from saving under another person's later login."""
    return f"{reverse('api-project', args=[actor.project.slug])}{endpoint}?member={actor.pk}"


def desk(
    pack: Pack, asked: Iterable[tuple[Item, Label | PracticeAnswer | None]], save_url: str
) -> dict[str, Any]:
    """The context of annotation/desk.html. `save_url` has {} for an item's id.

    The items come with their subject and scheme selected.
    """

    def order(question: Question) -> tuple[int, int, int]:
        kind, position = question.item.subject.place()
        return kind, question.item.scheme_id, position

    in_order = sorted((Question(item, save_url.format(item.pk), saved) for item, saved in asked), key=order)
    return reading(pack) | {
        "sections": [
            Section(scheme, list(group)) for scheme, group in groupby(in_order, lambda each: each.item.scheme)
        ],
        "total": len(in_order),
    }
