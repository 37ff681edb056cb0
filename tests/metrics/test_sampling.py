from fractions import Fraction
from itertools import combinations
from math import ceil, floor

from hypothesis import given
from hypothesis import strategies as st

from metrics.sampling import allocate, lot


@st.composite
def designs(draw):
    sizes = draw(st.lists(st.integers(1, 30), min_size=1, max_size=12))
    return sizes, draw(st.integers(1, sum(sizes)))


@given(designs(), st.integers(0, 2**256))
def test_every_run_of_strata_gets_its_share_rounded(design, start):
    sizes, wanted = design
    quotas = allocate(sizes, wanted, start)
    assert sum(quotas) == wanted
    for first, last in combinations(range(len(sizes) + 1), 2):
        share = Fraction(wanted * sum(sizes[first:last]), sum(sizes))
        assert floor(share) <= sum(quotas[first:last]) <= ceil(share)


@given(designs())
def test_every_member_has_exactly_the_same_chance(design):
    sizes, wanted = design
    over_all_starts = zip(*(allocate(sizes, wanted, start) for start in range(sum(sizes))), strict=True)
    assert [sum(quotas) for quotas in over_all_starts] == [wanted * size for size in sizes]


def test_names_cannot_run_together():
    assert len({lot(1, "ab", "c"), lot(1, "a", "bc"), lot(2, "a", "bc")}) == 3
