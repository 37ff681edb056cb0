"""The leaderboard of one release, task and split: standings, comparisons, and what every system misses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from django.core.cache import cache
from django.db.models import QuerySet
from pydantic import BaseModel, Field

from accounts.errors import Forbidden, Refused
from accounts.models import CURATORS, Member
from benchmark.access import gets_public_view, require_gold
from benchmark.models import Release
from benchmark.notices import get_release_warnings
from metrics.paired import flip_test, paired_difference
from metrics.resampling import RESAMPLES, Estimate
from scoring.access import COVERED
from scoring.allowance import coarse
from scoring.audits import BestBaseline, best_baseline
from scoring.leaderboard.answer_key import AnswerKey, Answers, Marks
from scoring.leaderboard.keys import answer_key, release_tasks
from scoring.models import Prediction

LEVEL = 0.05
SPLITS = ("test", "dev")
OUTCOMES = {"first": "Only the first", "second": "Only the second", "both": "Both", "neither": "Neither"}


class Standing(BaseModel):
    id: int
    run: int
    kind: str
    name: str
    rank: int | None = Field(description="Equal scores share one. A baseline has none.")
    metrics: dict[str, Estimate] = Field(description="An unanswered item counts as wrong.")
    answered: int
    cost: float = Field(description="Of the whole run, in dollars. A submission states its own.")
    like_next: bool = Field(description="Whether it cannot be told apart from the one below it.")


class BoardHead(BaseModel):
    task: str
    title: str
    split: str
    items: int
    chance: dict[str, float]
    baseline: BestBaseline | None


class AnsweredItem(BaseModel):
    entry: str = Field(description="The id of the pack or the hypothesis set.")
    subject: str
    text: str
    gold: str
    answers: list[str | None] = Field(description="Each system's label, or its rank for the true candidate.")


@dataclass(frozen=True)
class Items:
    """Questions with some systems' answers. A paginator makes only the rows that it shows."""

    key: AnswerKey
    places: Sequence[int]
    systems: Sequence[int]

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, part: slice) -> list[AnsweredItem]:
        questions = [self.key.questions[place] for place in self.places[part]]
        rows = Prediction.objects.filter(pk__in=self.systems).values_list("pk", "answers").iterator(20)
        said = {pk: [self.key.said(each, answers) for each in questions] for pk, answers in rows}
        return [
            AnsweredItem(
                entry=each.entry,
                subject=each.subject,
                text=each.text,
                gold=self.key.labels.get(each.gold, each.gold),
                answers=[said[pk][number] for pk in self.systems if pk in said],
            )
            for number, each in enumerate(questions)
        ]


class Contrast(BaseModel):
    first: Standing
    second: Standing
    difference: Estimate = Field(description="First minus second, in Hit@1 or accuracy.")
    p: float | None
    outcomes: dict[str, int] = Field(
        description="Items by who did better, or else by whether both got credit."
    )


class Board:
    def __init__(self, actor: Member, release: Release, query: Mapping[str, Any]) -> None:
        require_gold(actor, release)
        self.actor, self.release, self.tasks = actor, release, release_tasks(release)
        self.task = query.get("task", next(iter(self.tasks), ""))
        self.splits = [name for name in SPLITS if answer_key(release, self.task, name).questions]
        self.split = query.get("split") or self.splits[0]
        if self.split not in self.splits:
            raise Refused(f"This task has items only in the {' and '.join(self.splits)} split.")
        self.key = answer_key(release, self.task, self.split)
        self.warnings = get_release_warnings(release, self.split)
        self.guarded = gets_public_view(actor, release) and self.split == "test"
        self._rows = {row["pk"]: row for row in self._predictions()}
        ranked = _ranked(release, self.task, self.split, tuple(self._rows), self.guarded)
        self._marks = {pk: marks for pk, marks, _ in ranked}
        self.standings = self._standings(ranked)

    def head(self) -> BoardHead:
        return BoardHead(
            task=self.task,
            title=self.key.title,
            split=self.split,
            items=len(self.key.questions),
            chance=self.key.chance(),
            baseline=best_baseline(self.actor, self.release, self.task, self.split),
        )

    def compare(self, first: int, second: int, show: str) -> tuple[Contrast, Items]:
        """`show` is one of OUTCOMES. Without it, the items are those on which the two differ."""
        if self.guarded:
            raise Forbidden("On a hidden split, an evaluation token gets totals only.")
        standings = {each.id: each for each in self.standings}
        if first == second or not {first, second} <= standings.keys():
            raise Refused("Choose two different entries of this leaderboard.")
        if not self.actor.is_curator and {self._rows[pk]["run__creator"] for pk in (first, second)} != {
            self.actor.pk
        }:
            raise Forbidden("An evaluation token can compare only its own runs item by item.")
        if show and show not in OUTCOMES:
            raise Refused(f"show is one of {', '.join(OUTCOMES)}.")
        one, other = self._marks[first].credit, self._marks[second].credit
        level = one == other
        masks = dict(
            zip(OUTCOMES, [one > other, one < other, level & (one > 0), level & (one == 0)], strict=True)
        )
        difference = paired_difference(one, other, self.key.packs, RESAMPLES)
        contrast = Contrast(
            first=standings[first],
            second=standings[second],
            difference=difference.estimate,
            p=difference.p,
            outcomes={name: int(mask.sum()) for name, mask in masks.items()},
        )
        return contrast, Items(self.key, np.flatnonzero(masks.get(show, ~level)).tolist(), [first, second])

    def missed(self) -> tuple[list[Standing], Items]:
        """The systems, and the items that two or more of them answered and none got right."""
        self.actor.require(CURATORS)
        systems = [each for each in self.standings if each.rank]
        answered, credit = np.zeros((2, len(self.key.questions)))
        for each in systems:
            answered += self._marks[each.id].answered
            credit += self._marks[each.id].credit
        places = np.flatnonzero((answered > 1) & (credit == 0)).tolist()
        return systems, Items(self.key, places, [each.id for each in systems])

    def _predictions(self) -> QuerySet[Prediction, Any]:
        rows = Prediction.objects.filter(
            run__release=self.release, run__split__in=["", self.split], scheme=self.task
        )
        return rows.order_by("pk").values(
            "pk", "run", "run__kind", "run__creator", "name", "cost", "baseline"
        )

    def _standings(self, ranked: Sequence[tuple[int, Marks, bool]]) -> list[Standing]:
        standings, ranks, systems = [], dict[float, int](), 0
        for pk, marks, like_next in ranked:
            row = self._rows[pk]
            systems += not row["baseline"]
            standing = Standing(
                id=pk,
                run=row["run"],
                kind=row["run__kind"],
                name=row["name"],
                rank=None if row["baseline"] else ranks.setdefault(_scores(marks)[0], systems),
                metrics=marks.metrics,
                answered=int(marks.answered.sum()),
                cost=row["cost"],
                like_next=like_next,
            )
            standings.append(
                Standing.model_validate(coarse(standing.model_dump())) if self.guarded else standing
            )
        return standings


@lru_cache(maxsize=8)
def _ranked(
    release: Release, task: str, split: str, ids: tuple[int, ...], guarded: bool
) -> list[tuple[int, Marks, bool]]:
    """Best first, each with whether it is level with the next. A prediction never changes."""
    key = answer_key(release, task, split)
    least = COVERED * len(key.questions) if guarded else 1
    marked = [(pk, marks) for pk, marks in _marked(release, key, split, ids) if marks.answered.sum() >= least]
    marked.sort(key=lambda row: _scores(row[1]), reverse=True)
    level = [False] * len(marked)
    if len(marked) > 1:
        packs = np.unique(key.packs, return_inverse=True)[1]
        by_pack = np.column_stack([np.bincount(packs, marks.credit) for _, marks in marked])
        level[:-1] = (flip_test(np.diff(by_pack).astype(np.float64), RESAMPLES)[1] >= LEVEL).tolist()
    return [(pk, marks, like_next) for (pk, marks), like_next in zip(marked, level, strict=True)]


def _marked(release: Release, key: AnswerKey, split: str, ids: Sequence[int]) -> list[tuple[int, Marks]]:
    """Kept one by one, so that a new entry costs only its own marking."""
    names = {pk: f"marks/{release.sha256}/{split}/{pk}" for pk in ids}
    known = cache.get_many(names.values())
    new = Prediction.objects.filter(pk__in=[pk for pk, name in names.items() if name not in known])
    answers: Answers
    for pk, answers in new.values_list("pk", "answers").iterator(20):
        known[names[pk]] = key.mark(answers)
        cache.set(names[pk], known[names[pk]], timeout=None)
    return [(pk, known[name]) for pk, name in names.items() if name in known]


def _scores(marks: Marks) -> list[float]:
    return [estimate.value or 0 for estimate in marks.metrics.values()]
