"""Accuracy and macro-F1 of labels against gold, with intervals that resample clusters such as packs."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from metrics.resampling import (
    Estimate,
    Floats,
    Integers,
    Statistic,
    Z,
    bootstrap,
    effective_number,
    numbered,
    student_t,
    wilson_bounds,
)

Mask = NDArray[np.bool_]


def accuracy(correct: Sequence[float] | np.ndarray, clusters: Sequence[Hashable] | None = None) -> Estimate:
    """`correct` holds each item's credit, from 0 to 1."""
    rows = np.column_stack([np.asarray(correct, dtype=np.float64), np.ones(len(correct))])
    return _estimate(rows, clusters, lambda totals: totals[:1] / totals[1])


def macro_f1(
    gold: Sequence[str],
    predicted: Sequence[str],
    labels: Sequence[str],
    clusters: Sequence[Hashable] | None = None,
) -> Estimate:
    """The mean F1 of those of `labels` that occur on either side. Any other prediction is simply wrong."""
    occurring = np.array(sorted({*gold, *predicted} & {*labels}), dtype=object)
    if not len(occurring):
        return Estimate.undefined("There is nothing to count.")
    is_true, is_said = (np.array(side, dtype=object)[:, None] == occurring for side in (gold, predicted))
    rows = np.hstack([2.0 * (is_true & is_said), 1.0 * is_true + is_said])
    size = len(occurring)
    return _estimate(
        rows,
        clusters,
        lambda totals: (totals[:size] / totals[size:]).mean(0, keepdims=True),
        _compute_f1_bounds(is_true & is_said, is_true | is_said, clusters or range(len(gold))),
    )


def _compute_f1_bounds(hits: Mask, trials: Mask, clusters: Sequence[Hashable]) -> tuple[float, float]:
    """Return bounds on macro-F1, from (items, labels) masks of TP and of TP + FP + FN.

    A bootstrap cannot draw an outcome that the sample lacks, such as a hit on a rare label. A label's F1 is
    2J / (1 + J), where J = TP / (TP + FP + FN) is a proportion and has an exact interval. Zou and Donner's
    MOVER combines the labels' intervals.
    """
    groups, _ = numbered(clusters)
    jaccard = hits.sum(axis=0) / trials.sum(axis=0)
    bounds = np.array(
        [_compute_korn_graubard_bounds(*masks, groups) for masks in zip(hits.T, trials.T, strict=True)]
    )
    scores = 2 * jaccard / (1 + jaccard)
    margins = 2 * bounds / (1 + bounds) - scores[:, None]
    below, above = np.sqrt((margins**2).sum(axis=0)) / len(scores)
    return scores.mean() - below, scores.mean() + above


def _compute_korn_graubard_bounds(hits: Mask, trials: Mask, groups: Integers) -> tuple[float, float]:
    """Return the Clopper-Pearson bounds at the effective sample size of clustered trials."""
    from scipy.special import betaincinv  # Slow to import.

    cluster_hits = np.bincount(groups, hits)
    cluster_trials = np.bincount(groups, trials)
    sample_size = cluster_trials.sum()
    share = cluster_hits.sum() / sample_size
    if len(cluster_trials) > 1:
        variance = ((cluster_hits - share * cluster_trials) ** 2).sum()
        design_effect = variance / (sample_size * share * (1 - share)) if 0 < share < 1 else 1
        degrees_of_freedom = effective_number(np.bincount(groups)) - 1
        sample_size *= (Z / student_t(degrees_of_freedom)) ** 2 / max(design_effect, 1)
    successes = share * sample_size
    failures = sample_size - successes
    low = betaincinv(successes, failures + 1, 0.025) if share > 0 else 0
    high = betaincinv(successes + 1, failures, 0.975) if share < 1 else 1
    return float(low), float(high)


def _estimate(
    rows: Floats, clusters: Sequence[Hashable] | None, statistic: Statistic, *bounds: tuple[float, float]
) -> Estimate:
    """Never narrower than `bounds` or Wilson's interval, as a bootstrap of few or equal clusters would be."""
    items = len(rows)
    if not items:
        return Estimate.undefined("There is nothing to count.")
    value = float(statistic(rows.sum(axis=0)[:, None])[0, 0])
    intervals = [wilson_bounds(value, items), *bounds]
    groups, cluster_count = numbered(clusters or range(items))
    if cluster_count > 1:
        sums = np.column_stack([np.bincount(groups, column) for column in rows.T]).astype(np.float64)
        intervals.extend(bootstrap(sums, statistic, clusters=effective_number(np.bincount(groups))))
    lows, highs = zip(*intervals, strict=True)
    return Estimate.of(value, max(min(lows), 0), min(max(highs), 1))
