import datetime

import pytest
from django import forms
from django.http import QueryDict
from hypothesis import given
from hypothesis import strategies as st

from accounts.merging import compute_digest, merge_rows, merge_set, merge_value
from accounts.merging_forms import MergingForm, RowListField, RowListWidget


def digest_all(rows):
    return [compute_digest(row) for row in rows]


@pytest.mark.parametrize(
    ("submitted", "stored", "expected", "has_conflict"),
    [("a", "b", "b", False), ("b", "a", "b", False), ("b", "b", "b", False), ("b", "c", "b", True)],
)
def test_merge_value_takes_changed_side(submitted, stored, expected, has_conflict):
    result = merge_value(compute_digest("a"), submitted, stored)
    assert (result.value, result.has_conflict) == (expected, has_conflict)


def test_merge_set_applies_both_sides():
    assert merge_set(digest_all("abc"), list("bcx"), list("aby")) == list("byx")


@pytest.mark.parametrize(
    ("submitted", "stored", "expected", "has_conflict"),
    [
        ("Abc", "aBc", "ABc", False),
        ("abcx", "abcy", "abcyx", False),
        ("Abcx", "abcx", "Abcx", False),
        ("bc", "abC", "bC", False),
        ("cba", "abc", "cba", False),
        ("Xbc", "YbC", "XbC", True),
        ("bc", "Abc", "bc", True),
        ("bca", "bc", "bca", True),
    ],
)
def test_merge_rows_cases(submitted, stored, expected, has_conflict):
    result = merge_rows(digest_all("abc"), submitted, stored)
    assert ("".join(result.value), result.has_conflict) == (expected, has_conflict)


@given(st.lists(st.tuples(*[st.sampled_from(["keep", "edit", "delete", "append"])] * 2), max_size=6))
def test_merge_rows_loses_no_change_without_conflict(operations):
    def apply_operations(side):
        rows = []
        for index, pair in enumerate(operations):
            rows += [index] if pair[side] in ("keep", "append") else []
            rows += [f"{side}-{index}"] if pair[side] in ("edit", "append") else []
        return rows

    submitted = apply_operations(0)
    stored = apply_operations(1)
    result = merge_rows(digest_all(range(len(operations))), submitted, stored)
    assert {row for row in submitted if isinstance(row, str)} <= set(result.value)
    if not result.has_conflict:
        added = {row for row in submitted + stored if isinstance(row, str)}
        assert sorted(result.value, key=str) == sorted(added | (set(submitted) & set(stored)), key=str)


class RecordForm(MergingForm):
    name = forms.CharField()
    text = forms.CharField(widget=forms.Textarea, required=False)
    date = forms.DateField(required=False)
    active = forms.BooleanField(required=False)
    tags = forms.MultipleChoiceField(choices=[(tag, tag) for tag in "abc"], required=False)
    rows = RowListField(widget=RowListWidget({"name": "row_name"}), required=False)


ORIGINAL = {
    "name": "One\nline",
    "text": "Two\nlines",
    "date": datetime.date(2024, 5, 31),
    "active": True,
    "tags": ["a"],
    "rows": [{"name": "x"}, {"name": "y"}],
}
UNCHANGED_INPUTS = {
    "name": ["Oneline"],
    "text": ["Two\r\nlines"],
    "date": ["2024-05-31"],
    "active": ["on"],
    "tags": ["a"],
    "row_name": ["x", "y"],
}


def bind_form(stored, **inputs):
    data = QueryDict(mutable=True)
    baseline = RecordForm(initial=ORIGINAL)["baseline"].value()
    for name, values in (UNCHANGED_INPUTS | {"baseline": [baseline]} | inputs).items():
        data.setlist(name, values)
    return RecordForm(data, initial=ORIGINAL | stored)


def test_merging_form_unchanged_fields_take_stored_values():
    stored = {"name": "N", "text": "T", "date": None, "active": False, "tags": ["b"], "rows": [{"name": "z"}]}
    form = bind_form(stored)
    assert form.is_valid()
    assert {name: form.cleaned_data[name] for name in stored} == stored


def test_merging_form_combines_edits_to_different_fields():
    stored = {"text": "Theirs", "tags": ["a", "b"], "rows": [{"name": "X"}, {"name": "y"}]}
    form = bind_form(stored, name=["Mine"], active=[], tags=["c"], row_name=["x", "Y"])
    assert form.is_valid()
    expected = {"name": "Mine", "text": "Theirs", "active": False, "tags": ["b", "c"]}
    assert {name: form.cleaned_data[name] for name in expected} == expected
    assert form.cleaned_data["rows"] == [{"name": "X"}, {"name": "Y"}]


def test_merging_form_conflict_shows_both_values_and_rebases():
    stored = {"name": "Theirs <b>", "text": "Only theirs"}
    form = bind_form(stored, name=["Mine"])
    assert form.has_error("name", "conflict")
    html = str(form)
    assert "Theirs &lt;b&gt;" in html and 'value="Mine"' in html and "Only theirs</textarea>" in html
    resubmitted = {name: [form[name].value()] for name in ("name", "text", "baseline")}
    for extra, expected in [({}, "Mine"), ({"name-keep-stored": ["on"]}, "Theirs <b>")]:
        second = bind_form(stored, **resubmitted, **extra)
        assert second.is_valid()
        assert (second.cleaned_data["name"], second.cleaned_data["text"]) == (expected, "Only theirs")


@pytest.mark.parametrize("baseline", ["{", "[]", '{"name": [1]}'])
def test_merging_form_malformed_baseline_conflicts(baseline):
    form = bind_form({}, name=["Mine"], baseline=[baseline])
    assert [conflict.name for conflict in form.conflicts] == ["name"]


def test_merging_form_disables_browser_value_restoration():
    assert 'autocomplete="off"' in str(RecordForm(initial=ORIGINAL)["text"])
