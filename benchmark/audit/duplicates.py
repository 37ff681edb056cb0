"""Items that repeat each other, found by MinHash so that the cost grows only with their number."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from accounts.errors import count
from annotation.formats.records import label_token
from benchmark.audit.phrases import Phrases
from benchmark.audit.results import MOST_FINDINGS, Finding, Ref
from benchmark.audit.sets import Candidates
from benchmark.format import Pack

# Texts are near-duplicates if they share this much of their phrases. The bands find 99.8% of such pairs.
NEAR = 0.8
BANDS, HASHES_PER_BAND = 12, 4
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Wording:
    ref: Ref
    split: str
    text: str


def repeats(noun: str, wordings: Sequence[Wording], phrases: Phrases) -> list[Finding]:
    """The groups that cross splits come first, then the largest. One last finding holds all the rest."""
    groups = [[wordings[row] for row in rows] for rows in _groups(phrases)]
    groups.sort(key=lambda group: (not _crosses(group), -len(group)))
    findings = []
    for group in groups[:MOST_FINDINGS]:
        how = "the same" if len({label_token(each.text) for each in group}) == 1 else "nearly the same"
        where = ", across dev and test" if _crosses(group) else ""
        message = f"{count(len(group), noun)} are {how}{where}: “{group[0].text[:100]}”"
        findings.append(Finding.of("duplicates", message, (each.ref for each in group), alarm=False))
    if rest := groups[MOST_FINDINGS:]:
        message = f"{count(len(rest), 'more group')} of {noun}s are nearly the same"
        message += f", {sum(map(_crosses, rest)):,} of them across dev and test."
        findings.append(
            Finding.of("duplicates", message, (each.ref for one in rest for each in one), alarm=False)
        )
    return findings


def twins_of_the_truth(candidates: Candidates) -> Iterator[Finding]:
    true_rows = np.flatnonzero(candidates.is_true)[candidates.owners]
    close = (candidates.phrases.similarity(candidates.rows, true_rows) >= NEAR) & ~candidates.is_true
    if refs := [candidates.refs[owner] for owner in np.unique(candidates.owners[close])]:
        message = f"In {count(len(refs), 'set')}, a false candidate is nearly the same as the true one."
        yield Finding.of("duplicates", message, refs, alarm=False)


def papers_across_splits(packs: Sequence[Pack]) -> Iterator[Finding]:
    holders = defaultdict(list)
    for pack in packs:
        for paper in pack.papers:
            holders[label_token(paper.title)].append(pack)
    if shared := [group for group in holders.values() if _crosses(group)]:
        message = f"Packs in both dev and test rest on the same {count(len(shared), 'paper')}."
        yield Finding.of(
            "duplicates", message, (Ref(id=pack.id) for one in shared for pack in one), alarm=False
        )


def _crosses(group: Sequence[Wording] | Sequence[Pack]) -> bool:
    return len({each.split for each in group}) > 1


def _groups(phrases: Phrases) -> list[list[int]]:
    holds, rows = phrases.holds, np.arange(len(phrases.lengths))
    stream = np.random.RandomState(0)
    pairs = []
    for _ in range(BANDS):
        band = np.zeros(len(rows), dtype=np.uint64)
        for _ in range(HASHES_PER_BAND):
            hashes = stream.randint(2**32, size=holds.shape[1], dtype=np.uint32)
            band = band * _MIXER + np.minimum.reduceat(hashes.take(holds.indices), holds.indptr[:-1])
        _, firsts, buckets = np.unique(band, return_index=True, return_inverse=True)
        pairs.append(np.column_stack([firsts[buckets], rows])[firsts[buckets] != rows])
    first, second = np.unique(np.concatenate(pairs), axis=0).T
    close = phrases.similarity(first, second) >= NEAR
    links = sparse.coo_array((np.ones(close.sum()), (first[close], second[close])), shape=(len(rows),) * 2)
    groups = defaultdict(list)
    for row, group in enumerate(connected_components(links, directed=False)[1].tolist()):
        groups[group].append(row)
    return [group for group in groups.values() if len(group) > 1]
