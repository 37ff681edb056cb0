"""Ways to pick the true hypothesis without understanding it."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import bdtrc, ndtr

from accounts.errors import count
from benchmark.audit.learning import folds, ridge_scores
from benchmark.audit.phrases import Phrases
from benchmark.audit.results import ALARM_RATE, Finding, RankingBaseline, Ref, split_masks
from benchmark.audit.telltales import Side, telltales
from benchmark.format import HypothesisSet
from metrics import ranking
from metrics.resampling import Floats, Integers

NAMES = {
    "shortest": "Shortest first",
    "longest": "Longest first",
    "first": "In the order given",
    "last": "In reverse order",
    "most_overlap": "Most words shared with the context",
    "least_overlap": "Fewest words shared with the context",
    "classifier": "A classifier that sees only the candidate",
}
# These, the tell-tale phrases, and the question-blind models, which may be added after publishing.
CHECKS = len(NAMES) + 2


class Candidates:
    """All candidates of all sets, as rows. The sets' contexts follow them in `phrases`."""

    def __init__(self, sets: Sequence[HypothesisSet]) -> None:
        self.sets = sets
        self.refs = [Ref(id=each.id, is_set=True) for each in sets]
        self.sizes = np.array([len(each.candidates) for each in sets])
        self.owners = np.repeat(np.arange(len(sets)), self.sizes)
        self.rows = np.arange(len(self.owners))
        self.is_true = np.array([candidate.is_gold for each in sets for candidate in each.candidates])
        texts = [candidate.text for each in sets for candidate in each.candidates]
        self.phrases = Phrases([*texts, *(f"{each.background}\n{each.question}" for each in sets)])

    def by_set(self, scores: Floats | Integers) -> list[list[float]]:
        return [part.tolist() for part in np.split(scores, np.cumsum(self.sizes)[:-1])]


def audit_sets(candidates: Candidates) -> tuple[dict[str, RankingBaseline], list[Finding]]:
    baselines, findings = {}, []
    for key, scores in _tricks(candidates).items():
        baselines[key], found = try_baseline(candidates.sets, key, NAMES[key], candidates.by_set(scores))
        findings += found
    unit = partial(count, noun="set")
    return baselines, findings + telltales(
        candidates.phrases, _sides(candidates), candidates.refs, ALARM_RATE / CHECKS, unit
    )


def try_baseline(
    sets: Sequence[HypothesisSet], key: str, name: str, scores: ranking.Scores, alike: int = 1
) -> tuple[RankingBaseline, list[Finding]]:
    """Its figures, and an alarm if luck does not explain them. `alike` baselines share one check."""
    values = ranking.per_set(scores, [each.gold_index or 0 for each in sets])
    sizes, found = np.array([len(each.candidates) for each in sets]), ranking.estimates(values)
    # The folds of a cross-validation lean on each other, which can double the variance.
    p = min(1.0, CHECKS * alike * _luck(values, sizes, weight=0.5 if key == "classifier" else 1))
    masks = split_masks([each.split for each in sets])
    splits = {split: ranking.estimates(values[mask]) for split, mask in masks.items()}
    means = {metric: estimate.value for metric, estimate in found.items()}
    baseline = RankingBaseline.model_validate(
        {**means, "name": name, "intervals": found, "splits": splits, "p": p}
    )
    if p > ALARM_RATE:
        return baseline, []
    won = (Ref(id=sets[index].id, is_set=True) for index in np.flatnonzero(values[:, 0] > 1 / sizes).tolist())
    message = (
        f"{name}: right in {values[:, 0].sum():,.0f} of {count(len(sets), 'set')}, where chance gives "
        f"{(1 / sizes).sum():,.0f}. The true candidate beats {values[:, 3].mean():.1%} of its rivals."
    )
    return baseline, [Finding.of(key, message, won, alarm=True)]


def _tricks(candidates: Candidates) -> dict[str, Floats | Integers]:
    lengths, overlap = candidates.phrases.lengths[candidates.rows], _overlap(candidates)
    tricks: dict[str, Floats | Integers] = {
        "shortest": -lengths,
        "longest": lengths,
        "first": -candidates.rows,
        "last": candidates.rows,
        "most_overlap": overlap,
        "least_overlap": -overlap,
    }
    if len(candidates.sets) > 1:
        features, learnt = candidates.phrases.features(candidates.rows), np.zeros(len(lengths))
        for held_out in folds([each.id for each in candidates.sets], candidates.owners):
            learnt[held_out] = ridge_scores(features, 1.0 * candidates.is_true, candidates.owners, held_out)
        tricks["classifier"] = learnt
    return tricks


def _overlap(candidates: Candidates) -> Floats:
    """The share of each candidate's words that its context holds too. Rare words count for more."""
    phrases = candidates.phrases
    words, rarity = (
        phrases.holds[:, : len(phrases.words)],
        phrases.rarity(candidates.rows)[: len(phrases.words)],
    )
    own, context = words[candidates.rows], words[len(candidates.rows) + candidates.owners]
    return np.asarray((own.multiply(context) @ rarity) / (own @ rarity)).round(9)


def _luck(values: Floats, sizes: Integers, weight: float) -> float:
    """A bound on the chance of such a Hit@1, or such a pairwise rate, if truth were drawn at random."""
    hits = int(values[:, 0].sum() * weight + 1e-9)
    by_hits = bdtrc(hits - 1, int(np.ceil(len(sizes) * weight)), (1 / sizes).mean()) if hits else 1
    variance = ((sizes + 1) / (12 * (sizes - 1))).sum() / weight
    by_pairs = ndtr(-(values[:, 3] - 0.5).sum() / np.sqrt(variance))
    return 2 * float(min(by_hits, by_pairs))


def _sides(candidates: Candidates) -> list[Side]:
    holds = candidates.phrases.holds[candidates.rows]
    holders = sparse.csr_array(
        sparse.csr_array((np.ones(len(candidates.rows)), (candidates.owners, candidates.rows))) @ holds
    )
    anywhere: Floats = holds.sum(axis=0)
    in_true: Floats = holds[np.flatnonzero(candidates.is_true)].sum(axis=0)
    share = holders.data / np.repeat(candidates.sizes, np.diff(holders.indptr))

    def log_luck(chances: Floats, possible: np.ndarray) -> Floats:
        """Zero, which never passes, for a phrase that no draw could put on this side alone."""
        logs, impossible = (
            np.bincount(holders.indices, weights, len(anywhere))
            for weights in (np.log(np.where(possible, chances, 1)), ~possible)
        )
        return np.where(impossible, 0.0, logs)

    return [
        Side("true candidates", holders, in_true == anywhere, log_luck(share, holders.data == 1)),
        Side("false candidates", holders, in_true == 0, log_luck(1 - share, share < 1)),
    ]
