"""Times the agreement report on 100,000 items and 200,000 labels, and a peer on the same labels.

    OPENBLAS_NUM_THREADS=1 python perf/agreement.py

Goldpack itself runs with one BLAS thread.
"Cold" includes drawing the resampling weights, which a process then keeps.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from metrics import resampling
from metrics.agreement.ratings import Ratings
from metrics.agreement.report import report_of

ITEMS = 100_000
# Items a pack, annotators, labels, ordered, and whether a pair takes a whole pack.
SHAPES = [
    (30, 2, 2, False, True),
    (1, 2, 7, False, True),
    (5, 2, 7, True, True),
    (30, 10, 4, True, True),
    (1, 50, 3, False, True),
    (30, 50, 3, False, True),
    (30, 50, 7, True, False),
]


def simulate(pack_size, annotators, labels, ordered, whole_packs):
    random = np.random.default_rng(0)
    item = np.arange(ITEMS)
    truth, *guesses = random.integers(labels, size=(3, ITEMS))
    label = np.where(random.random((2, ITEMS)) < 0.8, truth, guesses)
    task = item // pack_size if whole_packs else item
    first = random.integers(annotators, size=ITEMS)[task]
    second = (first + random.integers(1, annotators, size=ITEMS)[task]) % annotators
    names, scheme = [f"a{n}" for n in range(annotators)], [f"l{n}" for n in range(labels)]
    items = np.tile(item, 2)
    return Ratings(items, items // pack_size, np.r_[first, second], label.ravel(), names, scheme, ordered)


def seconds(function, *args, **kwargs):
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def time_shapes():
    resampling.student_t(1)
    print("| Items a pack | Annotators | Labels | Pairs | Cold | Warm |\n|--:|--:|---|--:|--:|--:|")
    for shape in SHAPES:
        ratings = simulate(*shape)
        resampling._exponentials.cache_clear()
        resampling._gammas.cache_clear()
        cold = seconds(report_of, ratings)
        warm = np.median([seconds(report_of, ratings) for _ in range(3)])
        labels, pairs = f"{shape[2]}{', ordered' * shape[3]}", len(report_of(ratings).pairs)
        print(f"| {shape[0]} | {shape[1]} | {labels} | {pairs:,} | {cold:.2f} s | {warm:.2f} s |")


def time_peer_and_command():
    from scipy.stats import bootstrap
    from sklearn.metrics import cohen_kappa_score

    ratings = simulate(*SHAPES[0])
    first, second = ratings.label.reshape(2, -1)
    options = {"paired": True, "vectorized": False, "method": "percentile"}
    peer = seconds(bootstrap, (first, second), cohen_kappa_score, n_resamples=200, **options)
    print(f"\nSciPy's bootstrap of scikit-learn's κ alone, for 200 resamples of the 2,000: {peer:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "labels.csv")
        table = np.column_stack([ratings.pack, ratings.item, ratings.annotator, ratings.label])
        np.savetxt(path, table, "p%d,i%d,a%d,l%d", header="pack,item,who,label", comments="")
        command = [Path(sys.executable).with_name("goldpack"), "agreement", path, "--json"]
        command += ["--pack", "pack", "--item", "item", "--annotator", "who", "--label", "label"]
        whole = min(seconds(subprocess.run, command, check=True, capture_output=True) for _ in range(3))
    print(f"goldpack agreement on a CSV of those labels, start to finish: {whole:.2f} s")


if __name__ == "__main__":
    time_shapes()
    time_peer_and_command()
