"""The labels given under one scheme, coded as arrays."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from metrics.resampling import Integers

# Item, its pack (None if it has none), annotator, label.
Row = tuple[Hashable, Hashable, str, str]


@dataclass(frozen=True)
class Ratings:
    """One entry per label, and at most one per item and annotator. Items and packs are any integers."""

    item: Integers
    pack: Integers
    annotator: Integers  # Indexes `annotators`.
    label: Integers  # Indexes `labels`.
    annotators: Sequence[str]
    labels: Sequence[str]
    ordered: bool = False

    @classmethod
    def from_rows(cls, rows: Iterable[Row], labels: Sequence[str] = (), ordered: bool = False) -> Self:
        """Identical repeats count once. Without `labels`, the scheme is the labels that occur."""
        items, packs, annotators, given = list(zip(*rows, strict=True)) or [(), (), (), ()]
        if ordered and not labels:
            raise ValueError("An ordered scale needs its labels, in order.")
        labels = list(labels) or sorted(set(given))
        if unknown := set(given).difference(labels):
            raise ValueError(f"These labels are not in the scheme: {sorted(unknown)}")
        names = sorted(set(annotators))
        item, pack = _codes(items, dict.fromkeys(items)), _codes(packs, dict.fromkeys([None, *packs]))
        pack = np.where(pack == 0, -1 - item, pack)  # An item with no pack is a pack of its own.
        ratings = cls(item, pack, _codes(annotators, names), _codes(given, labels), names, labels, ordered)
        return ratings._without_repeats()

    def where(self, keep: NDArray[np.bool_] | Integers) -> Self:
        return replace(
            self,
            item=self.item[keep],
            pack=self.pack[keep],
            annotator=self.annotator[keep],
            label=self.label[keep],
        )

    def comparable(self) -> Self:
        """The items that have two or more labels, numbered from 0, with each pack's together."""
        by_item = self.where(np.lexsort((self.item, self.pack)))
        item = run_numbers(by_item.item)
        kept = by_item.where(np.bincount(item)[item] > 1)
        return replace(kept, item=run_numbers(kept.item))

    def pairs(self) -> Iterator[tuple[int, int, Integers, Integers, Integers]]:
        """Of comparable ratings, each two annotators who share items: both, the packs, and both's labels."""
        rest = self.where(np.argsort(self.annotator, kind="stable"))
        ends = np.cumsum(np.bincount(rest.annotator)).tolist()
        for first, (start, end) in enumerate(zip([0, *ends], ends[:-1], strict=False)):
            label_of = np.full(self.item[-1] + 1, -1)
            label_of[rest.item[start:end]] = rest.label[start:end]
            shared = end + np.flatnonzero(label_of[rest.item[end:]] >= 0)
            seconds = rest.annotator[shared]
            for rows in np.split(shared, np.flatnonzero(np.diff(seconds)) + 1) if len(shared) else ():
                second = int(rest.annotator[rows[0]])
                yield first, second, rest.pack[rows], label_of[rest.item[rows]], rest.label[rows]

    def _without_repeats(self) -> Self:
        slot = self.item * len(self.annotators) + self.annotator
        _, firsts, inverse = np.unique(slot, return_index=True, return_inverse=True)
        if (self.label[firsts][inverse] != self.label).any():
            raise ValueError("An annotator gave one item two different labels.")
        pack_of = np.empty_like(self.item)
        pack_of[self.item] = self.pack
        if (pack_of[self.item] != self.pack).any():
            raise ValueError("An item is in two packs.")
        return self.where(firsts)


def run_numbers(values: Integers) -> Integers:
    """Numbers the runs of equal values: 7 7 3 3 9 gives 0 0 1 1 2."""
    numbers = np.zeros(len(values), np.int64)
    np.cumsum(values[1:] != values[:-1], out=numbers[1:])
    return numbers


def _codes(values: Sequence[Hashable], distinct: Iterable[Hashable]) -> Integers:
    code = {value: index for index, value in enumerate(distinct)}
    return np.fromiter(map(code.__getitem__, values), np.int64, len(values))
