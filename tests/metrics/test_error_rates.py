"""Short, seeded runs of the simulations in perf/metric_coverage.py."""

import pytest

from perf.metric_coverage import CLASSIFIERS, PACK_SIZES, simulate_coverage, simulate_null_tests


@pytest.mark.slow
def test_decompose_keeps_error_rates_with_unequal_packs():
    rejection_rate, familywise_rate, coverage = simulate_null_tests(
        PACK_SIZES["4 of 20, 12 of 3"], 120, seed=1
    )
    assert 0.02 < rejection_rate < 0.065
    assert familywise_rate < 0.08
    assert coverage > 0.93


@pytest.mark.parametrize("packs", ["16 of 6", "4 of 20, 12 of 3"])
@pytest.mark.parametrize("classifier", ["5% label, 90% right", "5% label, 98% right"])
def test_macro_f1_interval_covers_rare_label(packs, classifier):
    coverage, width, _ = simulate_coverage(PACK_SIZES[packs], *CLASSIFIERS[classifier], 150)
    assert coverage > 0.93
    assert width < 0.45
