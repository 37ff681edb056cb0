"""The analysis of any systems that ranked the same hypothesis sets. It needs no Django."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from itertools import combinations, compress

import numpy as np
from numpy.typing import NDArray

from benchmark.format import HypothesisSet
from metrics import ranking
from metrics.paired import best_of, flip_test, mean_difference
from metrics.ranking import METRICS, Order, Ties
from scoring.units import Json, Predicted

Mask = NDArray[np.bool_]

TIE_WORDS = {
    "expected": "Ties count at their expected value over random tie-breaking.",
    "strict": "Ties are strict: the true candidate loses every one.",
}
TESTED = ("hit@1", "mrr")
NOTABLE = 0.005  # A system's own chance is shown if it lies this far from the common one.
CURVE_DEPTH = 16
MAX_DISCIPLINES = 40


class Ranked:
    """One system's results on every set. Where `answered` is false, all candidates tie."""

    def __init__(self, sets: Sequence[HypothesisSet], predicted: Predicted, ties: Ties) -> None:
        found = [predicted.answers.get(each.id) for each in sets]
        self.predicted, self.ties = predicted, ties
        self.answered: Mask = np.array([isinstance(scores, list | tuple) for scores in found])
        self.scores = [
            scores if isinstance(scores, list | tuple) else [0.0] * len(each.candidates)
            for each, scores in zip(sets, found, strict=True)
        ]
        self.gold = [each.gold_index or 0 for each in sets]
        self.values = ranking.per_set(self.scores, self.gold, ties)
        self.order = Order(self.scores)
        self.near_ties: Mask = self.answered & (ranking.margins(self.scores, self.gold) < predicted.tolerance)

    def on(self, mask: Mask) -> Json:
        estimates = ranking.estimates(self.values[mask & self.answered])
        metrics = {name: asdict(estimate) for name, estimate in estimates.items()}
        return {"answered": int((mask & self.answered).sum()), "asked": int(mask.sum()), "metrics": metrics}

    def beside_chance(self, mask: Mask, common: dict[str, float]) -> Json:
        """Strict ties, or missing sets of another size, move a system's chance away from the common one."""
        scores = list(compress(self.scores, mask & self.answered))
        usual = self.ties == "expected" and len(scores) == mask.sum()
        chance = common if usual or not scores else ranking.chance(scores, self.ties)
        differs = any(abs(chance[name] - common[name]) >= NOTABLE for name in METRICS)
        return self.on(mask) | {"chance": chance, "own_chance": differs}

    def overall(self, length: Order, common_chance: dict[str, float]) -> Json:
        scores, gold = list(compress(self.scores, self.answered)), list(compress(self.gold, self.answered))
        depth = min(max(map(len, self.scores)), CURVE_DEPTH)
        return {
            "key": self.predicted.key,
            "name": self.predicted.name,
            "baseline": self.predicted.baseline,
            **self.beside_chance(np.ones_like(self.answered), common_chance),
            "curve": ranking.hit_curve(scores, gold, self.ties, depth) if scores else [],
            "near_ties": int(self.near_ties.sum()),
            "length_rho": asdict(ranking.mean_correlation(self.order.correlation(length)[self.answered])),
        }


def ranking_report(
    sets: Sequence[HypothesisSet], systems: Sequence[Predicted], ties: Ties = "expected"
) -> Json:
    """One or more sets, each with its gold. Every list by system follows the report's `systems`."""
    lengths = [[len(candidate.text) for candidate in each.candidates] for each in sets]
    shortness = {each.id: [-size for size in sizes] for each, sizes in zip(sets, lengths, strict=True)}
    shortest = Predicted("shortest", "Shortest candidate", shortness, len(sets), baseline=True)
    ranked = [
        Ranked(sets, each, ties) for each in sorted([*systems, shortest], key=lambda each: each.baseline)
    ]
    tried = [each for each in ranked if not each.predicted.baseline]
    sizes = np.array([len(each.candidates) for each in sets])
    chance = _untied_chance(sizes)
    length, given_away = Order(lengths), ranked[-1].values[:, 0] == 1
    by_length = {"The true one is shortest": given_away, "It is not": ~given_away}
    return {
        "sets": len(sets),
        "ties": ties,
        "tie_rule": TIE_WORDS[ties],
        "chance": chance,
        "chance_curve": [
            float(np.minimum(k / sizes, 1).mean()) for k in range(1, min(int(sizes.max()), CURVE_DEPTH) + 1)
        ],
        "systems": [each.overall(length, chance) for each in ranked],
        "disciplines": _slices(_disciplines(sets), ranked, sizes),
        "lengths": _slices(by_length, ranked, sizes),
        "dated": sum(each.date is not None for each in sets),
        "cutoffs": _cutoffs(sets, ranked),
        "pairs": _pairs(ranked),
        "best": _best(tried),
        "all_right": _all_right(tried),
    }


def totals(report: Json) -> Json:
    """The part that tells nothing of any one set, or of a slice."""
    fields = ("key", "name", "baseline", "answered", "asked", "metrics", "chance", "own_chance")
    systems = [{field: system[field] for field in fields} for system in report["systems"]]
    return {**{field: report[field] for field in ("sets", "ties", "tie_rule", "chance")}, "systems": systems}


def _untied_chance(sizes: NDArray[np.int64]) -> dict[str, float]:
    return ranking.chance([range(size) for size in sizes.tolist()])


def _disciplines(sets: Sequence[HypothesisSet]) -> dict[str, Mask]:
    names = [each.discipline.strip() or "Not given" for each in sets]
    common = dict(Counter(names).most_common(MAX_DISCIPLINES))
    if len(common) < 2:
        return {}
    groups = np.array([name if name in common else "All others" for name in names], dtype=object)
    return {name: groups == name for name in sorted(set(groups))}


def _slices(masks: dict[str, Mask], ranked: Sequence[Ranked], sizes: NDArray[np.int64]) -> list[Json]:
    found = []
    for name, mask in masks.items():
        if mask.any():
            chance = _untied_chance(sizes[mask])
            systems = [each.beside_chance(mask, chance) for each in ranked]
            found.append({"name": name, "sets": int(mask.sum()), "chance": chance, "systems": systems})
    return found


def _cutoffs(sets: Sequence[HypothesisSet], ranked: Sequence[Ranked]) -> list[Json]:
    """A model that remembers papers does better on those published up to its cut-off."""
    dated = np.array([each.date is not None for each in sets])
    found = []
    for system in ranked:
        if (cutoff := system.predicted.cutoff) and dated.any():
            later = np.array([each.date is not None and each.date > cutoff for each in sets])
            sides = {"before": system.on(dated & ~later), "after": system.on(later)}
            found.append({"name": system.predicted.name, "cutoff": cutoff.isoformat(), **sides})
    return found


def _pairs(ranked: Sequence[Ranked]) -> list[Json]:
    """Every two systems, and each against every baseline, on the sets that both answered."""
    pairs: list[Json] = []
    columns = []
    for (i, first), (j, second) in combinations(enumerate(ranked), 2):
        both = first.answered & second.answered
        if first.predicted.baseline or not both.any():
            continue
        columns.append((first.values - second.values) * both[:, None])
        pairs.append(
            {
                "first": i,
                "second": j,
                "sets": int(both.sum()),
                "rho": round(float(first.order.correlation(second.order)[both].mean()), 6),
                "same_pick": round(float(first.order.same_pick(second.order)[both].mean()), 6),
            }
        )
    if pairs:
        tested = np.hstack([column[:, [list(METRICS).index(name) for name in TESTED]] for column in columns])
        figures = zip(tested.T, *flip_test(tested), strict=True)
        for pair in pairs:
            for name, (column, p, corrected) in zip(TESTED, figures, strict=False):
                difference = asdict(mean_difference(column, pair["sets"]))
                pair[name] = difference | {"p": float(p), "corrected_p": float(corrected)}
    return pairs


def _best(tried: Sequence[Ranked]) -> Json | None:
    answering = [each for each in tried if each.answered.any()]
    if len(answering) < 2 or not (common := np.all([each.answered for each in answering], axis=0)).any():
        return None
    hits = np.column_stack([each.values[common, 0] for each in answering])
    index, expected = best_of(hits)
    return {
        "name": answering[index].predicted.name,
        "tried": len(answering),
        "sets": int(common.sum()),
        "observed": float(hits[:, index].mean()),
        "corrected": asdict(expected),
    }


def _all_right(tried: Sequence[Ranked]) -> list[Json]:
    """For each criterion that several models share: the sets that all of them, and none, put right."""
    found = []
    for key in dict.fromkeys(each.predicted.key for each in tried):
        alike = [each for each in tried if each.predicted.key == key]
        if len(alike) > 1:
            common = np.all([each.answered for each in alike], axis=0)
            hits = np.array([each.values[common, 0] for each in alike])
            counts = {"all": int((hits == 1).all(axis=0).sum()), "none": int((hits == 0).all(axis=0).sum())}
            found.append({"key": key, "models": len(alike), "sets": int(common.sum()), **counts})
    return found
