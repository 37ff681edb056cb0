"""The forms for a pack's heading and for each kind of subject."""

from collections.abc import Mapping
from typing import Any, get_args

from django import forms
from django.utils.text import Truncator

from accounts.forms import prose
from accounts.merging_forms import MergingForm, Row, RowListField, RowListWidget, normalize_text
from annotation.formats.content import (
    CONTENT,
    SECTIONS,
    Content,
    GapType,
    Heading,
    HypothesisSet,
    Kind,
    Severity,
)
from annotation.formats.files import validated
from annotation.library.identity import Citation, bare_doi, digest
from annotation.models import Subject
from annotation.study.desk import citations

MAX_CANDIDATES = 1_000


def _picker(label: str, **options: Any) -> forms.MultipleChoiceField:
    widget = forms.CheckboxSelectMultiple({"class": "picker"})
    return forms.MultipleChoiceField(label=label, required=False, widget=widget, **options)


def _spelt(values: object) -> list[tuple[str, str]]:
    return [(value, value.replace("_", " ").capitalize()) for value in get_args(values)]


def kept(stored: Any, typed: Any) -> Any:
    """The stored value, if only its trip through a browser changed it: that must reopen no label."""
    if isinstance(typed, list) and isinstance(stored, list):
        return stored if set(stored) == set(typed) else typed
    if not isinstance(typed, str):
        return typed
    typed = normalize_text(typed)
    shown = normalize_text(stored) if isinstance(stored, str) else None
    return stored if shown is not None and typed in (shown, shown.replace("\n", "")) else typed


class EditForm(MergingForm):
    """`stored` is what is being edited, as read at `revision`. The submitted values are merged into it."""

    revision = forms.IntegerField(widget=forms.HiddenInput, required=False, min_value=0, max_value=2**31 - 1)
    refreshed_fields = ("revision",)

    def __init__(self, stored: Mapping[str, Any], revision: int | None = None, **binding: Any) -> None:
        self.stored = stored
        super().__init__(initial={**self.shown(), "revision": revision}, **binding)

    def shown(self) -> dict[str, Any]:
        return dict(self.stored)

    def typed(self, *names: str) -> dict[str, Any]:
        return {
            name: kept(self.stored.get(name), self.cleaned_data[name])
            for name in names
            if name in self.fields
        }

    def requires_baseline(self) -> bool:
        return self.data.get("revision") not in (None, "", str(self.initial["revision"]))


class HeadingForm(EditForm):
    question = prose(2, label="Research question")
    title = forms.CharField(label="Short title", required=False)
    discipline = forms.CharField(required=False, widget=forms.TextInput({"list": "disciplines"}))
    notes = prose(2, required=False, help_text="Annotators never see these, but they go into releases.")

    def shown(self) -> dict[str, Any]:
        return {**self.stored, "notes": self.stored.get("details", {}).get("notes", "")}

    def heading(self) -> Heading:
        details = dict(self.stored.get("details", {}))
        if notes := kept(details.pop("notes", None), self.cleaned_data["notes"]):
            details["notes"] = notes
        return validated(Heading, self.typed("question", "title", "discipline") | {"details": details})


class CandidatesWidget(RowListWidget):
    def __init__(self) -> None:
        super().__init__({"text": "candidate"})

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[Row]:
        rows = super().value_from_datadict(data, files, name)[: MAX_CANDIDATES + 1]
        return [row | {"is_gold": data.get("true") == str(index)} for index, row in enumerate(rows)]


class CandidatesField(RowListField):
    """Empty rows are kept, so that the form comes back as it was."""

    widget = CandidatesWidget

    def is_consistent(self, rows: list[Row]) -> bool:
        return sum(row["is_gold"] for row in rows) == 1

    def format_row(self, row: Row) -> str:
        return f"{'True' if row['is_gold'] else 'False'}: {row['text']}"


class SetForm(HeadingForm):
    background = prose(5, required=False)
    doi = forms.CharField(label="DOI", required=False)
    date = forms.DateField(
        label="When the true hypothesis was published",
        required=False,
        widget=forms.DateInput({"type": "date"}),
    )
    gold_source = forms.CharField(label="Who or what says that it is true", required=False)
    candidates = CandidatesField(
        required=False, initial=[{"text": "", "is_gold": index == 0} for index in range(4)]
    )
    field_order = ["question", "background", "doi", "date", "gold_source"]

    def hypotheses(self) -> HypothesisSet:
        stored = {normalize_text(row["text"]): row["text"] for row in self.stored.get("candidates", [])}
        candidates = [
            row | {"text": stored.get(text, text)}
            for row in self.cleaned_data["candidates"]
            if (text := normalize_text(row["text"]))
        ]
        fields = self.typed("background", "doi", "date", "gold_source")
        return validated(HypothesisSet, fields | {"candidates": candidates})


class SubjectForm(EditForm):
    kind: Kind

    def offer(self, subjects: list[Subject]) -> None:
        """Fills each picker with the pack's subjects, and hides one that would be empty."""
        names = citations(subjects)
        for kind, name in SECTIONS.items():
            self._fill(name, names[kind])

    def _fill(self, name: str, choices: Mapping[str, str]) -> None:
        field = self.fields.get(name)
        if isinstance(field, forms.MultipleChoiceField):
            field.choices = [(key, Truncator(text).chars(200)) for key, text in choices.items()]
            if not choices:
                del self.fields[name]

    def values(self) -> dict[str, Any]:
        return self.typed(*CONTENT[self.kind].model_fields)

    def content(self) -> Content:
        return validated(CONTENT[self.kind], self.values())


class PaperForm(SubjectForm):
    kind = Kind.PAPER
    title = forms.CharField()
    authors = prose(2, required=False, help_text="One on each line, or with semicolons between them.")
    year = forms.IntegerField(required=False, min_value=1000, max_value=3000)
    venue = forms.CharField(label="Journal or venue", required=False)
    doi = forms.CharField(label="DOI", required=False)
    url = forms.CharField(label="Link", required=False)
    abstract = prose(8, required=False)

    def shown(self) -> dict[str, Any]:
        return {**self.stored, "authors": "\n".join(self.stored.get("authors", []))}

    def values(self) -> dict[str, Any]:
        values = super().values()
        if kept(self.initial["authors"], values["authors"]) == self.initial["authors"]:
            values["authors"] = self.stored.get("authors", [])
        else:
            names = values["authors"].replace(";", "\n").split("\n")
            values["authors"] = list(filter(None, map(str.strip, names)))
        if values["doi"] != self.stored.get("doi"):
            values["doi"] = bare_doi(values["doi"]) or values["doi"]
        return values


class ReferenceForm(PaperForm):
    pmid = forms.RegexField(r"^[0-9]{1,12}$", label="PMID", required=False, strip=True)
    field_order = ["title", "authors", "year", "venue", "doi", "pmid"]

    def citation(self) -> Citation:
        return validated(Citation, self.values() | self.typed("pmid"))


class ConclusionForm(SubjectForm):
    kind = Kind.CONCLUSION
    text = prose(3, label="Conclusion", help_text="Keep the wording inside what was measured.")
    papers = _picker("Supporting papers")
    claims = _picker("Supporting claims")
    scope = prose(
        2, label="Scope note", required=False, help_text="The tasks, populations and settings it covers."
    )
    missing = prose(2, label="Missing evidence", required=False)
    dropped = _picker("Passages to remove", help_text="To add one, open a paper and select it there.")

    def offer(self, subjects: list[Subject]) -> None:
        super().offer(subjects)
        self._fill("dropped", {key: f"“{passage['quote']}”" for key, passage in self._passages()})

    def _passages(self) -> list[tuple[str, dict[str, Any]]]:
        return [(digest(repr(passage)), passage) for passage in self.stored.get("evidence", [])]

    def values(self) -> dict[str, Any]:
        dropped = self.cleaned_data.get("dropped", [])
        return super().values() | {"evidence": [each for key, each in self._passages() if key not in dropped]}


class GapForm(SubjectForm):
    kind = Kind.GAP
    text = prose(3, label="What evidence is missing?")
    type = forms.ChoiceField(choices=_spelt(GapType), initial="other")
    severity = forms.ChoiceField(choices=_spelt(Severity), initial="medium")
    conclusions = _picker("Conclusions that it bears on")


class ClaimForm(SubjectForm):
    kind = Kind.CLAIM
    text = prose(3, label="Claim")
    scope = prose(2, label="What was measured", required=False)
    papers = _picker("Papers that make it")


class MismatchForm(SubjectForm):
    kind = Kind.MISMATCH
    text = prose(3, label="Mismatch", help_text="How the benchmark differs from the capability claimed.")
    benchmark = forms.CharField(required=False)
    capability = forms.CharField(required=False)
    resolved = forms.BooleanField(required=False)
    conclusions = _picker("Conclusions that it bears on")


SUBJECT_FORMS: dict[str, type[SubjectForm]] = {
    form.kind: form for form in (PaperForm, ConclusionForm, GapForm, ClaimForm, MismatchForm)
}
