import json
import random
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metrics.agreement import report as reports
from metrics.agreement.ratings import Ratings
from metrics.agreement.report import agreement_report, overall_agreement, report_of
from perf.agreement_coverage import Study, simulate


def rows_of(pack_size=1, **annotators):
    """A letter a label, and a space for none."""
    return [
        (item, item // pack_size, name, label)
        for name, labels in annotators.items()
        for item, label in enumerate(labels)
        if label != " "
    ]


def test_one_label_throughout_is_null_with_the_reason_n_and_agreement():
    report = agreement_report(rows_of(ann="aaaa", ben="aaaa"), ["a", "b"])
    for estimate in (report.cohen_kappa, report.fleiss_kappa, report.krippendorff_alpha):
        assert (estimate.value, estimate.low, estimate.high) == (None, None, None)
        assert "one label" in estimate.reason
    assert (report.n, report.exact_agreement.value) == (4, 1)
    json.dumps(asdict(report), allow_nan=False)


@pytest.mark.parametrize("pack_size", [1, 2, 6, 12])
def test_perfect_agreement_is_not_certainty(pack_size):
    report = agreement_report(rows_of(pack_size, ann="ab" * 6, ben="ab" * 6))
    assert round(report.exact_agreement.low, 2) == 0.76
    for estimate in (report.cohen_kappa, report.krippendorff_alpha, report.gwet_ac1):
        assert (estimate.value, estimate.high) == (1, 1)
        assert 0.4 < estimate.low < 0.6
    assert any("not certainty" in caution for caution in report.cautions)


def test_items_labelled_once_change_no_figure():
    both = agreement_report(rows_of(ann="aabba", ben="abbba"))
    more = agreement_report(rows_of(ann="aabbaaaa ", ben="abbba   b"))
    assert asdict(more) == asdict(both) | {"labelled_once": 4}


def test_identical_repeats_collapse_and_contradictions_are_errors():
    rows = rows_of(ann="aabb", ben="abbb")
    assert agreement_report(rows + rows[:3]) == agreement_report(rows)
    with pytest.raises(ValueError, match="two different labels"):
        agreement_report([*rows, (0, 0, "ann", "b")])
    with pytest.raises(ValueError, match="two packs"):
        agreement_report([*rows, (0, 1, "cy", "b")])
    with pytest.raises(ValueError, match="not in the scheme"):
        agreement_report(rows, ["a", "c"])
    with pytest.raises(ValueError, match="in order"):
        agreement_report(rows, ordered=True)


def test_nothing_to_compare():
    for rows in ([], rows_of(ann="ab  ", ben="  ab")):
        report = agreement_report(rows, ["a", "b"])
        assert (report.n, report.pairs, report.kappa.reason) == (0, [], "No item has two labels.")


@given(st.integers(0, 10**6), st.integers(2, 4), st.integers(1, 5))
def test_figures_do_not_depend_on_row_order_or_on_names(seed, people, pack_size):
    chance = random.Random(seed)
    rows = rows_of(pack_size, **{str(who): chance.choices("abc ", k=15) for who in range(people)})
    renamed = [(f"i{99 - item}", f"p{-pack}", str(9 - int(who)), label) for item, pack, who, label in rows]
    chance.shuffle(renamed)

    def figures(rows):
        report = asdict(agreement_report(rows, "cab", ordered=True))
        nameless = {"annotators": None, "confusion": None}
        return report | nameless | {"pairs": sorted(str(pair | nameless) for pair in report["pairs"])}

    assert figures(renamed) == figures(rows)


def test_the_resamples_never_change():
    """Releases embed these bounds, and are verified by working them out again."""
    kappa = agreement_report(rows_of(3, ann="aabbcabcabcaabbcca", ben="aabbcabbabcacbbcaa")).cohen_kappa
    assert (kappa.low, kappa.high) == pytest.approx((0.403788, 1.0), abs=1e-5)


def test_disputes_that_gather_in_a_few_packs_widen_the_interval():
    labels = {"ann": "ab" * 100, "ben": "ba" * 20 + "ab" * 80}
    items, packs = (agreement_report(rows_of(size, **labels)) for size in (1, 10))
    assert (items.resampled, packs.resampled) == ("items", "packs")
    assert packs.kappa.value == items.kappa.value
    assert packs.kappa.high - packs.kappa.low > 2.5 * (items.kappa.high - items.kappa.low)


@pytest.mark.slow
@pytest.mark.parametrize("study", [Study(12, 1), Study(2, 30), Study(6, 30), Study(16, 6, skill=0.97)])
def test_intervals_cover_the_truth(study):
    assert simulate(study, 150)[:3].min() > 0.88


def test_labelling_the_items_asked_for_gives_about_the_margin_asked_for():
    chance, margins = np.random.default_rng(0), []
    for _ in range(30):
        more = report_of(Study(8, 10).ratings(chance), margin=0.05).items_needed
        kappa = report_of(Study(8 + more // 10, 10).ratings(chance)).kappa
        margins.append((kappa.high - kappa.low) / 2)
    assert np.median(margins) == pytest.approx(0.05, rel=0.15)
    assert report_of(Study(2000, 1).ratings(chance)).items_needed == 0


def test_a_tiny_pilot_asks_for_about_as_many_items_in_all_as_a_large_one():
    chance = np.random.default_rng(0)

    def total(items):
        needed = (report_of(Study(items, 1).ratings(chance), margin=0.05).items_needed for _ in range(30))
        return items + np.median([more for more in needed if more is not None])

    assert total(4) == pytest.approx(total(200), rel=0.25)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (rows_of(ann="abab", ben="abba"), "Only 4 items"),
        (rows_of(40, ann="abab" * 10, ben="abba" * 10), "one pack"),
        (rows_of(10, ann="abab" * 10, ben="abba" * 10), "4 packs"),
        (rows_of(ann="a" * 95 + "bbbaa", ben="a" * 95 + "baabb"), "“a” is 97% of all labels"),
        (rows_of(ann="ab" * 20 + "c", ben="ab" * 20 + "a"), "too seldom to show whether people agree: “c”"),
        (rows_of(ann="aaab" * 10, ben="abbb" * 10), "favour different labels"),
        (rows_of(ann="aaaa" * 10, ben="abbb" * 10), "used a single label"),
        (rows_of(ann="abab" * 30, ben="abba" * 30, cy="  ab" * 30), "tie-breaker"),
    ],
)
def test_a_misleading_figure_gets_a_plain_sentence(rows, words):
    assert words in " ".join(agreement_report(rows).cautions)


def test_a_sound_study_gets_no_caution():
    assert report_of(Study(30, 10).ratings(np.random.default_rng(0))).cautions == []


def test_with_more_annotators_a_cell_counts_items_and_kappa_is_fleiss():
    report = agreement_report(rows_of(ann="aab", ben="abb", cy="ab "))
    assert report.confusion == [[1, 1], [1, 2]]
    assert (report.kappa, report.cohen_kappa.value) == (report.fleiss_kappa, None)


def test_a_crowd_lists_the_pairs_who_share_most(monkeypatch):
    monkeypatch.setattr(reports, "MAX_PAIRS", 2)
    report = agreement_report(rows_of(ann="aab", ben="abb", cy="a  "))
    assert [pair.annotators for pair in report.pairs] == [["ann", "ben"]]
    assert "The 2 pairs" in report.cautions[-1]


def test_overall_agreement_counts_items_across_schemes():
    schemes = [rows_of(2, ann="aabbcc", ben="aabbaa"), rows_of(2, ann="xyxy", ben="xyxy"), []]
    n, agreement = overall_agreement(map(Ratings.from_rows, schemes))
    assert (n, agreement.value) == (10, 0.8)
    assert agreement.low < 0.5
