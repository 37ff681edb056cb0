"""A ridge classifier, scored only on what it was not trained on."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lsqr

from annotation.formats.canonical import short_id
from benchmark.audit.results import Mask
from metrics.resampling import Floats, Integers

FOLDS = 5
STEPS = 15


def folds(keys: Sequence[str], owners: Integers) -> Iterator[Mask]:
    """The rows held out in each fold. `owners` gives each row's set or pack, and those stay whole."""
    dealt = np.argsort(np.argsort([short_id(key) for key in keys], kind="stable")) % FOLDS
    for fold in range(min(FOLDS, len(keys))):
        yield dealt[owners] == fold


def ridge_scores(features: sparse.csr_array, target: Floats, groups: Integers, held_out: Mask) -> Floats:
    """Scores for the held-out rows. It learns only from how rows differ within their group."""
    training = np.flatnonzero(~held_out)
    _, members, sizes = np.unique(groups[training], return_inverse=True, return_counts=True)

    def centred(values: Floats) -> Floats:
        return values - (np.bincount(members, values) / sizes)[members]

    known = features[training]
    transposed = known.T
    design = LinearOperator(
        known.shape, lambda x: centred(known @ x), lambda y: transposed @ centred(y), dtype=np.float64
    )
    weights = lsqr(design, centred(target[training]), damp=1, atol=1e-4, btol=1e-4, iter_lim=STEPS)[0]
    offset = target[training].mean() - (known @ weights).mean()
    return np.asarray(features[held_out] @ weights + offset).round(9)
