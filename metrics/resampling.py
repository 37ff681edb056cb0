"""95% intervals: Wilson's for a share, and a seeded bootstrap for any ratio of totals.

The bootstrap is Rubin's: a resample gives each cluster an exponential weight, where Efron's gives it a whole
number. No resample loses a rare label altogether, and one matrix of weights serves samples of every size.
"""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
# Totals (columns, resamples) to figures (figures, resamples). Doubling all totals must change nothing.
Statistic = Callable[[Floats], Floats]

RESAMPLES = 2000
Z = 1.959963984540054
# More clusters than this are dealt at random into this many bundles, which bounds time and memory.
MAX_CLUSTERS = 2000
_SEED = 20260601


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure with its 95% interval. Where there is none, `reason` says why."""

    value: float | None
    low: float | None
    high: float | None
    reason: str | None = None

    @classmethod
    def undefined(cls, reason: str) -> Estimate:
        return cls(None, None, None, reason)

    @classmethod
    def of(cls, value: float, low: float, high: float) -> Estimate:
        """The interval is made to hold the value. Rounding hides the last bits, which differ by machine."""
        value = round(float(value), 12) + 0.0
        return cls(value, min(round(float(low), 6) + 0.0, value), max(round(float(high), 6) + 0.0, value))

    def __str__(self) -> str:
        if self.value is None:
            return "undefined"
        return f"{self.value:z.3f} ({self.low:z.2f} to {self.high:z.2f})".replace("-", "−")


def wilson_bounds(share: float, trials: float) -> tuple[float, float]:
    weight = Z * Z / trials
    centre = share + weight / 2
    half = math.sqrt(max(share * (1 - share), 0) * weight + weight * weight / 4)
    return (centre - half) / (1 + weight), (centre + half) / (1 + weight)


def wilson(successes: float, trials: float) -> Estimate:
    if not trials:
        return Estimate.undefined("There is nothing to count.")
    return Estimate.of(successes / trials, *wilson_bounds(successes / trials, trials))


def numbered(clusters: Iterable[Hashable]) -> tuple[Integers, int]:
    """Each item's cluster as a number, in order of first appearance, and how many clusters there are."""
    numbers: dict[Hashable, int] = {}
    groups = np.array([numbers.setdefault(key, len(numbers)) for key in clusters], dtype=np.int64)
    return groups, len(numbers)


def effective_number(sizes: Integers) -> float:
    """How many equal clusters these unequal ones are worth, by Kish's formula. `bootstrap` needs two."""
    return max(int(sizes.sum()) ** 2 / int(sizes @ sizes), 2)


def bootstrap(
    rows: Floats, statistic: Statistic, *, clusters: float | None = None, resamples: int = RESAMPLES
) -> Floats:
    """Bounds (figures, 2), from two or more rows: one per independent cluster, holding its sums.

    Percentiles are too narrow when clusters are few, so they are stretched by Student's t. `clusters` is
    their effective number, if they differ in size. Rows that are all alike give an interval of no width.
    """
    count = clusters or len(rows)
    values = statistic(rows.sum(axis=0)[:, None])
    stretch = student_t(count - 1) / Z * math.sqrt((count + 1) / (count - 1))
    return values + (percentiles(statistic(resampled_totals(rows, resamples))) - values) * stretch


def resampled_totals(rows: Floats, resamples: int = RESAMPLES) -> Floats:
    """(clusters, columns) to (columns, resamples). The order of the rows makes no difference."""
    rows = rows[np.argsort(rows @ irrationals(rows.shape[1]))]
    if len(rows) > MAX_CLUSTERS:
        starts = np.arange(MAX_CLUSTERS) * len(rows) // MAX_CLUSTERS
        rows = np.add.reduceat(rows[_stream(0).permutation(len(rows))], starts)
    weights = _exponentials(128 if len(rows) <= 128 else MAX_CLUSTERS, resamples)[: len(rows)]
    totals: Floats = rows.T @ weights
    return totals


def resampled_repeats(rows: Floats, repeats: Integers, resamples: int = RESAMPLES) -> Floats:
    """The same, where each row stands for so many identical clusters, at the cost of one."""
    if len(rows) > MAX_CLUSTERS // 4:
        return resampled_totals(np.repeat(rows, repeats, axis=0), resamples)
    weights: Floats = np.array([_gammas(count, row, resamples) for row, count in enumerate(repeats.tolist())])
    totals: Floats = rows.T @ weights
    return totals


def percentiles(draws: Floats) -> Floats:
    """(figures, resamples) to the bounds of the middle 95%, (figures, 2)."""
    tail = (draws.shape[1] - 1) // 40
    return np.sort(draws, axis=1)[:, [tail, -1 - tail]]


def student_t(degrees: float) -> float:
    from scipy.special import stdtrit  # Slow to import, and most commands never need it.

    return float(stdtrit(degrees, 0.975))


@lru_cache(maxsize=64)
def irrationals(count: int) -> Floats:
    """Fixed, unrelated numbers. A row's product with them is a fingerprint of the row."""
    return _stream(1).random_sample(count)


def _stream(*key: int) -> np.random.RandomState:
    # NumPy keeps RandomState's output the same across versions, and makes no such promise for Generator.
    return np.random.RandomState(np.random.PCG64([_SEED, *key]))


@lru_cache(maxsize=4)
def _exponentials(clusters: int, resamples: int) -> Floats:
    return _stream(2).standard_exponential((clusters, resamples))


@lru_cache(maxsize=2048)
def _gammas(count: int, row: int, resamples: int) -> Floats:
    """The sum of `count` exponential weights."""
    return _stream(3, count, row).standard_gamma(count, resamples)
