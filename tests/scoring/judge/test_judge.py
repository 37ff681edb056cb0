from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmark.format import HypothesisSet
from metrics.ranking import chance, per_set
from scoring.judge.ranking import PROMPT, rank, shuffled
from scoring.judge.report import diagnostics, predictions
from scoring.judge.trials import plan_trials
from tests.fixtures.providers import run_units


def sets(number, size):
    candidates = [{"id": f"c{n}", "text": f"Candidate {n}", "is_gold": n == 0} for n in range(size)]
    return [HypothesisSet(id=f"s{n}", question="Why?", candidates=candidates) for n in range(number)]


def judged(trials, choose):
    """`choose` gives the places of a judge's picks, or None for an invalid reply."""
    return [trial.verdict("ok" if (places := choose(trial)) else "invalid", "", places) for trial in trials]


def by_wording(trial):
    return [trial.order.index(index) for index in range(5)]


@given(st.lists(st.text(max_size=3), min_size=2, max_size=12), st.randoms())
def test_what_is_shown_does_not_depend_on_the_stored_order(texts, random):
    others = random.sample(texts, len(texts))
    shown = [[each[index] for index in shuffled("s", each, 0, 1)] for each in (texts, others)]
    assert shown[0] == shown[1] and sorted(shown[0]) == sorted(texts)


def test_the_true_candidate_stands_everywhere_equally():
    places = Counter(trial.order.index(0) for trial in plan_trials(sets(1000, 8), shuffles=2, seed=0))
    assert all(200 < places[place] < 300 for place in range(8))


def test_the_order_is_pinned_because_a_new_summary_derives_it_again():
    assert shuffled("s", list("abcdefgh"), 0, 1) == [7, 6, 0, 2, 1, 5, 3, 4]


def test_seed_and_shuffle_each_change_the_order():
    texts = list("abcdefgh")
    assert len({tuple(shuffled("s", texts, seed, shuffle)) for seed in (0, 1) for shuffle in (1, 2)}) == 4


@pytest.mark.parametrize(
    ("size", "reply", "places"),
    [
        (3, ["H3", "H1", "H2"], [2, 0, 1]),
        (16, ["H16", "H1", "H2", "H10", "H3"], [15, 0, 1, 9, 2]),
        (3, ["H3", "H3", "H2"], None),
        (3, ["H4", "H1", "H2"], None),
        (16, ["H1", "H2"], None),
        (16, ["H1", "H2", "H3", "H4", "H5", "H6"], [0, 1, 2, 3, 4]),
    ],
)
def test_a_ranking_is_the_top_five_or_all_of_a_smaller_set(provider, size, reply, places):
    provider.respond = lambda call: {"ranking": reply}
    [trial] = plan_trials(sets(1, size), 1, 0)
    answer = run_units(provider.endpoint(), {"u": lambda ask: rank(ask, PROMPT.builtin(), trial.showing())})[
        "u"
    ]
    assert (answer.outcome, answer.value) == ("ok" if places else "invalid", places)
    assert list(provider.calls[0].data) == ["background", "question", *(f"H{n + 1}" for n in range(size))]


def test_the_rest_tie_so_a_random_judge_gets_the_papers_strict_chance():
    verdicts = judged(plan_trials(sets(400, 16), 1, 0), lambda trial: range(5))
    scores = [verdict.scores() for verdict in verdicts]
    assert sorted(scores[0]) == [0] * 11 + [1, 2, 3, 4, 5]
    assert chance(scores, "strict")["pairwise"] == pytest.approx(0.271, abs=0.001)
    assert per_set(scores, [0] * 400)[:, 3].mean() == pytest.approx(0.5, abs=0.04)


def test_a_judge_that_goes_by_position_is_exposed():
    found = diagnostics(judged(plan_trials(sets(300, 8), 3, 0), lambda trial: range(5)))
    assert [row["share"]["value"] for row in found["positions"]] == [1] + [0] * 7
    assert (found["positions"][0]["picked"], found["positions"][0]["picked_by_chance"]) == (1, 0.125)
    for part in found["stability"].values():
        assert part["share"]["low"] < part["chance"] < part["share"]["high"] < 0.7


def test_a_judge_that_goes_by_wording_is_stable():
    found = diagnostics(judged(plan_trials(sets(50, 8), 3, 0), by_wording))
    assert {row["share"]["value"] for row in [*found["positions"], *found["stability"].values()]} == {1}
    assert found["stability"]["same_first"]["share"]["low"] < 0.95


def test_an_invalid_reply_lowers_coverage_and_is_not_scored():
    verdicts = judged(
        plan_trials(sets(3, 8), 2, 0), lambda t: None if t.key in ("s0 #1", "s1 #2") else by_wording(t)
    )
    single, pooled = predictions("m", verdicts, cost=2.0)
    assert (list(single.answers), single.asked, single.cost) == (["s1", "s2"], 3, 1.0)
    assert pooled.answers == {"s2": [10, 8, 6, 4, 2, 0, 0, 0]}
    assert diagnostics(verdicts)["outcomes"] == {"ok": 4, "invalid": 2}
