"""Forms that edit a stored record without overwriting a concurrent edit."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from django import forms
from django.utils.text import capfirst

from accounts.merging import MergeResult, compute_digest, merge_rows, merge_set, merge_value

# Row alignment takes quadratic time, so a longer list in a submitted baseline counts as malformed.
MAX_BASELINE_ROWS = 2_000

type Row = dict[str, Any]
type Baseline = dict[str, str | list[str]]


class RowListWidget(forms.Widget):
    """Reads rows from repeated inputs. `input_names` maps each column to its input's name."""

    def __init__(self, input_names: Mapping[str, str]) -> None:
        super().__init__()
        self.input_names = input_names

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[Row]:
        columns = [data.getlist(input_name) for input_name in self.input_names.values()]
        return [dict(zip(self.input_names, cells, strict=True)) for cells in zip(*columns, strict=False)]

    def value_omitted_from_data(self, data: Any, files: Any, name: str) -> bool:
        return False


class RowListField(forms.Field):
    """An ordered list of dicts that merges row by row. The page renders the inputs from `field.value`."""

    def is_consistent(self, rows: list[Row]) -> bool:
        """Return False if merged `rows` break a rule that spans rows, which makes the merge a conflict."""
        return True

    def format_row(self, row: Row) -> str:
        return ": ".join(str(cell) for column, cell in row.items() if cell and column != "id")


@dataclass(frozen=True)
class FieldConflict:
    """A field that both sides changed, with both values as display text."""

    name: str
    html_name: str
    label: str
    stored: str
    submitted: str


class _MergedBoundField(forms.BoundField):
    form: MergingForm

    @property
    def data(self) -> Any:
        result = self.form.merge_results.get(self.name)
        return super().data if result is None else result.value

    def value(self) -> Any:
        if self.name == "baseline":
            return self.form.dump_baseline()
        return self.initial if self.name in self.form.refreshed_fields else super().value()

    def build_widget_attrs(self, attrs: Any, widget: forms.Widget | None = None) -> Any:
        # After Back or a reload, a browser would restore old values beside the new page's baseline.
        return super().build_widget_attrs(attrs, widget) | {"autocomplete": "off"}


class MergingForm(forms.Form):
    """Merges the submitted values into `initial`, which must be the record as it is stored now.

    The hidden `baseline` holds a digest of each value that the page showed. A field that the user did not
    change takes the stored value. One that both sides changed makes the form invalid, and the form shows
    both values. A form that is rendered again has the merged values and the current baseline.

    Lock the record before reading `initial`, or have the action check the revision that was read.
    """

    baseline = forms.CharField(widget=forms.HiddenInput, required=False)
    # Hidden fields, such as a revision, that are rendered with their initial value even when bound.
    refreshed_fields: tuple[str, ...] = ()
    bound_field_class = _MergedBoundField
    template_name = "parts/merging_form.html"

    def dump_baseline(self) -> str:
        baseline: Baseline = {}
        for name, field in self._get_merged_fields().items():
            stored = self[name].initial
            if isinstance(field, RowListField):
                baseline[name] = [_digest_row(row) for row in stored or []]
            elif isinstance(field, forms.MultipleChoiceField):
                baseline[name] = [compute_digest(str(member)) for member in stored or []]
            else:
                baseline[name] = _digest_input(field, stored)
        return json.dumps(baseline, separators=(",", ":"))

    def requires_baseline(self) -> bool:
        """If False, a request without a baseline is taken as submitted. If True, it counts as malformed."""
        return False

    @cached_property
    def merge_results(self) -> dict[str, MergeResult[Any]]:
        dumped = self.data.get(self.add_prefix("baseline"), "")
        if not dumped and not self.requires_baseline():
            return {}
        baseline = _parse_baseline(dumped)
        results: dict[str, MergeResult[Any]] = {}
        for name, field in self._get_merged_fields().items():
            stored = self[name].initial
            was_shown = baseline is None or name in baseline
            if not was_shown or f"{self.add_prefix(name)}-keep-stored" in self.data:
                results[name] = MergeResult(stored)
            else:
                submitted = field.widget.value_from_datadict(self.data, self.files, self.add_prefix(name))
                results[name] = _merge_field(field, (baseline or {}).get(name, ""), submitted, stored)
        return results

    @cached_property
    def conflicts(self) -> list[FieldConflict]:
        return [
            FieldConflict(
                name=name,
                html_name=self[name].html_name,
                label=capfirst(str(self[name].label)),
                stored=_format_value(self.fields[name], self[name].initial),
                submitted=_format_value(self.fields[name], result.value),
            )
            for name, result in self.merge_results.items()
            if result.has_conflict
        ]

    def full_clean(self) -> None:
        super().full_clean()
        for conflict in self.conflicts:
            message = "Someone else changed this field too. Both values are at the top of the form."
            self.add_error(conflict.name, forms.ValidationError(message, code="conflict"))

    def get_context(self) -> dict[str, Any]:
        context = dict(super().get_context())
        context["fields"] = [
            pair for pair in context["fields"] if not isinstance(pair[0].field, RowListField)
        ]
        return context

    def _get_merged_fields(self) -> dict[str, forms.Field]:
        return {
            name: field
            for name, field in self.fields.items()
            if not (field.disabled or field.widget.is_hidden)
            and not isinstance(field.widget, forms.PasswordInput | forms.FileInput)
        }


def _parse_baseline(dumped: str) -> Baseline | None:
    """Return None if `dumped` is malformed. Every value that differs from the stored one then conflicts."""
    try:
        baseline = json.loads(dumped)
    except ValueError, RecursionError:
        return None
    if not isinstance(baseline, dict):
        return None
    for entry in baseline.values():
        digests = entry if isinstance(entry, list) else [entry]
        if not all(isinstance(digest, str) for digest in digests):
            return None
    return baseline


def _merge_field(
    field: forms.Field, baseline: str | list[str], submitted: Any, stored: Any
) -> MergeResult[Any]:
    if isinstance(field, RowListField) and isinstance(baseline, list) and len(baseline) <= MAX_BASELINE_ROWS:
        result = merge_rows(baseline, submitted, stored or [], _digest_row)
        if result.value != submitted and field.is_consistent(submitted):
            return result if field.is_consistent(result.value) else MergeResult(submitted, has_conflict=True)
        return result
    if isinstance(field, forms.MultipleChoiceField) and isinstance(baseline, list):
        return MergeResult(merge_set(baseline, submitted or [], [str(member) for member in stored or []]))
    return merge_value(str(baseline), submitted, stored, partial(_digest_input, field))


def normalize_text(value: object, *, is_multiline: bool = True) -> str:
    """Undo what a browser does to a value: it sends CRLF, and drops line breaks from a one-line input."""
    text = "" if value is None else str(value).replace("\r\n", "\n").replace("\r", "\n")
    return (text if is_multiline else text.replace("\n", "")).strip()


def _digest_input(field: forms.Field, value: Any) -> str:
    if isinstance(field.widget, forms.CheckboxInput):
        return compute_digest(bool(value))
    if isinstance(field, RowListField):
        return compute_digest([_digest_row(row) for row in value or []])
    if isinstance(field, forms.MultipleChoiceField):
        return compute_digest(sorted(map(str, value or [])))
    is_multiline = isinstance(field.widget, forms.Textarea)
    return compute_digest(normalize_text(field.prepare_value(value), is_multiline=is_multiline))


def _digest_row(row: Row) -> str:
    return compute_digest({column: normalize_text(cell) for column, cell in row.items()})


def _format_value(field: forms.Field, value: Any) -> str:
    if isinstance(field, RowListField):
        return "\n".join(field.format_row(row) for row in value or [])
    if isinstance(field.widget, forms.CheckboxInput):
        return "Yes" if value else "No"
    if isinstance(field, forms.ChoiceField):
        labels = {str(key): str(label) for key, label in field.widget.choices}
        keys = value if isinstance(value, list) else [value]
        return "\n".join(labels.get(str(key), normalize_text(key)) for key in keys)
    return normalize_text(value)
