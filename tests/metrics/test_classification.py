import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score

from metrics.classification import accuracy, macro_f1


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abcx"), st.integers(0, 5)), min_size=1))
def test_they_equal_scikit_learn_and_have_intervals_of_some_width(rows):
    gold, predicted, packs = zip(*rows, strict=True)
    occurring = sorted({*gold, *predicted} - {"x"})
    pairs = [
        (accuracy([a == b for a, b, _ in rows], packs), accuracy_score(gold, predicted)),
        (
            macro_f1(gold, predicted, "abc", packs),
            f1_score(gold, predicted, labels=occurring, average="macro"),
        ),
    ]
    for estimate, expected in pairs:
        assert estimate.value == pytest.approx(expected)
        assert 0 <= estimate.low < estimate.high <= 1


def test_items_that_go_together_widen_the_interval():
    correct = [1] * 50 + [0] * 50
    by_item, by_pack = accuracy(correct), accuracy(correct, [index // 10 for index in range(100)])
    assert by_pack.high - by_pack.low > 2 * (by_item.high - by_item.low)


def test_intervals_allow_for_packs_whose_items_go_together():
    chance, covered = random.Random(0), 0
    packs = [pack for pack in range(20) for _ in range(6)]
    for _ in range(200):
        skill = [chance.choice([0.25, 0.95]) for _ in range(20)]
        found = accuracy([float(chance.random() < skill[pack]) for pack in packs], packs)
        covered += found.low <= 0.6 <= found.high
    assert covered >= 184
