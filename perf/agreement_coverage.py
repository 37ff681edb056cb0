"""How often the 95% intervals hold the truth, in simulated studies.

    python perf/agreement_coverage.py [STUDIES]

Each pack has its own difficulty. An annotator gives an item's true label, or else guesses with the labels'
frequencies. So if a pack's annotators know with probability s, every κ and α is the mean of s² over packs.
"""

import sys
from dataclasses import dataclass

import numpy as np

from metrics.agreement.ratings import Ratings
from metrics.agreement.report import report_of


@dataclass(frozen=True)
class Study:
    packs: int
    items_a_pack: int
    skill: float = 0.8
    likeness: float = 5  # The lower, the more packs differ: skill is Beta(likeness × skill, the rest).
    frequencies: tuple[float, ...] = (0.635, 0.365)
    annotators: int = 2
    note: str = ""

    @property
    def kappa(self):
        return self.skill**2 + self.skill * (1 - self.skill) / (self.likeness + 1)

    def ratings(self, random):
        pack = np.repeat(np.arange(self.packs), self.items_a_pack)
        skill = random.beta(self.likeness * self.skill, self.likeness * (1 - self.skill), self.packs)[pack]
        truth, *guesses = random.choice(len(self.frequencies), (3, len(pack)), p=self.frequencies)
        label = np.where(random.random((2, len(pack))) < skill, truth, guesses)
        pair = np.array([random.choice(self.annotators, 2, replace=False) for _ in range(self.packs)])
        return Ratings(
            np.tile(np.arange(len(pack)), 2),
            np.tile(pack, 2),
            pair[pack].T.ravel(),
            label.ravel(),
            [f"annotator {number}" for number in range(self.annotators)],
            [f"label {number}" for number in range(len(self.frequencies))],
            ordered=len(self.frequencies) > 2,
        )


STUDIES = [
    Study(12, 1),
    Study(200, 1),
    Study(100, 1, frequencies=(0.95, 0.05), note="one label is 95%"),
    Study(2, 30),
    Study(3, 30),
    Study(6, 2),
    Study(6, 30),
    Study(6, 30, likeness=1e6, note="packs are alike"),
    Study(16, 6),
    Study(16, 6, skill=0.97, note="nearly perfect"),
    Study(16, 30),
    Study(16, 30, likeness=1, note="packs differ greatly"),
    Study(50, 10, frequencies=(0.2, 0.3, 0.3, 0.2), note="four ordered labels"),
    Study(50, 10, annotators=8, note="eight annotators, in changing pairs"),
]


def simulate(study, repeats):
    """Coverage of κ (weighted, on a scale), α and AC1; then of κ without packs, and κ's mean width."""
    random = np.random.default_rng(1)
    chance = sum(share**2 for share in study.frequencies)
    gwet_chance = (1 - chance) / (len(study.frequencies) - 1)
    ac1 = (chance + study.kappa * (1 - chance) - gwet_chance) / (1 - gwet_chance)
    results = []
    for _ in range(repeats):
        ratings = study.ratings(random)
        report = report_of(ratings, list_pairs=False)
        if report.kappa.value is None:
            continue
        no_packs = report_of(Ratings(**vars(ratings) | {"pack": ratings.item}), list_pairs=False).kappa
        kappa = report.pairs[0].quadratic_kappa if report.ordered else report.kappa
        alpha = report.krippendorff_alpha_ordinal or report.krippendorff_alpha
        truths = [(kappa, study.kappa), (alpha, study.kappa), (report.gwet_ac1, ac1), (no_packs, study.kappa)]
        results.append([*(each.low <= truth <= each.high for each, truth in truths), kappa.high - kappa.low])
    return np.mean(results, axis=0)


if __name__ == "__main__":
    print("| Packs × items | Study | True κ | κ | α | AC1 | κ, ignoring packs | Width of κ’s interval |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for study in STUDIES:
        *coverage, width = simulate(study, int(sys.argv[1]) if sys.argv[1:] else 1000)
        shares = " | ".join(f"{share:.1%}" for share in coverage)
        size = f"{study.packs} × {study.items_a_pack}"
        print(f"| {size} | {study.note} | {study.kappa:.2f} | {shares} | {width:.2f} |", flush=True)
