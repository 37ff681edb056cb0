"""Intervals for agreement: the wider, at each end, of one over items and one over packs.

Items of a pack share their papers and their difficulty, so packs are what is resampled. But a few packs can
look alike by luck, and perfect agreement resamples to no width at all. The interval over items guards against
both: it adds one imagined agreement and one imagined disagreement, much as Wilson's does for a share.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from metrics.agreement.ratings import run_numbers
from metrics.resampling import (
    Estimate,
    Floats,
    Integers,
    Statistic,
    bootstrap,
    effective_number,
    percentiles,
    resampled_repeats,
    student_t,
    wilson_bounds,
)


@dataclass(frozen=True)
class Figures:
    """The values of one statistic's figures, and each one's bounds over items and over packs."""

    values: list[float]
    over_items: list[list[float]]
    over_packs: list[list[float]] | None
    items: int
    packs: int
    effective_packs: float

    def coefficient(self, index: int) -> Estimate:
        return self._estimate(index, self.over_items[index], floor=-1)

    def share(self, index: int, trials: float) -> Estimate:
        return self._estimate(index, wilson_bounds(self.values[index], trials), floor=0)

    def items_needed(self, index: int, margin: float) -> int:
        """About how many more items, in packs like these, would narrow an interval to ±margin."""
        low, high = self.over_items[index]
        # The variance falls as 1 / (n + 3): two items are imagined, and the Bayesian bootstrap adds one.
        growth = (((high - low) / 2 / margin) ** 2 * (self.items + 3) - 3) / self.items
        if self.over_packs:
            low, high = self.over_packs[index]
            error = (high - low) / 2 / student_t(self.effective_packs - 1)
            # Student's t shrinks as packs are added.
            growth = max(growth, 1)
            while student_t(self.effective_packs * growth - 1) * error / math.sqrt(growth) > margin:
                growth *= 1.02
        more = max(math.ceil(self.items * (growth - 1)), 0)
        step = 10 ** max(len(str(more)) - 2, 0)  # Two digits are all that the estimate is worth.
        return int(math.ceil(more / step) * step)

    def _estimate(self, index: int, over_items: Sequence[float], floor: float) -> Estimate:
        low, high = over_items
        if self.over_packs:
            low, high = min(low, self.over_packs[index][0]), max(high, self.over_packs[index][1])
        return Estimate.of(self.values[index], max(low, floor), min(high, 1))


def measure(statistic: Statistic, sums: Floats, imagined: Floats, kind: Integers, pack: Integers) -> Figures:
    """`kind` gives each item's row of `sums`. The items of a pack stand together."""
    repeats = np.bincount(kind)
    seen = repeats.nonzero()[0]
    rows, repeats = sums[seen], repeats[seen]
    pack = run_numbers(pack)
    sizes = np.bincount(pack)
    effective = effective_number(sizes)
    with np.errstate(divide="ignore", invalid="ignore"):  # An undefined figure is NaN; the report says why.
        values = statistic((rows * repeats[:, None]).sum(axis=0)[:, None])[:, 0]
        totals = resampled_repeats(np.concatenate([imagined, rows]), np.concatenate([[1, 1], repeats]))
        over_items, over_packs = percentiles(statistic(totals)), None
        if 1 < len(sizes) < len(kind):
            over_packs = bootstrap(_pack_sums(sums, kind, pack), statistic, clusters=effective).tolist()
    return Figures(values.tolist(), over_items.tolist(), over_packs, len(kind), len(sizes), effective)


def _pack_sums(sums: Floats, kind: Integers, pack: Integers) -> Floats:
    packs = int(pack[-1]) + 1
    if packs * len(sums) > len(kind) * sums.shape[1]:  # A table of packs by kinds would be the larger.
        return np.add.reduceat(sums[kind], np.searchsorted(pack, np.arange(packs)))
    table = np.bincount(pack * len(sums) + kind, minlength=packs * len(sums)).reshape(packs, -1)
    totals: Floats = table @ sums
    return totals
