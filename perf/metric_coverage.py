"""Error rates of the diagnostic's tests, and coverage of 95% intervals, in seeded simulations.

    python perf/metric_coverage.py [TRIALS]

Each pack has its own accuracy, drawn from a beta distribution, so the items of a pack are correlated.
"""

import sys

import numpy as np

from metrics.classification import accuracy, macro_f1
from metrics.decomposition import Chain, decompose

LEVEL = 0.05
PACK_SIZES = {
    "16 of 6": [6] * 16,
    "4 of 20, 12 of 3": [20] * 4 + [3] * 12,
    "1 of 60, 15 of 2": [60] + [2] * 15,
    "6 of 10": [10] * 6,
    "50 of 1 to 10": [*range(1, 11)] * 5,
}
# Label frequencies, mean accuracy, and whether a pack's items tend to share their gold label.
CLASSIFIERS = {
    "5% label, 90% right": ((0.95, 0.05), 0.9, False),
    "5% label, 98% right": ((0.95, 0.05), 0.98, False),
    "5% label, clustered, 90% right": ((0.95, 0.05), 0.9, True),
    "36% label, 75% right": ((0.64, 0.36), 0.75, False),
    "4 labels, rarest 5%, 80% right": ((0.5, 0.3, 0.15, 0.05), 0.8, False),
}


def expand_packs(sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


def simulate_null_tests(sizes, trial_count, chain_count=1, seed=0):
    """Return the rates of p < 0.05, of any corrected p < 0.05, and of intervals that hold zero."""
    generator = np.random.RandomState(seed)
    packs = expand_packs(sizes)
    outcomes = []
    for _ in range(trial_count):
        accuracies = generator.beta(2, 2, (chain_count, len(sizes), 4))[:, packs]
        credit = (generator.random_sample(accuracies.shape) < accuracies).astype(float)
        results = decompose([Chain(chain_credit, packs.tolist()) for chain_credit in credit])
        steps = [step for result in results for step in result]
        outcomes.append(
            [
                np.mean([step.p < LEVEL for step in steps]),
                any(step.corrected_p < LEVEL for step in steps),
                np.mean([step.difference.low <= 0 <= step.difference.high for step in steps]),
            ]
        )
    return np.mean(outcomes, axis=0)


def simulate_coverage(sizes, frequencies, mean_accuracy, clustered, trial_count, seed=0):
    """Return the coverage of macro-F1's interval, its mean width, and the coverage of accuracy's."""
    generator = np.random.RandomState(seed)
    packs = expand_packs(sizes)
    frequencies = np.array(frequencies)
    label_count = len(frequencies)
    labels = [str(index) for index in range(label_count)]
    # An error goes to any other label with equal probability.
    predicted_shares = frequencies * mean_accuracy + (1 - frequencies) * (1 - mean_accuracy) / (
        label_count - 1
    )
    label_f1 = 2 * frequencies * mean_accuracy / (frequencies + predicted_shares)
    outcomes = []
    for _ in range(trial_count):
        shares = generator.dirichlet(frequencies * (3 if clustered else 1e6), len(sizes))[packs]
        gold = (generator.random_sample((len(packs), 1)) > shares.cumsum(axis=1)[:, :-1]).sum(axis=1)
        accuracies = generator.beta(5 * mean_accuracy, 5 * (1 - mean_accuracy), len(sizes))[packs]
        correct = generator.random_sample(len(packs)) < accuracies
        predicted = (gold + ~correct * generator.randint(1, label_count, len(packs))) % label_count
        f1 = macro_f1(gold.astype(str).tolist(), predicted.astype(str).tolist(), labels, packs.tolist())
        share = accuracy(correct, packs.tolist())
        expected_f1 = label_f1[np.union1d(gold, predicted)].mean()
        outcomes.append(
            [f1.low <= expected_f1 <= f1.high, f1.high - f1.low, share.low <= mean_accuracy <= share.high]
        )
    return np.mean(outcomes, axis=0)


def main(trial_count):
    print("| Packs | p < 0.05 | Any of 16 corrected p < 0.05 | Interval holds 0 |\n|---|---|---|---|")
    for name, sizes in PACK_SIZES.items():
        rates = simulate_null_tests(sizes, trial_count, chain_count=4)
        print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)
    print("\nMacro-F1 coverage (mean width), accuracy coverage\n")
    print(f"| Packs | {' | '.join(CLASSIFIERS)} |\n{'|---' * (len(CLASSIFIERS) + 1)}|")
    for name, sizes in PACK_SIZES.items():
        results = [simulate_coverage(sizes, *classifier, trial_count) for classifier in CLASSIFIERS.values()]
        cells = [f"{f1:.1%} ({width:.2f}), {share:.1%}" for f1, width, share in results]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
