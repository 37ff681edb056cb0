"""A pack's edits, as differences that a person can read."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.utils.text import Truncator

from annotation.differences import Piece, differences
from annotation.formats.content import SECTIONS
from annotation.models import Edit, Pack
from annotation.study.desk import citations

_NAMING = {field: kind for kind, field in SECTIONS.items()}
_FIRST = ["question", "title", "text"]
_LABELS = {"doi": "DOI", "url": "link", "pdf": "PDF", "details": "notes", "missing": "missing evidence"}

Names = dict[str, dict[str, str]]


@dataclass(frozen=True)
class Change:
    edit: Edit
    summary: str
    fields: list[tuple[str, list[Piece]]]


def edits_of(pack: Pack) -> QuerySet[Edit]:
    return pack.edits.select_related("editor", "subject").order_by("-pk")


def describe(pack: Pack, edits: Iterable[Edit]) -> list[Change]:
    names = citations(pack.subjects.all())
    names["paper"] = {key: name.partition(" ")[2] for key, name in names["paper"].items()}
    return [Change(edit, _summary(pack, edit), _fields(edit, names)) for edit in edits]


def _summary(pack: Pack, edit: Edit) -> str:
    if edit.subject and pack.is_set:
        return f"{'edited' if edit.before else 'wrote'} the set"
    if edit.subject and edit.before and edit.after:
        return f"edited the {edit.subject.kind} “{Truncator(edit.subject).chars(60)}”"
    if edit.subject:
        return f"{'added' if edit.after else 'removed'} a {edit.subject.kind}"
    if edit.before is None:
        return f"created the {pack.noun}"
    if "pdf" in edit.before:
        return f"changed the PDF of “{edit.before['paper']}”"
    return "edited the heading"


def _fields(edit: Edit, names: Names) -> list[tuple[str, list[Piece]]]:
    before, after = edit.before or {}, edit.after or {}
    return [
        describe_field(field, before.get(field), after.get(field), names)
        for field in dict.fromkeys([*_FIRST, *before, *after])
        if _shown(field, before.get(field), names) != _shown(field, after.get(field), names)
    ]


def describe_field(field: str, old: Any, new: Any, names: Names | None = None) -> tuple[str, list[Piece]]:
    """Return the field's label and the word-level difference. Without `names`, subjects appear as ids."""
    names = names or {kind: {} for kind in SECTIONS}
    label = _LABELS.get(field, field.replace("_", " "))
    return label, differences(_shown(field, old, names), _shown(field, new, names))


def _shown(field: str, value: Any, names: Names) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not value:
        return ""
    if field in _NAMING:
        return "\n".join(names[_NAMING[field]].get(key, key) for key in value)
    if field == "evidence":
        return "\n".join(
            f"“{each['quote']}” ({names['paper'].get(each['paper'], each['paper'])})" for each in value
        )
    if field == "labels":
        return "\n".join(f"{each['name']} ({each['id']}): {each['definition']}" for each in value)
    if field == "candidates":
        return "\n".join(f"{'True' if each['is_gold'] else 'False'}: {each['text']}" for each in value)
    if field == "details":
        return "\n".join(f"{name}: {text}" for name, text in value.items())
    return "; ".join(value) if isinstance(value, list) else str(value)
