"""From labels to the agreement report.

The same labels always give the same figures, whatever the order of the rows and whatever items, packs and
annotators are called.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from metrics.agreement.cautions import cautions
from metrics.agreement.coefficients import Cohen, Pooled
from metrics.agreement.intervals import Figures, measure
from metrics.agreement.ratings import Ratings, Row, run_numbers
from metrics.agreement.results import LabelAgreement, Pair, Report
from metrics.resampling import RESAMPLES, Estimate, Integers, irrationals

MARGIN = 0.1
MAX_PAIRS = 2000

_NO_ITEMS = Estimate.undefined("No item has two labels.")
_ONE_LABEL = Estimate.undefined("Only one label was used, so agreement cannot be told from chance.")
_NOT_TWO = Estimate.undefined("Cohen’s κ is for two annotators. See each pair, or Fleiss’ κ.")
_UNUSED = Estimate.undefined("Nobody chose this label.")


def agreement_report(
    rows: Iterable[Row], labels: Sequence[str] = (), ordered: bool = False, margin: float = MARGIN
) -> Report:
    """From rows of (item, pack or None, annotator, label). `labels` is the scheme, in its order."""
    return report_of(Ratings.from_rows(rows, labels, ordered), margin)


def report_of(everything: Ratings, margin: float = MARGIN, *, list_pairs: bool = True) -> Report:
    """Without `list_pairs`, `pairs` is filled only where there is just one."""
    ratings = everything.comparable()
    report = _empty_report(ratings, margin, labelled_once=len(everything.item) - len(ratings.item))
    if len(ratings.item):
        report = _with_pooled_figures(report, ratings)
    if len(report.annotators) == 2:
        pair, figures = _pair(ratings, _cohen(ratings), *next(ratings.pairs()))
        needed = None if pair.cohen_kappa.value is None else figures.items_needed(1, margin)
        report = replace(
            report, pairs=[pair], cohen_kappa=pair.cohen_kappa, confusion=pair.confusion, items_needed=needed
        )
    notes = cautions(report)
    if len(report.annotators) > 2 and list_pairs:
        pairs, left_out = _pairs(ratings)
        report = replace(report, pairs=pairs)
        if left_out:
            notes.append(f"The {left_out:,} pairs who share the fewest items count, but are not listed.")
    return replace(report, cautions=notes)


def overall_agreement(schemes: Iterable[Ratings]) -> tuple[int, Estimate]:
    """n and exact agreement across schemes, whose packs are numbered alike. κ has no meaning across them."""
    packs, shares = [np.empty(0, np.int64)], [np.empty(0)]
    for ratings in (scheme.comparable() for scheme in schemes):
        if len(ratings.item):
            votes, kind, pack = _kinds(ratings)
            packs.append(pack)
            shares.append(Pooled(votes.shape[1], False, len(ratings.item)).sums(votes)[kind, 1])
    pack = np.concatenate(packs)
    if not len(pack):
        return 0, _NO_ITEMS
    order = np.argsort(pack)
    distinct, kind = np.unique(np.concatenate(shares)[order], return_inverse=True)
    sums = np.column_stack([np.ones_like(distinct), distinct])
    figures = measure(lambda totals: totals[1:] / totals[0], sums, np.tri(2), kind, pack[order])
    return len(pack), figures.share(0, len(pack))


def _empty_report(ratings: Ratings, margin: float, labelled_once: int) -> Report:
    return Report(
        labels=list(ratings.labels),
        ordered=ratings.ordered,
        annotators=list(compress(ratings.annotators, np.bincount(ratings.annotator))),
        n=0,
        packs=0,
        labelled_once=labelled_once,
        resampled="items",
        resamples=RESAMPLES,
        exact_agreement=_NO_ITEMS,
        cohen_kappa=_NO_ITEMS,
        fleiss_kappa=_NO_ITEMS,
        gwet_ac1=_NO_ITEMS,
        krippendorff_alpha=_NO_ITEMS,
        krippendorff_alpha_ordinal=_NO_ITEMS if ratings.ordered else None,
        per_label=[LabelAgreement(label, 0, _UNUSED) for label in ratings.labels],
        confusion=[[0] * len(ratings.labels) for _ in ratings.labels],
        pairs=[],
        margin=margin,
        items_needed=None,
        cautions=[],
    )


def _kinds(ratings: Ratings) -> tuple[Integers, Integers, Integers]:
    """The distinct ways in which an item's votes fell, and each item's way and pack."""
    size = max(len(ratings.labels), 2)
    starts = np.flatnonzero(np.diff(ratings.item, prepend=-1))
    hashes = np.add.reduceat((irrationals(size) * 2**53).astype(np.uint64)[ratings.label], starts)
    _, examples, kind = np.unique(hashes, return_index=True, return_inverse=True)
    row = kind[ratings.item]
    shown = examples[row] == ratings.item
    votes = np.bincount(row[shown] * size + ratings.label[shown], minlength=len(examples) * size)
    return votes.reshape(-1, size), kind, ratings.pack[starts]


def _with_pooled_figures(report: Report, ratings: Ratings) -> Report:
    votes, kind, pack = _kinds(ratings)
    pooled = Pooled(votes.shape[1], ratings.ordered, len(ratings.item))
    figures = measure(pooled, pooled.sums(votes), pooled.imagined, kind, pack)
    repeats = np.bincount(kind)
    uses = (repeats @ votes).tolist()
    varied = np.count_nonzero(uses) > 1
    per_item = len(ratings.item) / figures.items

    def coefficient(index: int) -> Estimate:
        return figures.coefficient(index) if varied else _ONE_LABEL

    def on_label(index: int) -> Estimate:
        return figures.share(Pooled.PER_LABEL + index, uses[index] / per_item) if uses[index] else _UNUSED

    together = ((votes > 0).T * repeats) @ (votes > 0)
    np.fill_diagonal(together, repeats @ (votes > 1))
    return replace(
        report,
        n=figures.items,
        packs=figures.packs,
        resampled="packs" if figures.over_packs else "items",
        exact_agreement=figures.share(Pooled.AGREEMENT, figures.items),
        cohen_kappa=_NOT_TWO,
        fleiss_kappa=coefficient(Pooled.FLEISS),
        gwet_ac1=figures.coefficient(Pooled.AC1) if len(ratings.labels) > 1 else _ONE_LABEL,
        krippendorff_alpha=coefficient(Pooled.ALPHA),
        krippendorff_alpha_ordinal=coefficient(-1) if ratings.ordered else None,
        per_label=[LabelAgreement(label, uses[i], on_label(i)) for i, label in enumerate(ratings.labels)],
        confusion=together[: len(ratings.labels), : len(ratings.labels)].tolist(),
        items_needed=figures.items_needed(Pooled.FLEISS, report.margin) if varied else None,
    )


def _cohen(ratings: Ratings) -> Cohen:
    return Cohen(max(len(ratings.labels), 2), ratings.ordered)


def _pairs(ratings: Ratings) -> tuple[list[Pair], int]:
    """The pairs who share the most items, and how many others there are."""
    people = np.count_nonzero(np.bincount(ratings.annotator))
    sizes = []
    if people * (people - 1) // 2 > MAX_PAIRS:
        sizes = sorted((len(shared[2]) for shared in ratings.pairs()), reverse=True)
    too_few = sizes[MAX_PAIRS] if len(sizes) > MAX_PAIRS else 0
    cohen = _cohen(ratings)
    pairs = [_pair(ratings, cohen, *shared)[0] for shared in ratings.pairs() if len(shared[2]) > too_few]
    return pairs, len(sizes) - len(pairs) if too_few else 0


def _pair(
    ratings: Ratings, cohen: Cohen, first: int, second: int, pack: Integers, rows: Integers, columns: Integers
) -> tuple[Pair, Figures]:
    size, shown = cohen.size, len(ratings.labels)
    cells, mirrored = rows * size + columns, columns * size + rows
    confusion = np.bincount(cells, minlength=size**2).reshape(size, size)
    # Who comes first hangs on their names. Let the labels decide it, so that the resamples do not.
    pack = run_numbers(pack)
    kind = min(cells, mirrored, key=lambda way: np.sin(np.bincount(pack, irrationals(size**2)[way])).sum())
    figures = measure(cohen, cohen.sums, cohen.imagined, kind, pack)
    varied = confusion.diagonal().max() < len(cells)
    kappa, *weighted = (
        figures.coefficient(i) if varied else _ONE_LABEL for i in range(1, len(figures.values))
    )
    linear, quadratic = weighted or (None, None)
    pair = Pair(
        annotators=[ratings.annotators[first], ratings.annotators[second]],
        n=len(cells),
        packs=figures.packs,
        agreement=int(confusion.trace()) / len(cells),
        exact_agreement=figures.share(0, len(cells)),
        cohen_kappa=kappa,
        linear_kappa=linear,
        quadratic_kappa=quadratic,
        confusion=confusion[:shown, :shown].tolist(),
    )
    return pair, figures
