"""The upload page's pickers, whose choices are the uploaded table's own columns and labels."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.http import QueryDict

from accounts.errors import Refused, TooLarge
from accounts.limits import MAX_FILE_BYTES
from accounts.models import Project
from annotation.agreement.bundles import Destination
from annotation.formats.files import InputFile
from annotation.formats.label_tables import MAX_SCALE, Columns, label_key
from annotation.formats.records import label_token
from annotation.formats.tables import Table

MAX_CHOICES = 500
MISSING = "missing"


def read_uploads(uploads: Sequence[UploadedFile[bytes]]) -> list[InputFile]:
    if not uploads:
        raise Refused("Choose a file.")
    if sum(upload.size or 0 for upload in uploads) > MAX_FILE_BYTES:
        raise TooLarge(f"The files come to more than {MAX_FILE_BYTES // 2**20} MB. Send fewer at a time.")
    return [InputFile(str(upload.name), upload.read()) for upload in uploads]


def _choices(names: Sequence[str], empty: str = "") -> list[tuple[str, str]]:
    named = [(name, " ".join(name.split())) for name in dict.fromkeys(names) if name][:MAX_CHOICES]
    return [("", empty), *named] if empty else named


def _boxes(label: str, names: Sequence[str], help_text: str) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(
        choices=_choices(names),
        label=label,
        help_text=help_text,
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )


def _select(label: str, choices: Sequence[tuple[str, str]], **options: Any) -> forms.ChoiceField:
    return forms.ChoiceField(choices=choices, label=label, required=False, **options)


class ColumnsForm(forms.Form):
    layout = forms.ChoiceField(
        label="How is it laid out?",
        widget=forms.RadioSelect,
        choices=[
            ("wide", "A row per item, a column per annotator"),
            ("long", "A row per label, with a column that says who gave it"),
            ("files", "A file or sheet per annotator"),
        ],
    )

    def __init__(self, tables: Sequence[Table], known: Columns, data: QueryDict | None) -> None:
        super().__init__(data, initial=_guess(tables, known))
        names = [name for table in tables for name in table.header]
        self.fields |= {
            "raters": _boxes(
                "Annotators’ columns", names, "Tick each column that holds one person’s labels."
            ),
            "item": _boxes("Item id", names, "Tick several if it takes them all to identify an item."),
            "annotator": _select("Annotator", _choices(names, "Choose a column")),
            "label": _select("Label", _choices(names, "Choose a column")),
            "pack": _select(
                "Pack",
                _choices(names, "None: items are independent"),
                help_text="What groups related items, such as their review. Intervals then resample packs.",
            ),
        }

    def columns(self) -> Columns:
        picked = self.cleaned_data
        if picked["layout"] == "wide":
            if not picked["raters"]:
                raise Refused("Tick the annotators’ columns.")
            return Columns(raters=picked["raters"], item=picked["item"], pack=picked["pack"])
        needed = ["item", "annotator", "label"] if picked["layout"] == "long" else ["item", "label"]
        if absent := [name for name in needed if not picked[name]]:
            raise Refused(f"Choose the column of the {' and the '.join(absent)}.")
        return Columns(pack=picked["pack"], **{name: picked[name] for name in needed})


def _guess(tables: Sequence[Table], known: Columns) -> dict[str, object]:
    titles = {label_token(title): title for title in tables[0].header}

    def named(*names: str) -> str:
        return next((titles[name] for name in names if name in titles), "")

    annotator = known.annotator or named("annotator", "rater", "coder", "reviewer", "who")
    return {
        "layout": "long" if annotator else "files" if len(tables) > 1 else "wide",
        "item": list(known.item) or [named("item", "item_id", "id")],
        "annotator": annotator,
        "label": known.label or named("label", "rating", "answer"),
        "pack": named("pack", "pack_id"),
    }


def _field_name(purpose: str, label: str) -> str:
    """Named for its label, so that a choice outlives a change of columns only if the label does."""
    return f"{purpose}-{label_key(label).encode().hex()}"


class ScaleForm(forms.Form):
    def __init__(self, labels: Sequence[str], data: QueryDict) -> None:
        super().__init__(data)
        self.labels = labels
        steps = [(str(step), f"Step {step} of a scale") for step in range(1, min(len(labels), MAX_SCALE) + 1)]
        choices = [("", "A category"), *steps, (MISSING, "No label was given")]
        self.fields |= {_field_name("place", label): _select(label, choices) for label in labels}

    def missing(self) -> list[str]:
        return [label for label in self.labels if self._place(label) == MISSING]

    def order(self) -> list[str]:
        steps = {
            label: self._place(label) for label in self.labels if self._place(label) not in ("", MISSING)
        }
        if len(set(steps.values())) < len(steps):
            raise Refused("Two labels are on the same step of the scale. Give each its own.")
        return sorted(steps, key=lambda label: steps[label].zfill(2))

    def _place(self, label: str) -> str:
        return str(self.data.get(_field_name("place", label), ""))


class DestinationForm(forms.Form):
    def __init__(
        self, project: Project, tables: Sequence[Table], labels: Sequence[str], data: QueryDict
    ) -> None:
        super().__init__(data)
        schemes = {scheme.key: scheme for scheme in project.schemes.filter(active=True)}
        self.unmatched: dict[str, str] = {}
        self.fields["scheme"] = _select(
            "Scheme",
            [("", "A new one, made from these labels"), *((key, str(s)) for key, s in schemes.items())],
        )
        if scheme := schemes.get(data.get("scheme", "")):
            known = {label_token(spelling) for label in scheme.names.items() for spelling in label}
            choices = [("", "Choose a label"), *scheme.names.items()]
            self.unmatched = {
                _field_name(f"in-{scheme.key}", label): label
                for label in labels
                if label_token(label) not in known
            }
            self.fields |= {
                name: _select(f"“{label}” means", choices) for name, label in self.unmatched.items()
            }
        else:
            self.fields["new_scheme"] = forms.CharField(
                label="Its name",
                required=False,
                help_text="It will be asked of every conclusion in the project.",
            )
        self.fields["create"] = forms.BooleanField(
            label="Create the items that the project lacks", required=False
        )
        self.fields["text"] = _select(
            "Each item’s wording",
            _choices(tables[0].header, "Not in the table"),
            help_text="A new item gets this wording, or else its id. An existing item must match it.",
        )

    def destination(self, order: Sequence[str]) -> Destination:
        picked = self.cleaned_data
        means = {label: picked[name] for name, label in self.unmatched.items()}
        if unsaid := [label for label, value in means.items() if not value]:
            raise Refused(f"Say what “{unsaid[0]}” means in this scheme.")
        return Destination(
            picked["scheme"], picked.get("new_scheme", ""), order, means, picked["create"], picked["text"]
        )
