"""A release in figures, for its page, its dataset card and `goldpack verify`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

from annotation.agreement.tables import get_kappa_name
from annotation.formats.released import Basis
from benchmark.format import Draft
from metrics.agreement.results import Report
from metrics.resampling import Estimate


@dataclass(frozen=True)
class SplitSize:
    name: str
    packs: int
    hypothesis_sets: int
    gold: int


@dataclass(frozen=True)
class SchemeSize:
    name: str
    items: int
    gold: int
    excluded: int
    without_gold: int
    labels: int
    by_basis: list[tuple[str, int]]
    by_label: list[tuple[str, int]]


@dataclass(frozen=True)
class SchemeAgreement:
    name: str
    n: int
    exact: Estimate
    kappa_name: str
    kappa: Estimate
    cautions: list[str]


@dataclass(frozen=True)
class Summary:
    splits: list[SplitSize]
    schemes: list[SchemeSize]
    agreement: list[SchemeAgreement]
    labellers: list[tuple[str, int]]
    deciders: list[tuple[str, int]]
    origins: list[tuple[str, int]]
    sources: list[tuple[str, int]]
    rejected_sets: int
    unsigned: int


def summarise(draft: Draft, agreement: Mapping[str, Report]) -> Summary:
    subjects: Counter[str] = Counter()
    gold: Counter[tuple[str, str, str, str]] = Counter()
    labels: Counter[tuple[str, str]] = Counter()
    excluded: Counter[str] = Counter()
    origins = Counter(entry.origin for entry in draft.entries())
    sources = Counter(each.gold_source for each in draft.hypothesis_sets)
    deciders: set[str | None] = set()
    for entry, kind, subject in draft.subjects():
        subjects[kind] += 1
        if subject.origin and subject.origin != entry.origin:
            origins[subject.origin] += 1
        for label in subject.labels:
            labels[label.scheme, label.annotator] += 1
        for key, decision in subject.gold.items():
            gold[key, decision.basis, decision.label, entry.split] += 1
            sources[decision.source] += 1
            deciders.add(decision.decider)
        for key, exclusion in subject.excluded.items():
            excluded[key] += 1
            deciders.add(exclusion.decider)

    def golds(*wanted: str | None) -> int:
        """Of this scheme, basis, label and split, where None is any."""
        return sum(
            n for key, n in gold.items() if all(w in (None, k) for w, k in zip(wanted, key, strict=False))
        )

    annotators = {annotator for _, annotator in labels}
    names = {scheme.id: scheme.name for scheme in [*draft.schemes, *draft.left_out.schemes]}
    packs, sets = (Counter(entry.split for entry in group) for group in (draft.packs, draft.hypothesis_sets))
    return Summary(
        splits=[
            SplitSize(name, packs[name], sets[name], golds(None, None, None, name))
            for name in sorted(packs | sets)
        ],
        schemes=[
            SchemeSize(
                name=scheme.name,
                items=subjects[scheme.subject],
                gold=golds(scheme.id),
                excluded=excluded[scheme.id],
                without_gold=subjects[scheme.subject] - golds(scheme.id) - excluded[scheme.id],
                labels=sum(n for (key, _), n in labels.items() if key == scheme.id),
                by_basis=[(basis, n) for basis in get_args(Basis) if (n := golds(scheme.id, basis))],
                by_label=[
                    (label.name, n) for label in scheme.labels if (n := golds(scheme.id, None, label.id))
                ],
            )
            for scheme in draft.schemes
        ],
        agreement=[
            SchemeAgreement(
                name, report.n, report.exact_agreement, get_kappa_name(report), report.kappa, report.cautions
            )
            for key, name in names.items()
            if (report := agreement.get(key))
        ],
        labellers=_named(Counter(each.kind for each in draft.labellers if each.id in annotators)),
        deciders=_named(Counter(each.kind for each in draft.labellers if each.id in deciders)),
        origins=_named(origins),
        sources=_named(sources),
        rejected_sets=len(draft.left_out.rejected_sets),
        unsigned=draft.left_out.unsigned,
    )


def _named(counts: Counter[str]) -> list[tuple[str, int]]:
    """The ten most common, and the rest together."""
    found = sorted(((name, n) for name, n in counts.items() if name), key=lambda row: (-row[1], row[0]))
    rest = [(f"{len(found) - 10:,} others", sum(n for _, n in found[10:]))] if len(found) > 11 else found[10:]
    return found[:10] + rest
