from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from metrics.paired import best_of, flip_test, mean_difference, paired_difference


@settings(max_examples=25)
@given(st.lists(st.sampled_from([-1, -0.5, 0, 1 / 3, 1]), min_size=1, max_size=9))
def test_p_equals_the_share_of_all_sign_patterns(differences):
    sums = np.abs(np.array(list(product([1, -1], repeat=len(differences)))) @ differences)
    [p], [corrected] = flip_test(np.array(differences, dtype=float)[:, None])
    assert p == corrected == pytest.approx((sums >= abs(sum(differences)) - 1e-9).mean(), abs=0.02)


def test_on_hits_it_is_mcnemars_exact_test():
    differences = np.array([1.0] * 330 + [-1.0] * 285 + [0.0] * 700)[:, None]
    assert flip_test(differences)[0][0] == pytest.approx(binomtest(330, 615).pvalue, abs=0.01)


def test_correction_holds_false_alarms_and_keeps_a_real_difference():
    random = np.random.default_rng(2)

    def tested(rates):
        hits = (random.random((150, len(rates))) < rates).astype(float)
        return flip_test(np.column_stack([a - b for a, b in combinations(hits.T, 2)]), 400)

    alarms = np.mean([[p.min() < 0.05 for p in tested([0.3] * 6)] for _ in range(300)], axis=0)
    assert alarms[0] > 0.2 and alarms[1] < 0.08
    assert (tested([0.7] + [0.3] * 5)[1][:5] < 0.05).all()


def test_the_best_of_equal_systems_is_marked_down():
    random = np.random.default_rng(3)
    samples = [(random.random((120, 14)) < 0.3).astype(float) for _ in range(100)]
    corrected = [best_of(hits)[1] for hits in samples]
    luck = np.mean([hits.mean(axis=0).max() for hits in samples]) - 0.3
    assert abs(np.mean([each.value for each in corrected]) - 0.3) < luck / 2
    assert np.mean([each.low <= 0.3 <= each.high for each in corrected]) > 0.93


def test_no_disagreement_is_no_certainty():
    same = mean_difference(np.zeros(20), 20)
    assert same.low < same.value == 0 < same.high


def test_items_of_a_cluster_count_as_one():
    first, second = np.repeat([1, 1, 1, 0], 25), np.repeat([0, 0, 0, 1], 25)
    by_item, by_pack = (paired_difference(first, second, np.arange(100) // n, 2000) for n in (1, 25))
    assert by_item.estimate.value == by_pack.estimate.value == 0.5
    assert by_item.p < 0.001 and by_item.estimate.low > 0
    assert by_pack.p > 0.5 and by_pack.estimate.low < 0
    assert paired_difference([1], [0], ["pack"], 2000).p is None


@pytest.mark.parametrize("first", [[0, 0, 0, 0], [1, 1, 1, 1], [1, 1, 0, 0]])
def test_a_paired_interval_is_never_certain_nor_impossible(first):
    found = paired_difference(first, [0, 0, 0, 0], "aabb", 2000).estimate
    assert -1 <= found.low < found.high - 0.3 and found.high <= 1
