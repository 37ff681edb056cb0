"""How well scores rank each set's true candidate. Higher scores are better, and order never breaks a tie.

Under the 'expected' rule a metric is its mean over all ways to break the ties. Under 'strict' the true
candidate loses every tie.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Literal

import numpy as np

from metrics.resampling import Estimate, Floats, Integers, bootstrap, wilson_bounds

Ties = Literal["expected", "strict"]
Scores = Sequence[Sequence[float]]

TIE_RULES: tuple[Ties, ...] = ("expected", "strict")
METRICS = {"hit@1": "Hit@1", "hit@5": "Hit@5", "mrr": "MRR", "pairwise": "Pairwise"}


def per_set(scores: Scores, gold: Sequence[int], ties: Ties = "expected") -> Floats:
    """(sets, METRICS). `gold` is each true candidate's position. Sets have two or more candidates."""
    return _metrics(*standing(scores, gold), np.fromiter(map(len, scores), np.int64), ties)


def standing(scores: Scores, gold: Sequence[int]) -> tuple[Integers, Integers]:
    """How many candidates score above the true one, and how many level with it, itself included."""
    flat, sizes, starts = _flattened(scores)
    true = np.repeat(flat[starts + np.asarray(gold, dtype=np.int64)], sizes)
    above, level = (np.add.reduceat(mask, starts, dtype=np.int64) for mask in (flat > true, flat == true))
    return above, level


def chance(scores: Scores, ties: Ties = "expected") -> dict[str, float]:
    """What the same scores would earn if each set's true candidate were drawn at random.

    Under the strict rule this depends on how many ties the scores hold, so it differs between systems.
    """
    flat, sizes, starts = _flattened(scores)
    above, level = _standings(flat, sizes, starts)
    size = np.repeat(sizes, sizes)
    means = (_metrics(above, level, size, ties) / size[:, None]).sum(axis=0) / len(sizes)
    return dict(zip(METRICS, means.round(12).tolist(), strict=True))


def estimates(values: Floats) -> dict[str, Estimate]:
    """The means of `per_set`, with 95% intervals from resampling sets."""
    count = len(values)
    if not count:
        return dict.fromkeys(METRICS, Estimate.undefined("No set was ranked."))
    means = values.mean(axis=0)
    bounds = np.zeros((len(METRICS), 2)) if count == 1 else _bootstrap_means(values)
    found = {}
    for column, name in enumerate(METRICS):
        mean, (low, high) = float(means[column]), bounds[column]
        # A bootstrap cannot imagine an outcome that it has hardly seen, and Wilson's interval can.
        if count * min(mean, 1 - mean) < 5 or np.ptp(values[:, column]) == 0:
            wide = wilson_bounds(mean, count)
            low, high = wide if count == 1 else (min(low, wide[0]), max(high, wide[1]))
        found[name] = Estimate.of(mean, max(low, 0), min(high, 1))
    return found


def margins(scores: Scores, gold: Sequence[int]) -> Floats:
    """How far each true candidate's score lies from the nearest other."""
    flat, sizes, starts = _flattened(scores)
    places = starts + np.asarray(gold, dtype=np.int64)
    gaps = np.abs(flat - np.repeat(flat[places], sizes))
    gaps[places] = np.inf
    nearest: Floats = np.minimum.reduceat(gaps, starts)
    return nearest


def hit_curve(scores: Scores, gold: Sequence[int], ties: Ties, depth: int) -> list[float]:
    """Hit@k for k from 1 to `depth`."""
    above, level = _under(ties, *standing(scores, gold))
    return [float(_hit(k, above, level).mean()) for k in range(1, depth + 1)]


class Order:
    """How a system orders the candidates of each set, to compare it with another on the same sets."""

    def __init__(self, scores: Scores) -> None:
        flat, sizes, self._starts = _flattened(scores)
        above, level = _standings(flat, sizes, self._starts)
        self._picks = (above == 0) / level
        centred = (np.repeat(sizes, sizes) - level) / 2 - above
        lengths = np.repeat(np.sqrt(np.add.reduceat(centred**2, self._starts)), sizes)
        self._ranks = np.divide(centred, lengths, out=np.zeros_like(centred), where=lengths > 0)

    def correlation(self, other: Order) -> Floats:
        """Spearman's ρ within each set. It is zero where either ties all candidates."""
        return np.add.reduceat(self._ranks * other._ranks, self._starts)

    def same_pick(self, other: Order) -> Floats:
        """For each set, the probability that both put the same candidate first."""
        return np.add.reduceat(self._picks * other._picks, self._starts)


def mean_correlation(rho: Floats) -> Estimate:
    if len(rho) < 2:
        return Estimate.undefined("It needs two sets or more.")
    [(low, high)] = _bootstrap_means(rho[:, None])
    if np.ptp(rho) < 1e-9:  # Sets that are all alike resample to no width.
        low, high = (2 * bound - 1 for bound in wilson_bounds((rho[0] + 1) / 2, len(rho)))
    return Estimate.of(rho.mean(), max(low, -1), min(high, 1))


def _bootstrap_means(values: Floats) -> Floats:
    rows = np.column_stack([values, np.ones(len(values))])
    return bootstrap(rows, lambda totals: totals[:-1] / totals[-1])


def _flattened(scores: Scores) -> tuple[Floats, Integers, Integers]:
    sizes = np.fromiter(map(len, scores), np.int64, len(scores))
    return np.fromiter(chain.from_iterable(scores), np.float64), sizes, np.cumsum(sizes) - sizes


def _standings(flat: Floats, sizes: Integers, starts: Integers) -> tuple[Integers, Integers]:
    """`standing`, for every candidate."""
    order = np.lexsort((-flat, np.repeat(np.arange(len(sizes)), sizes)))
    opens_tie = np.ones(len(flat), dtype=bool)
    opens_tie[1:] = flat[order][1:] != flat[order][:-1]
    opens_tie[starts] = True
    firsts = np.flatnonzero(opens_tie)
    lengths = np.diff(firsts, append=len(flat))
    above, level = np.empty((2, len(flat)), dtype=np.int64)
    above[order] = np.repeat(firsts, lengths) - np.repeat(starts, sizes)
    level[order] = np.repeat(lengths, lengths)
    return above, level


def _under(ties: Ties, above: Integers, level: Integers) -> tuple[Integers, Integers]:
    return (above + level - 1, np.ones_like(level)) if ties == "strict" else (above, level)


def _hit(k: int, above: Integers, level: Integers) -> Floats:
    share: Floats = np.clip(k - above, 0, level) / level
    return share


def _metrics(above: Integers, level: Integers, sizes: Integers, ties: Ties) -> Floats:
    """The candidate is equally likely to hold each of the `level` ranks that follow `above`."""
    above, level = _under(ties, above, level)
    harmonic = np.concatenate([[0], np.cumsum(1 / np.arange(1, sizes.max(initial=0) + 1))])
    return np.column_stack(
        [
            *(_hit(k, above, level) for k in (1, 5)),
            (harmonic[above + level] - harmonic[above]) / level,
            1 - (above + (level - 1) / 2) / (sizes - 1),
        ]
    )
