"""Splits the gap between the first and last of a chain of conditions into its steps.

Intervals come from a paired cluster bootstrap, and p-values from a sign-flip test of the clusters' totals.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from metrics.paired import flip_test, mean_difference
from metrics.resampling import (
    MAX_CLUSTERS,
    Estimate,
    Floats,
    Z,
    effective_number,
    numbered,
    percentiles,
    student_t,
)

RESAMPLES = 10_000
_AT_ONCE = 500
_SEED = 20260603
_NO_GAP = Estimate.undefined("There is no gap to split: its interval includes zero.")
_TOO_FEW = Estimate.undefined("It needs answers in common on two or more of what is resampled.")


@dataclass(frozen=True, slots=True)
class Chain:
    credit: Floats  # (items, conditions)
    clusters: Sequence[Hashable]  # One per item. Chains share a cluster by using the same key.


@dataclass(frozen=True, slots=True)
class Step:
    difference: Estimate
    p: float | None
    corrected_p: float | None  # For every step of every chain that was decomposed in the same call.
    share: Estimate  # Of the whole gap.


def decompose(chains: Sequence[Chain]) -> list[list[Step]]:
    """Return, for each chain, each condition minus the next, and last the whole gap, which is their sum."""
    differences = [_compute_differences(chain.credit) for chain in chains]
    p_values = _test_differences(differences, [chain.clusters for chain in chains])
    return [
        _estimate_steps(steps, chain.clusters, chain_p_values)
        for chain, steps, chain_p_values in zip(chains, differences, p_values, strict=True)
    ]


def _compute_differences(credit: Floats) -> Floats:
    return np.column_stack([credit[:, :-1] - credit[:, 1:], credit[:, 0] - credit[:, -1]])


def _test_differences(differences: Sequence[Floats], clusters: Sequence[Sequence[Hashable]]) -> list[Floats]:
    """Return (steps, 2) for each chain: the uncorrected and the corrected p-value."""
    groups, cluster_count = numbered(key for keys in clusters for key in keys)
    # Clusters that share a row are flipped together. The test stays valid, and its time is bounded.
    row_count = min(cluster_count, MAX_CLUSTERS)
    chain_rows = np.split(groups % MAX_CLUSTERS, np.cumsum([len(keys) for keys in clusters])[:-1])
    totals = [
        np.bincount(rows, step, minlength=row_count)
        for rows, steps in zip(chain_rows, differences, strict=True)
        for step in steps.T
    ]
    p_values = np.column_stack(flip_test(np.column_stack(totals).astype(np.float64)))
    return np.split(p_values, np.cumsum([steps.shape[1] for steps in differences])[:-1])


def _estimate_steps(steps: Floats, clusters: Sequence[Hashable], p_values: Floats) -> list[Step]:
    groups, cluster_count = numbered(clusters)
    if cluster_count < 2:
        return [Step(_TOO_FEW, None, None, _TOO_FEW)] * steps.shape[1]
    sizes = np.bincount(groups)
    sums = np.column_stack([*(np.bincount(groups, step) for step in steps.T), sizes])
    totals = _resampled(sums.astype(np.float64))
    draws = totals[:-1] / totals[-1]
    # Resamples of few clusters spread too little, and a few large clusters count as few.
    effective_count = effective_number(sizes)
    stretch = student_t(effective_count - 1) / Z * math.sqrt(effective_count / (effective_count - 1))
    differences = [
        _interval(draw, stretch, mean_difference(step, len(step)), limit=1)
        for step, draw in zip(steps.T, draws, strict=True)
    ]
    return [
        Step(difference, p, corrected_p, _share(difference, differences[-1], draw, draws[-1], stretch))
        for difference, draw, (p, corrected_p) in zip(differences, draws, p_values.tolist(), strict=True)
    ]


def _resampled(rows: Floats) -> Floats:
    """(columns, resamples): totals of clusters drawn with replacement. Equal clusters are drawn as one."""
    distinct, repeats = np.unique(rows, axis=0, return_counts=True)
    stream = np.random.RandomState(np.random.PCG64(_SEED))
    parts = (
        stream.multinomial(len(rows), repeats / len(rows), _AT_ONCE) @ distinct
        for _ in range(RESAMPLES // _AT_ONCE)
    )
    return np.vstack(list(parts)).T


def _interval(draws: Floats, stretch: float, least: Estimate, limit: float = math.inf) -> Estimate:
    """Never narrower than `least`, since clusters that are all alike would give it no width."""
    assert least.value is not None and least.low is not None and least.high is not None
    low, high = least.value + (percentiles(draws[None])[0] - least.value) * stretch
    return Estimate.of(least.value, max(min(low, least.low), -limit), min(max(high, least.high), limit))


def _share(part: Estimate, gap: Estimate, parts: Floats, gaps: Floats, stretch: float) -> Estimate:
    if not gap.value or (gap.low or 0) <= 0 <= (gap.high or 0):
        return _NO_GAP
    low, value, high = sorted((each or 0) / gap.value for each in (part.low, part.value, part.high))
    least = Estimate.of(1, 1, 1) if part is gap else Estimate.of(value, low, high)
    return _interval(parts[gaps != 0] / gaps[gaps != 0], stretch, least)
