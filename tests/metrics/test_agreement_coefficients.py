"""Every coefficient, against a library that shares no code with Goldpack."""

import krippendorff
import numpy as np
import pytest
from agreement.metrics import gwets_gamma, observed_agreement, scotts_pi
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, confusion_matrix, f1_score
from statsmodels.stats.inter_rater import fleiss_kappa

from metrics.agreement.report import agreement_report

SCALE = ["very low", "low", "moderate", "high", "certain"]  # Not in alphabetical order.
MISSING = -1


@st.composite
def grids(draw, annotators=(2, 5), missing=True):
    """Items by annotators, with the size of the scale. At least two labels occur among comparable items."""
    size, people = draw(st.integers(2, 5)), draw(st.integers(*annotators))
    row = st.lists(st.integers(MISSING if missing else 0, size - 1), min_size=people, max_size=people)
    grid = np.array(draw(st.lists(row, min_size=2, max_size=25)))
    assume(np.count_nonzero(votes(grid, size).sum(axis=0)) > 1)
    return grid, size


def votes(grid, size):
    counts = (grid[:, :, None] == np.arange(size)).sum(axis=1)
    return counts[counts.sum(axis=1) > 1]


def report_on(grid, size):
    given = [(item, who, label) for (item, who), label in np.ndenumerate(grid) if label != MISSING]
    rows = [(item, item // 3, str(who), SCALE[label]) for item, who, label in given]
    return agreement_report(rows, SCALE[:size], ordered=True)


@pytest.mark.slow
@given(grids())
def test_each_pair_equals_scikit_learn(case):
    grid, size = case
    pairs = {tuple(map(int, pair.annotators)): pair for pair in report_on(grid, size).pairs}
    for people in zip(*np.triu_indices(grid.shape[1], 1), strict=True):
        first, second = shared = grid[(grid[:, people] != MISSING).all(axis=1)][:, people].T
        assert (people in pairs) == bool(shared.size)
        if len(np.unique(shared)) < 2:
            assert not shared.size or pairs[people].cohen_kappa.value is None
            continue
        pair, labels = pairs[people], list(range(size))
        assert (pair.n, pair.agreement) == (len(first), pytest.approx((first == second).mean()))
        assert pair.confusion == confusion_matrix(first, second, labels=labels).tolist()
        kappas = {None: pair.cohen_kappa, "linear": pair.linear_kappa, "quadratic": pair.quadratic_kappa}
        for weights, kappa in kappas.items():
            expected = cohen_kappa_score(first, second, labels=labels, weights=weights)
            assert kappa.value == pytest.approx(expected, abs=1e-9)
            assert kappa.low <= kappa.value <= kappa.high and kappa.low < kappa.high


@given(grids())
def test_alpha_equals_krippendorff(case):
    grid, _ = case
    report, data = report_on(*case), np.where(grid == MISSING, np.nan, grid).T
    alphas = {"nominal": report.krippendorff_alpha, "ordinal": report.krippendorff_alpha_ordinal}
    for level, alpha in alphas.items():
        assert alpha.value == pytest.approx(krippendorff.alpha(data, level_of_measurement=level), abs=1e-9)


@given(grids(missing=False))
def test_fleiss_equals_statsmodels(case):
    assert report_on(*case).fleiss_kappa.value == pytest.approx(fleiss_kappa(votes(*case)), abs=1e-9)


@given(grids())
def test_ac1_and_fleiss_with_missing_labels_equal_the_agreement_package(case):
    report, counts = report_on(*case), votes(*case)
    assert report.n == len(counts)
    assert report.gwet_ac1.value == pytest.approx(gwets_gamma(counts), abs=1e-9)
    assert report.fleiss_kappa.value == pytest.approx(scotts_pi(counts), abs=1e-9)
    assert report.exact_agreement.value == pytest.approx(observed_agreement(counts), abs=1e-9)


@given(grids(annotators=(2, 2), missing=False))
def test_agreement_on_a_label_is_its_f1(case):
    grid, size = case
    expected = f1_score(*grid.T, labels=range(size), average=None, zero_division=np.nan)
    values = np.array([row.agreement.value for row in report_on(*case).per_label], float)
    assert values == pytest.approx(expected, nan_ok=True)
