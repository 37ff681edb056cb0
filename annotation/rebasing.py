"""Merges an edit of an older revision of a pack into the current one, using the pack's history."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import Q
from django.utils.text import Truncator
from pydantic import BaseModel, ValidationError

from accounts.database import as_json
from accounts.merging import MergeResult, compute_digest, merge_rows, merge_set, merge_value
from annotation.actions.labelling import Stale
from annotation.formats.content import SECTIONS
from annotation.models import Edit, Pack

HEADING_EDITS = Q(subject=None, after__has_key="question")
MAX_QUOTED_CHARACTERS = 500


def get_edits_since(pack: Pack, revision: int | None, overlapping: Q) -> list[Edit]:
    """Return the edits after `revision` that match `overlapping`, oldest first. None means the current."""
    if revision is None or revision == pack.revision:
        return []
    if revision > pack.revision:
        raise Stale(f"This pack has no revision {revision}. It is at revision {pack.revision}.")
    return list(pack.edits.filter(overlapping, revision__gt=revision).select_related("editor").order_by("pk"))


def rebase_edit(pack: Pack, revision: int | None, overlapping: Q, submitted: BaseModel) -> dict[str, Any]:
    """Return the fields of `submitted`, merged with the edits to the same record since `revision`.

    Raise `Stale` if both sides changed one field. The caller holds the pack's lock.
    """
    fields = submitted.model_dump(mode="json")
    edits = get_edits_since(pack, revision, overlapping)
    if not edits:
        return fields
    original = edits[0].before
    stored = edits[-1].after
    message = f"{edits[-1].editor} changed this while you were editing it."
    if original is None or stored is None:
        raise Stale(message)
    results = {
        name: _merge_field(name, original.get(name), value, stored.get(name))
        for name, value in fields.items()
    }
    conflicting = [name for name, result in results.items() if result.has_conflict]
    merged = {name: result.value for name, result in results.items()}
    if not conflicting:
        try:
            type(submitted).model_validate(merged)
        except ValidationError:  # Each side is valid alone, as when each marks another candidate true.
            conflicting = [name for name in fields if merged[name] not in (fields[name], stored[name])]
        else:
            return merged
    raise Stale(message, describe_conflicts(conflicting, fields, stored))


def describe_conflicts(
    names: Iterable[str], submitted: Mapping[str, Any], stored: Mapping[str, Any]
) -> list[str]:
    """Return one line for each field in `names`, with both of its values."""
    return [f"{name}: stored {_quote(stored[name])}, submitted {_quote(submitted[name])}" for name in names]


def _quote(value: object) -> str:
    return Truncator(as_json(value)).chars(MAX_QUOTED_CHARACTERS)


def _merge_field(name: str, original: Any, submitted: Any, stored: Any) -> MergeResult[Any]:
    result = merge_value(compute_digest(original), submitted, stored)
    if not result.has_conflict:
        return result
    if name in SECTIONS.values():
        return MergeResult(merge_set(list(map(compute_digest, original)), submitted, stored))
    if name in ("candidates", "evidence"):
        return merge_rows(list(map(compute_digest, original)), submitted, stored)
    if name == "details":
        entries = {
            key: merge_value(compute_digest(original.get(key)), submitted.get(key), stored.get(key))
            for key in stored | submitted
        }
        merged = {key: entry.value for key, entry in entries.items() if entry.value is not None}
        return MergeResult(merged, any(entry.has_conflict for entry in entries.values()))
    return result
