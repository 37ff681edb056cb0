"""A trial is one set in one shuffled order. Runs and `goldpack judge` both plan and read trials here."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchmark.format import HypothesisSet
from scoring.judge.ranking import Showing, shuffled


@dataclass(frozen=True)
class Trial:
    entry: HypothesisSet
    shuffle: int  # from 1
    order: list[int]  # the candidates' indexes, as shown

    @property
    def key(self) -> str:
        return f"{self.entry.id} #{self.shuffle}"

    def showing(self) -> Showing:
        texts = [self.entry.candidates[index].text for index in self.order]
        return {"background": self.entry.background, "question": self.entry.question, "candidates": texts}

    def verdict(self, outcome: str, message: str, places: Sequence[int] | None) -> Verdict:
        return Verdict(self, outcome, message, [self.order[place] for place in places or ()])


@dataclass(frozen=True)
class Verdict:
    trial: Trial
    outcome: str
    message: str
    ranking: list[int]  # the top candidates' indexes, best first; empty unless the outcome is ok

    def scores(self) -> list[float]:
        """Higher is better. The candidates that the judge left out tie for last."""
        points = {index: len(self.ranking) - place for place, index in enumerate(self.ranking)}
        return [points.get(index, 0) for index in range(len(self.trial.order))]


def plan_trials(sets: Sequence[HypothesisSet], shuffles: int, seed: int) -> list[Trial]:
    return [
        Trial(entry, number, shuffled(entry.id, [each.text for each in entry.candidates], seed, number))
        for entry in sets
        for number in range(1, shuffles + 1)
    ]
