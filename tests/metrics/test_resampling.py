import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

from metrics.resampling import Z, bootstrap, percentiles, resampled_repeats, wilson


def mean(totals):
    return totals[1:] / totals[0]


def with_ones(values):
    return np.column_stack([np.ones(len(values)), values])


@given(st.integers(0, 500), st.integers(1, 500))
def test_wilson_equals_statsmodels(successes, failures):
    estimate = wilson(successes, successes + failures)
    expected = proportion_confint(successes, successes + failures, method="wilson")
    assert (estimate.low, estimate.high) == pytest.approx(expected, abs=1e-6)


def test_wilson_of_nothing_says_why():
    assert wilson(0, 0).value is None
    assert wilson(0, 0).reason


@pytest.mark.parametrize("clusters", [100, 1500, 50_000])
def test_a_mean_gets_the_textbook_interval_whatever_the_row_order(clusters):
    values = np.random.default_rng(0).normal(size=clusters)
    [[low, high]] = bounds = bootstrap(with_ones(values), mean)
    assert (high - low) / 2 == pytest.approx(Z * values.std() / clusters**0.5, rel=0.08)
    assert bootstrap(with_ones(values[::-1]), mean) == pytest.approx(bounds, abs=1e-12)


def test_few_clusters_are_covered_as_often_as_promised():
    samples = np.random.default_rng(0).normal(size=(1000, 4))
    bounds = np.array([bootstrap(with_ones(values), mean)[0] for values in samples])
    assert 0.92 < ((bounds[:, 0] < 0) & (bounds[:, 1] > 0)).mean() < 0.97


@pytest.mark.parametrize("kinds", [2, 1000])
def test_merging_identical_clusters_keeps_the_spread(kinds):
    values, repeats = np.arange(kinds, dtype=float), np.full(kinds, 10_000 // kinds)
    [[low, high]] = percentiles(mean(resampled_repeats(with_ones(values), repeats)))
    assert (high - low) / 2 == pytest.approx(Z * values.std() / 100, rel=0.08)
