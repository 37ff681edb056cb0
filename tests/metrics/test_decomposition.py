import numpy as np
import pytest

from metrics import decomposition
from metrics.decomposition import Chain

PACKS = np.repeat(np.arange(16), 6).tolist()


def decompose(credit, clusters):
    [steps] = decomposition.decompose([Chain(credit, clusters)])
    return steps


def test_the_steps_add_up_to_the_gap_and_their_shares_to_one():
    for seed in range(5):
        credit = (np.random.RandomState(seed).rand(96, 1) < [0.9, 0.6, 0.6, 0.3]).astype(float)
        *steps, gap = decompose(credit, PACKS)
        assert sum(step.difference.value for step in steps) == pytest.approx(gap.difference.value)
        assert sum(step.share.value for step in steps) == pytest.approx(1)
        assert steps[0].p < 0.01 and steps[1].p == 1
        assert steps[1].difference.low < 0 < steps[1].difference.high


def test_shares_are_null_when_the_steps_cancel():
    credit = np.tile([1.0, 0, 0, 1], (96, 1))
    steps = decompose(credit, PACKS)
    assert [step.difference.value for step in steps] == [1, 0, -1, 0]
    assert {step.share.value for step in steps} == {None}


def test_an_effect_in_one_pack_is_significant_only_by_item():
    credit = np.ones((96, 2))
    credit[:6, 1] = 0
    assert decompose(credit, PACKS)[0].p == 1
    assert decompose(credit, range(96))[0].p < 0.05


@pytest.mark.parametrize("items", [0, 3])
def test_one_cluster_or_none_gives_no_figure(items):
    steps = decompose(np.ones((items, 4)), ["p"] * items)
    assert [(step.difference.value, step.p) for step in steps] == [(None, None)] * 4


def test_decompose_corrects_p_over_all_chains():
    generator = np.random.RandomState(0)
    planted = Chain((generator.rand(96, 2) < [0.8, 0.55]).astype(float), PACKS)
    null_chains = [Chain((generator.rand(96, 4) < 0.5).astype(float), PACKS) for _ in range(5)]
    [[alone, _]] = decomposition.decompose([planted])
    [among_others, _], *_ = decomposition.decompose([planted, *null_chains])
    assert alone.corrected_p == alone.p == among_others.p < among_others.corrected_p


def test_decompose_ignores_empty_chain_beside_others():
    empty, [step, _] = decomposition.decompose(
        [Chain(np.ones((0, 2)), []), Chain(np.tile([1.0, 0], (96, 1)), PACKS)]
    )
    assert (empty[0].p, empty[0].corrected_p) == (None, None)
    assert step.corrected_p < 0.001


def test_decompose_tests_more_clusters_than_rows():
    credit = (np.random.RandomState(0).rand(20_000, 3) < [0.53, 0.5, 0.5]).astype(float)
    planted, null, _ = decompose(credit, range(20_000))
    assert planted.corrected_p < 0.001 and null.p > 0.05
