"""The coefficients, as ratios of totals.

Each kind of item adds a fixed row of sums to the totals, so that a resample costs one matrix product.
Totals are (columns, resamples), and the coefficients come back as (figures, resamples).
"""

from functools import cached_property

import numpy as np

from metrics.resampling import Floats, Integers


class Cohen:
    """Two annotators: exact agreement and κ, then linear and quadratic κ on an ordered scale."""

    def __init__(self, size: int, ordered: bool) -> None:
        self.size = size
        distance = np.abs(np.subtract.outer(np.arange(size), np.arange(size))).astype(float)
        self.costs = np.array([distance > 0, distance, distance**2] if ordered else [distance > 0], float)

    @cached_property
    def sums(self) -> Floats:
        """A row per cell of the confusion table: one item, its costs, and each annotator's label."""
        first, second = np.divmod(np.arange(self.size**2), self.size)
        label = np.eye(self.size)
        costs = self.costs.reshape(len(self.costs), -1).T
        return np.column_stack([np.ones(self.size**2), costs, label[first], label[second]])

    @cached_property
    def imagined(self) -> Floats:
        """The sums of one agreement and one disagreement, each spread evenly over the labels."""
        same = np.eye(self.size, dtype=bool).ravel()
        return np.array([self.sums[same].mean(axis=0), self.sums[~same].mean(axis=0)])

    def __call__(self, totals: Floats) -> Floats:
        items, observed = totals[0], totals[1 : 1 + len(self.costs)]
        first, second = totals[-2 * self.size : -self.size], totals[-self.size :]
        by_chance = np.einsum("ckr,kr->cr", self.costs @ second, first)
        figures = np.empty((1 + len(self.costs), len(items)))
        figures[0] = 1 - observed[0] / items
        figures[1:] = 1 - observed * items / by_chance
        return figures


class Pooled:
    """Any annotators: exact agreement, Fleiss' κ, AC1, α, agreement per label, then ordinal α on a scale."""

    AGREEMENT, FLEISS, AC1, ALPHA, PER_LABEL = range(5)

    def __init__(self, size: int, ordered: bool, labels_given: int) -> None:
        self.size, self.ordered = size, ordered
        self.small_sample = 1 - 1 / labels_given  # α draws its chance pairs without replacement.
        self.below, self.above = np.triu_indices(size if ordered else 0, 1)

    def sums(self, votes: Integers) -> Floats:
        """A row per row of votes, which says how many annotators chose each label for an item."""
        annotators = votes.sum(axis=1, keepdims=True)
        matches = votes * (votes - 1) / (annotators - 1)
        clashes = votes[:, self.below] * votes[:, self.above] / (annotators - 1)
        agreement = matches.sum(axis=1, keepdims=True) / annotators
        return np.hstack([np.ones_like(agreement), agreement, votes / annotators, votes, matches, clashes])

    @cached_property
    def imagined(self) -> Floats:
        """The sums of one agreement and one disagreement, each spread evenly over the labels."""
        label = np.eye(self.size, dtype=np.int64)
        first, second = np.triu_indices(self.size, 1)
        return np.array(
            [self.sums(votes).mean(axis=0) for votes in (2 * label, label[first] + label[second])]
        )

    def __call__(self, totals: Floats) -> Floats:
        agreement = totals[1] / totals[0]
        shares, votes, matches, clashes = np.split(totals[2:], self.size * np.arange(1, 4))
        chance = ((shares / totals[0]) ** 2).sum(axis=0)
        gwet_chance = (1 - chance) / (self.size - 1)
        given = votes.sum(axis=0)
        alpha_disagreement = (given - matches.sum(axis=0)) * given / (given**2 - (votes**2).sum(axis=0))
        figures = [
            agreement,
            (agreement - chance) / (1 - chance),
            (agreement - gwet_chance) / (1 - gwet_chance),
            1 - self.small_sample * alpha_disagreement,
            *(matches / votes),
        ]
        if self.ordered:
            midrank = votes.cumsum(axis=0) - votes / 2
            distance = (midrank[self.above] - midrank[self.below]) ** 2
            by_chance = (votes[self.below] * votes[self.above] * distance).sum(axis=0) / given
            figures.append(1 - self.small_sample * (clashes * distance).sum(axis=0) / by_chance)
        return np.array(figures)
