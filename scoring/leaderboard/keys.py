"""A release's answer keys. Releases never change, so each is made once."""

from collections.abc import Iterable
from functools import lru_cache

from accounts.collector import without_collector
from accounts.errors import Refused
from annotation.formats.content import SECTIONS
from benchmark.format import Pack
from benchmark.item_ids import Collisions, count_collisions, find_collisions, format_item_id
from benchmark.models import Release
from benchmark.public import hidden_ids
from scoring.leaderboard.answer_key import (
    RANKING,
    RANKING_TITLE,
    AnswerKey,
    Question,
    item_questions,
    set_questions,
)


@lru_cache(maxsize=64)
def release_tasks(release: Release) -> dict[str, str]:
    """Their titles. Only what has gold is a task."""
    sizes = zip(release.outline().schemes, release.summary["schemes"], strict=True)
    tasks = {RANKING: RANKING_TITLE} if release.hypothesis_sets else {}
    return tasks | {each.id: each.name for each, size in sizes if size["gold"] and each.subject in SECTIONS}


@lru_cache(maxsize=8)
def answer_key(release: Release, task: str, split: str) -> AnswerKey:
    if task not in (tasks := release_tasks(release)):
        raise Refused(
            f"This release has no {f'task {task!r}' if task else 'hypothesis sets'}. Its tasks:",
            [f"{key or '(empty)'}: {title}" for key, title in tasks.items()],
        )
    questions = (each for each in _questions(release, task) if split in ("", each.split))
    return AnswerKey(release.outline().scheme(task), questions)


@lru_cache(maxsize=2)
@without_collector()
def _questions(release: Release, task: str) -> list[Question]:
    outline = release.outline()
    scheme = outline.scheme(task)
    return list(item_questions(outline, release.each_pack(), scheme) if scheme else set_questions(outline))


@lru_cache(maxsize=4)
def public_questions(release: Release, task: str, split: str) -> dict[str, Question]:
    """By the ids that the release's public file gives them."""
    key = answer_key(release, task, split)
    aliases = hidden_ids(release.outline() if task == RANKING else release.content())

    def get_public_ids(question: Question) -> tuple[str, str]:
        ids = (question.entry, question.subject)
        return aliases.get((key.kind, *ids), ids)

    # A hidden item has another id in the public file, so it collides with nothing there.
    collisions = count_collisions((*get_public_ids(each), task) for each in _questions(release, task))
    return {format_item_id(*get_public_ids(each), task, collisions): each for each in key.questions}


def get_collisions(release: Release, packs: Iterable[Pack]) -> Collisions:
    """Return the release's collisions. Its other packs are parsed only if an id in `packs` has a slash."""
    if any("/" in pack.id or "/" in subject.id for pack in packs for _, subject in pack.subjects()):
        return _find_release_collisions(release)
    return frozenset()


@lru_cache(maxsize=16)
@without_collector()
def _find_release_collisions(release: Release) -> Collisions:
    return find_collisions(release.each_pack())
