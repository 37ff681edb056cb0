import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from scoring.engine.encoding import Prompt
from scoring.engine.packing import pack, prefix_order

TEXTS = st.lists(st.lists(st.sampled_from([0, 1, 256]), min_size=2, max_size=7), min_size=1, max_size=8)


@given(TEXTS, st.booleans())
@settings(derandomize=True, deadline=None)
def test_each_prompt_reads_back_from_the_packed_rows(texts, feed_last):
    prompts = sorted((Prompt(np.array(text), 1) for text in texts), key=prefix_order)
    packing = pack(prompts, budget=1000, feed_last=feed_last)
    ids, positions = np.concatenate(packing.ids), np.concatenate(packing.positions)
    for prompt in prompts:
        rows = packing.predicting[prompt]
        assert ids[rows].tolist() == prompt.ids[:-1].tolist()
        assert positions[rows].tolist() == list(range(len(rows)))
        assert any(branch.path[: len(rows)].tolist() == rows.tolist() for branch in packing.branches)
    if feed_last:
        assert packing.rows == len({tuple(text[: n + 1]) for text in texts for n in range(len(text))})


def test_a_pass_holds_what_fits_its_budget_and_at_least_one_prompt():
    prompts = [Prompt(np.array([7] * 10 + [n] * 6), 10) for n in range(5)]
    assert [len(pack(prompts, budget).predicting) for budget in (1, 24, 25, 35)] == [1, 2, 3, 5]
