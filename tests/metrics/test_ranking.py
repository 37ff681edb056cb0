from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

from metrics import ranking
from metrics.ranking import Order, chance, estimates, per_set


@st.composite
def one_set(draw):
    scores = draw(st.lists(st.integers(0, 3), min_size=2, max_size=6))
    return scores, draw(st.integers(0, len(scores) - 1))


some_sets = st.lists(one_set(), min_size=1, max_size=4)
rules = st.sampled_from(ranking.TIE_RULES)


def brute_force(scores, gold, ties):
    """Sorts under every way to break the ties."""
    size = len(scores)
    ranks = np.array(
        [
            1 + sorted(range(size), key=lambda i: (-scores[i], tiebreak[i])).index(gold)
            for tiebreak in permutations(range(size))
        ]
    )
    ranks = ranks if ties == "expected" else ranks.max(keepdims=True)
    return np.mean([ranks == 1, ranks <= 5, 1 / ranks, (size - ranks) / (size - 1)], axis=1)


@given(some_sets, rules)
def test_metrics_equal_brute_force(sets, ties):
    scores, gold = zip(*sets, strict=True)
    wanted = np.array([brute_force(*each, ties) for each in sets])
    assert per_set(scores, gold, ties) == pytest.approx(wanted)
    curve = ranking.hit_curve(scores, gold, ties, 6)
    assert [curve[0], curve[4], curve[5]] == pytest.approx([*wanted.mean(axis=0)[:2], 1])


@given(some_sets, rules)
def test_chance_is_the_mean_over_every_choice_of_true_candidate(sets, ties):
    scores = [each for each, _ in sets]
    by_set = [per_set([each] * len(each), range(len(each)), ties).mean(axis=0) for each in scores]
    assert list(chance(scores, ties).values()) == pytest.approx(np.mean(by_set, axis=0))


@given(one_set(), rules, st.randoms())
def test_order_never_breaks_a_tie(case, ties, random):
    scores, gold = case
    order = random.sample(range(len(scores)), len(scores))
    shuffled = per_set([[scores[index] for index in order]], [order.index(gold)], ties)
    assert shuffled.tolist() == per_set([scores], [gold], ties).tolist()


def test_published_chance_levels():
    assert list(chance([range(16)]).values()) == pytest.approx([0.0625, 0.3125, 0.211, 0.5], abs=5e-4)
    top_five = [[5, 4, 3, 2, 1] + [0] * 11]
    assert chance(top_five, "strict")["pairwise"] == pytest.approx(0.271, abs=5e-4)
    assert chance(top_five) == pytest.approx(chance([range(16)]))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=8))
def test_rank_correlation_equals_spearman(pairs):
    first, second = zip(*pairs, strict=True)
    wanted = spearmanr(first, second).statistic if min(len(set(first)), len(set(second))) > 1 else 0
    assert Order([[1, 2], first]).correlation(Order([[2, 1], second])) == pytest.approx([-1, wanted])


def test_tied_leaders_share_the_pick_and_leave_no_margin():
    assert Order([[1, 1, 0]]).same_pick(Order([[1, 0, 0]])) == [0.5]
    assert ranking.margins([[1, 1, 0], [3, 0, 2.5]], [0, 0]).tolist() == [0, 0.5]


@pytest.mark.parametrize("count", [1, 12, 500])
def test_a_perfect_score_is_not_a_certainty(count):
    found = estimates(per_set([[1, 0]] * count, [0] * count))
    assert all(each.value == each.high == 1 and each.low < 0.995 for each in found.values())


@pytest.mark.parametrize("count", [15, 100])
def test_intervals_cover_the_truth(count):
    random = np.random.default_rng(1)

    def sample(size):
        return per_set((random.normal(size=(size, 16)) + np.eye(16)[0]).tolist(), [0] * size)

    truth = sample(40_000).mean(axis=0)
    covered = [
        [
            each.low <= true <= each.high
            for each, true in zip(estimates(sample(count)).values(), truth, strict=True)
        ]
        for _ in range(300)
    ]
    assert np.mean(covered, axis=0).min() > 0.91


def test_a_correlation_that_is_the_same_in_every_set_is_no_certainty():
    few, many = (ranking.mean_correlation(np.full(count, -1.0)) for count in (3, 300))
    assert few.value == many.value == -1 < many.high < -0.95 and few.high > 0
