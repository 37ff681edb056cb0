import numpy as np
import pytest

from metrics.calibration import brier, held_out_thresholds, reliability


def test_a_calibrated_model_lies_on_the_diagonal_and_brier_matches_scikit_learn():
    from sklearn.metrics import brier_score_loss

    stream = np.random.RandomState(0)
    stated = np.append(stream.rand(4999), 1.0)
    happened = stream.rand(5000) < stated
    bins = reliability(stated, happened)
    assert (len(bins), sum(each.n for each in bins)) == (10, 5000)
    assert max(abs(each.stated - each.observed.value) for each in bins) < 0.06
    score = brier(np.column_stack([1 - stated, stated]), happened.astype(int), list(range(50)) * 100)
    assert score.value == pytest.approx(brier_score_loss(happened, stated))


def test_a_pack_has_no_say_in_its_own_threshold():
    stated, packs = np.tile([0.8, 0.95], 4), list("aabbccdd")
    happened = np.tile([False, True], 4)
    thresholds = held_out_thresholds(stated, happened, packs)
    assert ((stated >= thresholds) == happened).all()
    stated[:2], happened[:2] = [0.85, 0.9], [True, False]
    assert (held_out_thresholds(stated, happened, packs)[:2] == thresholds[:2]).all()
