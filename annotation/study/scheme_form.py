"""The form that defines a scheme. People type names, and ids are made from them once and then kept."""

from collections.abc import Container
from itertools import chain, count
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.text import slugify

from accounts.errors import Refused
from accounts.forms import prose
from accounts.merging_forms import MergingForm, RowListField, RowListWidget
from accounts.models import Project
from annotation.actions.schemes import as_record
from annotation.formats.content import SchemeRecord
from annotation.formats.files import validated
from annotation.models import Scheme
from annotation.models.packs import KIND_CHOICES

LABEL_INPUTS = {"id": "label_id", "name": "label_name", "definition": "label_definition"}


class SchemeForm(MergingForm):
    name = forms.CharField(max_length=200, help_text="Its name in tables, such as Risk of bias.")
    subject = forms.ChoiceField(label="Asked of each", choices=KIND_CHOICES, initial="conclusion")
    question = forms.CharField()
    rule = prose(2, required=False, help_text="A short reminder that stands beside the question.")
    labels = RowListField(widget=RowListWidget(LABEL_INPUTS), required=False)
    ordered = forms.BooleanField(
        label="The labels form a scale, in this order",
        required=False,
        help_text="Agreement then counts a near miss as less serious than a far one.",
    )
    guideline = prose(10, required=False, help_text="Markdown. Labellers open it with the key g.")
    version = forms.IntegerField(widget=forms.HiddenInput, initial=0)

    def __init__(self, scheme: Scheme | None, data: QueryDict | None = None) -> None:
        initial = as_record(scheme).model_dump(mode="json") | {"version": scheme.version} if scheme else {}
        super().__init__(data, initial={"labels": [dict.fromkeys(LABEL_INPUTS, "")] * 2} | initial)
        self.scheme = scheme
        self.fields["subject"].disabled = scheme is not None

    def get_edited_version(self) -> int:
        """Return the version that `record` is based on: the stored one, once the form is merged with it."""
        return (
            self.scheme.version if self.scheme and self.merge_results else int(self.cleaned_data["version"])
        )

    def record(self, project: Project) -> SchemeRecord:
        # Browsers send CRLF, which would make a new version of a text that nobody touched.
        fields: dict[str, Any] = {
            name: value.replace("\r\n", "\n") if isinstance(value, str) else value
            for name, value in self.cleaned_data.items()
            if name not in ("baseline", "version")
        }
        keys = set(project.schemes.values_list("key", flat=True))
        key = self.scheme.key if self.scheme else _free_id(fields["name"], "scheme", keys)
        return validated(SchemeRecord, fields | {"id": key, "labels": self._labels_with_ids()})

    def _labels_with_ids(self) -> list[dict[str, str]]:
        # A new label never takes the id of one just removed, or it would inherit that one's answers.
        taken = set(self.scheme.names if self.scheme else ())
        labels = []
        rows = ({column: text.strip() for column, text in row.items()} for row in self.cleaned_data["labels"])
        for label in filter(lambda row: any(row.values()), rows):
            if not label["name"]:
                raise Refused("Give every label a name, or remove it.")
            key = label["id"] or _free_id(label["name"], "label", taken)
            taken.add(key)
            labels.append(label | {"id": key, "definition": label["definition"].replace("\r\n", "\n")})
        if not 2 <= len(labels) <= 20:
            raise Refused("A scheme needs between 2 and 20 labels.")
        return labels


def _free_id(name: str, fallback: str, taken: Container[str]) -> str:
    stem = slugify(name).replace("-", "_")[:40] or fallback
    return next(key for key in chain([stem], (f"{stem}_{n}" for n in count(2))) if key not in taken)
