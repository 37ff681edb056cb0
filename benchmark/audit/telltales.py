"""Phrases that occur on one side only."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from benchmark.audit.phrases import Phrases
from benchmark.audit.results import MOST_FINDINGS, Finding, Ref
from metrics.resampling import Floats


@dataclass(frozen=True)
class Side:
    """`holders[item, phrase]` marks where a phrase occurs. For each phrase, `only` says whether that is on
    this side alone, and `log_luck` is the log of the chance that it would be."""

    name: str
    holders: sparse.csr_array
    only: np.ndarray
    log_luck: Floats


def telltales(
    phrases: Phrases, sides: Sequence[Side], refs: Sequence[Ref], level: float, unit: Callable[[int], str]
) -> list[Finding]:
    """The chance of reporting any phrase by luck is at most `level`.

    As in Tarone's correction, a phrase too rare ever to pass does not count among those tried.
    """
    luck = np.sort(np.concatenate([side.log_luck for side in sides]))
    tried = np.arange(1, len(luck) + 2)
    bar = np.log(level / tried[np.searchsorted(luck, np.log(level / tried), side="right") <= tried][0])
    passing = sorted(
        (side.log_luck[phrase], int(phrase), number)
        for number, side in enumerate(sides)
        for phrase in np.flatnonzero(side.only & (side.log_luck <= bar))
    )
    findings: list[Finding] = []
    reported: set[str] = set()
    for _, phrase, number in passing:
        spelt, side = phrases.spelt(phrase), sides[number]
        if reported.isdisjoint(spelt.split()) and len(findings) < MOST_FINDINGS:
            reported.add(spelt)
            items = [refs[row] for row in side.holders[:, [phrase]].nonzero()[0].tolist()]
            message = f"“{spelt}” occurs only in {side.name}, in {unit(len(items))}."
            findings.append(Finding.of("phrase", message, items, alarm=True))
    return findings
