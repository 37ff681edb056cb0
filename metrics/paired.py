"""Comparing systems that answered the same items, and allowing for how many were tried."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from metrics.resampling import (
    Estimate,
    Floats,
    Z,
    bootstrap,
    effective_number,
    numbered,
    resampled_totals,
    wilson_bounds,
)

FLIPS = 10_000
_SEED = 20260602
_ROWS_AT_ONCE = 512


@dataclass(frozen=True, slots=True)
class Difference:
    estimate: Estimate
    p: float | None


def paired_difference(
    first: ArrayLike, second: ArrayLike, clusters: Sequence[Hashable], resamples: int
) -> Difference:
    """The mean of first − second over items, with a bootstrap interval and a two-sided sign-flip p-value.

    Items of one cluster are resampled, and flipped, together. The interval is never narrower than
    `mean_difference` gives, since clusters that are all alike would leave it no width.
    """
    differences = np.asarray(first, dtype=np.float64) - np.asarray(second, dtype=np.float64)
    groups, cluster_count = numbered(clusters)
    if cluster_count < 2:
        return Difference(Estimate.undefined("It needs two or more independent items in common."), None)
    sizes = np.bincount(groups)
    rows = np.column_stack([np.bincount(groups, differences), sizes]).astype(np.float64)
    [(low, high)] = bootstrap(
        rows, lambda totals: totals[:1] / totals[1], clusters=effective_number(sizes), resamples=resamples
    )
    lowest, highest = _agresti_min(differences, len(differences))
    [p], _ = flip_test(np.sort(rows[:, :1], axis=0), resamples)
    estimate = Estimate.of(differences.mean(), max(min(low, lowest), -1), min(max(high, highest), 1))
    return Difference(estimate, float(p))


def flip_test(differences: Floats, flips: int = FLIPS) -> tuple[Floats, Floats]:
    """Two-sided p-values for each column of (items, comparisons): alone, and corrected for all the columns.

    If two systems are equally good, each item's difference is as likely to have the other sign. The
    correction is Westfall and Young's step-down maximum, which bounds the chance of any false alarm.
    """
    lengths = np.sqrt((differences**2).sum(axis=0))
    scaled = np.divide(differences, lengths, out=np.zeros_like(differences), where=lengths > 0)
    observed = np.abs(scaled.sum(axis=0)) - 1e-4  # So that rounding cannot break a tie with a flip.
    flipped = np.abs(_flipped_sums(scaled.astype(np.float32), flips))
    order = np.argsort(observed)
    largest_so_far = np.maximum.accumulate(flipped[:, order], axis=1)
    stepped = ((largest_so_far >= observed[order]).sum(axis=0) + 1) / (flips + 1)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(stepped[::-1])[::-1]
    return ((flipped >= observed).sum(axis=0) + 1) / (flips + 1), corrected


def mean_difference(differences: Floats, count: int) -> Estimate:
    """Over `count` items, for differences between −1 and 1. Zeros need not be listed.

    The interval is Agresti and Min's. It adds half a win and half a loss, so it never has zero width.
    """
    return Estimate.of(differences.sum() / count, *_agresti_min(differences, count))


def best_of(values: Floats) -> tuple[int, Estimate]:
    """The column of (items, systems) with the highest mean, and what to expect of it on new items.

    The mean is lowered by the bootstrap's estimate of the luck in having come first. The interval is Wilson's
    at Bonferroni's level, so it holds whichever system wins. Values lie between 0 and 1.
    """
    count, systems = values.shape
    means = values.mean(axis=0)
    best = int(means.argmax())
    totals = resampled_totals(np.column_stack([values, np.ones(count)]))
    resampled = totals[:-1] / totals[-1]
    luck = (resampled.max(axis=0) - means[resampled.argmax(axis=0)]).mean()
    z = NormalDist().inv_cdf(1 - 0.025 / systems)
    bounds = wilson_bounds(float(means[best]), count * (Z / z) ** 2)
    return best, Estimate.of(max(means[best] - max(luck, 0), 0), *bounds)


def _agresti_min(differences: Floats, count: int) -> tuple[float, float]:
    centre = differences.sum() / (count + 2)
    half = Z * np.sqrt((((differences**2).sum() + 1) / (count + 2) - centre**2) / (count + 2))
    return max(centre - half, -1), min(centre + half, 1)


def _flipped_sums(rows: np.ndarray, flips: int) -> np.ndarray:
    """(flips, columns): the sums of the rows under random signs."""
    bits = np.random.PCG64(_SEED)
    kept = np.zeros((flips, rows.shape[1]), dtype=np.float32)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = rows[start : start + _ROWS_AT_ONCE]
        words = bits.random_raw((flips, -(-len(part) // 64))).astype("<u8")
        kept += np.unpackbits(words.view(np.uint8), axis=1, count=len(part)).astype(np.float32) @ part
    sums: np.ndarray = 2 * kept - rows.sum(axis=0)
    return sums
