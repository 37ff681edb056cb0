"""Scoring the jobs of a turn with the engine, and skipping those scored before."""

import datetime
import hashlib
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import PurePath
from typing import TYPE_CHECKING

import orjson
from pydantic import Field

from benchmark.format import HypothesisSet
from scoring.logit.tokens import pack_tokens
from scoring.logit_types import LogitSettings, SetInput, SetResult
from scoring.units import Job, NewUnit, Result, Turn

if TYPE_CHECKING:
    from scoring.engine import Scorer

# So many results from the cache may wait while the engine fills a batch.
MAX_RECALLED = 64


class LogitConfig(LogitSettings):
    cutoff: datetime.date | None = Field(
        default=None,
        description="The model's training cut-off. Results are split at it, where sets have dates.",
    )

    @property
    def is_folder(self) -> bool:
        return self.model.startswith(("/", "~", "."))

    def describe(self) -> str:
        """The model, without a folder's place on the server, and whatever else changes its scores."""
        notes = [
            self.revision[:12],
            self.dtype != "auto" and self.dtype,
            self.include_label and "label included",
            self.cut_background and "background cut",
        ]
        name = (self.is_folder and PurePath(self.model).name) or self.model
        return f"{name} ({', '.join(note for note in notes if note)})" if any(notes) else name


def reading_order(hypotheses: HypothesisSet) -> list[int]:
    """By wording, since a set's own order can tell which candidate is true."""
    return sorted(range(len(hypotheses.candidates)), key=lambda index: hypotheses.candidates[index].text)


def plan_unit(hypotheses: HypothesisSet) -> NewUnit:
    candidates = [hypotheses.candidates[index].text for index in reading_order(hypotheses)]
    shown = {"background": hypotheses.background, "question": hypotheses.question, "candidates": candidates}
    return NewUnit(hypotheses.id, shown)


def score_jobs(config: LogitConfig, turn: Turn, *, download: bool = True) -> Iterator[Result]:
    scorer = _load(config, turn, download)
    recalled: deque[Result] = deque()
    sent: deque[tuple[Job, str]] = deque()
    jobs = iter(turn)

    def new_sets(first: Job) -> Iterator[SetInput]:
        for job in chain([first], jobs):
            key = fingerprint(scorer, job)
            if earlier := turn.recall(job, key):
                recalled.append(replace(earlier, output={**(earlier.output or {}), "cached": True}))
                if len(recalled) >= MAX_RECALLED:
                    return
            else:
                sent.append((job, key))
                yield SetInput(id=job.key, **job.input)

    for first in jobs:
        for scored in scorer.score(new_sets(first)):
            yield _result(*sent.popleft(), scored)
            while recalled:
                yield recalled.popleft()
        while recalled:
            yield recalled.popleft()


def fingerprint(scorer: Scorer, job: Job) -> str:
    """Of all that decides a set's scores, and nothing else: neither its id nor the model's name counts."""
    model = scorer.provenance.model_dump(include={"revision", "dtype", "template", "bos", "versions"})
    settings = scorer.settings.model_dump(exclude={"model", "revision", "dtype"})
    return hashlib.sha256(orjson.dumps([model, settings, job.input], option=orjson.OPT_SORT_KEYS)).hexdigest()


def _load(config: LogitConfig, turn: Turn, download: bool) -> Scorer:
    """All of a run's workers use the weights and dtype that its first one found, even if a branch moves."""
    from scoring.engine import load

    def pinned() -> LogitSettings:
        pins = {name: value for name, value in turn.provenance.items() if name in ("revision", "dtype")}
        return LogitSettings(**config.model_dump(exclude={"cutoff"}) | pins)

    turn.record(load(pinned(), download=download).provenance.model_dump())
    return load(pinned(), download=download)


def _result(job: Job, key: str, scored: SetResult) -> Result:
    if scored.failure:
        return Result(job, scored.failure.code, scored.failure.message)
    candidates = [each.model_dump(exclude={"per_token"}) for each in scored.candidates]
    output = {"candidates": candidates, "background_cut": scored.background_cut}
    return Result(job, output=output, detail=pack_tokens(scored.candidates), fingerprint=key)
