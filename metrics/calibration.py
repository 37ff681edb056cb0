"""Whether a model's probabilities mean what they say, and a threshold that is tested on unseen packs."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from metrics.classification import accuracy
from metrics.resampling import Estimate, Floats, Integers, numbered, wilson

BINS = 10
# Fixed, so that a held-out pack cannot shape the choices. Even in log-odds, and nearest to 0.5 first.
THRESHOLDS = 1 / (1 + np.exp(-np.array(sorted(range(-400, 401), key=abs)) / 20))


@dataclass(frozen=True, slots=True)
class Bin:
    n: int
    stated: float  # The mean probability.
    observed: Estimate


def brier(probabilities: Floats, gold: Integers, clusters: Sequence[Hashable]) -> Estimate:
    """Of (items, labels). Half the squared error, so it runs from 0 to 1 and two labels give (p − y)²."""
    errors = probabilities - np.eye(probabilities.shape[1])[gold]
    return accuracy((errors**2).sum(axis=1) / 2, clusters)


def reliability(stated: Floats, happened: NDArray[np.bool_]) -> list[Bin]:
    """Bins of equal width, without the empty ones."""
    place = np.minimum((stated * BINS).astype(int), BINS - 1)
    return [
        Bin(int(inside.sum()), float(stated[inside].mean()), wilson(happened[inside].sum(), inside.sum()))
        for inside in (place == each for each in np.unique(place))
    ]


def held_out_thresholds(stated: Floats, happened: NDArray[np.bool_], clusters: Sequence[Hashable]) -> Floats:
    """For each item, the threshold that is most accurate on all the other clusters."""
    groups, cluster_count = numbered(clusters)
    best, chosen = np.full(cluster_count, -1.0), np.zeros(cluster_count)
    for threshold in THRESHOLDS:
        right = np.bincount(groups, (stated >= threshold) == happened)
        elsewhere = right.sum() - right
        chosen[elsewhere > best] = threshold
        best = np.maximum(best, elsewhere)
    return chosen.take(groups)
