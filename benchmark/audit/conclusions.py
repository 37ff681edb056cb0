"""Ways to guess a label without reading the papers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from accounts.errors import count
from benchmark.audit.learning import folds, ridge_scores
from benchmark.audit.phrases import Phrases
from benchmark.audit.results import ALARM_RATE, Finding, LabelBaseline, Mask, Ref, split_masks
from benchmark.audit.telltales import Side, telltales
from metrics.classification import accuracy
from metrics.paired import flip_test
from metrics.resampling import Integers

HEDGES = re.compile(
    r"may|might|could|possibl[ey]|perhaps|potential(ly)?|suggest(s|ed|ive)?|appears?|seems?|(un)?likely|"
    r"probabl[ey]|unclear|uncertain|preliminary|limited|tentative(ly)?|somewhat|partial(ly)?|mixed|"
    r"insufficient|inconclusive"
)
CHINESE_HEDGES = ("可能", "或许", "似乎", "初步")
NAMES = {
    "length": "Length alone",
    "hedging": "Hedging words alone",
    "classifier": "A classifier that sees only the conclusion",
}


@dataclass(frozen=True)
class Example:
    ref: Ref
    split: str
    label: str


def audit_labels(
    scheme: str, examples: Sequence[Example], label_names: Mapping[str, str], phrases: Phrases | None
) -> tuple[dict[str, LabelBaseline], list[Finding]]:
    """`phrases` are the examples' own. Without them, only the majority is tried."""
    labels, gold = np.unique([each.label for each in examples], return_inverse=True)
    pack_ids, packs = np.unique([each.ref.id for each in examples], return_inverse=True)
    commonest = np.bincount(gold).argmax()
    majority = gold == commonest
    masks = split_masks([each.split for each in examples])

    def baseline(name: str, correct: Mask, p: float | None) -> LabelBaseline:
        splits = {split: accuracy(correct[rows], packs[rows].tolist()) for split, rows in masks.items()}
        return LabelBaseline(name=name, accuracy=accuracy(correct, packs.tolist()), splits=splits, p=p)

    baselines = {"majority": baseline(f"Always {label_names[labels[commonest]]}", majority, None)}
    if phrases is None or len(pack_ids) < 2 or len(labels) < 2:
        return baselines, []

    refs, findings = [each.ref for each in examples], []
    checks = len(NAMES) + 1
    for key, guessed in _guesses(phrases, gold, list(folds(pack_ids.tolist(), packs))).items():
        correct = guessed == gold
        gains = np.bincount(packs, 1.0 * correct - majority).astype(np.float64)
        [luck], _ = flip_test(gains[:, None], flips=2_000)
        p = min(1.0, checks * float(luck)) if gains.sum() > 0 else 1.0
        baselines[key] = baseline(NAMES[key], correct, p)
        if p <= ALARM_RATE:
            message = (
                f"{NAMES[key]} gets {correct.mean():.0%} of {scheme} right, where the commonest label gets "
                f"{majority.mean():.0%}."
            )
            given_away = (refs[index] for index in np.flatnonzero(correct & ~majority))
            findings.append(Finding.of(key, message, given_away, alarm=True))

    # A pack's conclusions share words and often a label, so a phrase counts once for each pack that holds it.
    in_packs = (sparse.csr_array((np.ones(len(packs)), (packs, np.arange(len(packs))))) @ phrases.holds) > 0
    sides = [
        Side(
            f"conclusions labelled {label_names[label]} ({scheme})",
            phrases.holds,
            only=phrases.holds[np.flatnonzero(gold != number)].sum(axis=0) == 0,
            log_luck=in_packs.sum(axis=0) * np.log(_largest_share(gold == number, packs)),
        )
        for number, label in enumerate(labels)
    ]
    return baselines, findings + telltales(
        phrases, sides, refs, ALARM_RATE / checks, partial(count, noun="item")
    )


def _largest_share(has_label: Mask, packs: Integers) -> float:
    """Of items or of packs, whichever makes a run of this label less surprising."""
    return float(max(has_label.mean(), (np.bincount(packs, has_label) / np.bincount(packs)).mean()))


def _guesses(phrases: Phrases, gold: Integers, held_outs: Sequence[Mask]) -> dict[str, Integers]:
    hedges = [number for number, word in enumerate(phrases.words) if HEDGES.fullmatch(word)]
    hedges += phrases.character_pairs(CHINESE_HEDGES)
    bins = {
        "length": np.searchsorted(np.quantile(phrases.lengths, [0.25, 0.5, 0.75]), phrases.lengths),
        "hedging": np.minimum(phrases.holds[:, hedges].sum(axis=1), 3).astype(np.int64),
    }
    features, one_group = phrases.features(np.arange(len(gold))), np.zeros_like(gold)
    guesses = {key: np.zeros_like(gold) for key in NAMES}
    for held_out in held_outs:
        for key, bin_of in bins.items():
            votes = np.zeros((4, gold.max() + 1))
            np.add.at(votes, (bin_of[~held_out], gold[~held_out]), 1)
            # The overall shares break ties, and speak for an empty bin.
            guesses[key][held_out] = (votes + votes.sum(axis=0) / len(gold)).argmax(axis=1)[bin_of[held_out]]
        scores = [
            ridge_scores(features, 1.0 * (gold == label), one_group, held_out) for label in range(gold.max())
        ]
        # The labels' scores add up to one, which gives the last for nothing.
        guesses["classifier"][held_out] = np.argmax([*scores, 1 - np.sum(scores, axis=0)], axis=0)
    return guesses
