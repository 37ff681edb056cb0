"""Completes a file's record from the stored one, so that an update erases nothing that the file omits."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from typing import Any

from accounts.database import among
from accounts.merging import compute_digest, diff_rows
from annotation.actions.editing import SubjectKey
from annotation.formats.content import SECTIONS, Kind
from annotation.models import Edit

_LIST_FIELDS = {"candidates", "evidence", *SECTIONS.values()}

# By field, the digests of the list members that were added in the editor or through the API.
type AddedMembers = Mapping[str, Set[str]]


def load_added_members(pack_ids: Iterable[int]) -> dict[tuple[int, SubjectKey], AddedMembers]:
    """Replay the history of the packs' subjects, and return the members that no import brought."""
    added: dict[tuple[int, SubjectKey], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    edits = Edit.objects.filter(pack_id__in=among(pack_ids), subject__isnull=False, is_import=False)
    rows = edits.exclude(subject__kind=Kind.PAPER).order_by("pk")
    for pack_id, kind, key, before, after in rows.values_list(
        "pack_id", "subject__kind", "subject__key", "before", "after"
    ).iterator():
        for name in _LIST_FIELDS.intersection(after or ()):
            old = [_digest_member(name, member) for member in (before or {}).get(name, [])]
            new = [_digest_member(name, member) for member in (after or {})[name]]
            members = added[pack_id, (Kind(kind), key)][name]
            rewordings = _find_rewordings(old, new, members) if name == "candidates" else set()
            members |= set(new) - set(old) - rewordings
    return dict(added)


def _find_rewordings(old: list[str], new: list[str], added: Set[str]) -> set[str]:
    """Return the members of `new` that replace an imported member of `old`."""
    successors = diff_rows(old, new).successors
    replaced = set(old) - set(new) - added
    return {
        new[index]
        for old_index, digest in enumerate(old)
        if digest in replaced
        for index in successors[old_index]
    }


def complete_record(
    record: dict[str, Any], given_fields: Set[str], stored: Mapping[str, Any], added_members: AddedMembers
) -> dict[str, Any]:
    """Return `record`, with the stored value of each field that is not in `given_fields`.

    `details` keeps the stored entries that it lacks, and a list keeps those of `added_members` that it lacks.
    """
    completed = {
        name: value if name in given_fields else stored.get(name, value) for name, value in record.items()
    }
    if "details" in completed:
        completed["details"] = stored["details"] | completed["details"]
    for name, digests in added_members.items():
        completed[name] = _retain_members(name, completed[name], stored[name], digests)
    return completed


def _retain_members(name: str, imported: list[Any], stored: list[Any], added: Set[str]) -> list[Any]:
    missing = added - {_digest_member(name, member) for member in imported}
    retained = [member for member in stored if _digest_member(name, member) in missing]
    if not retained:
        return imported
    if name == "candidates":
        # A true candidate that the project lacks is a rewording of the stored true one.
        true_text = next(candidate["text"] for candidate in imported if candidate["is_gold"])
        is_reworded = all(candidate["text"] != true_text for candidate in stored)
        retained = [
            candidate | {"is_gold": False}
            for candidate in retained
            if not (candidate["is_gold"] and is_reworded)
        ]
    members = imported + retained
    is_unchanged = sorted(map(compute_digest, members)) == sorted(map(compute_digest, stored))
    return stored if is_unchanged else members


def _digest_member(name: str, member: Any) -> str:
    return compute_digest(member["text"] if name == "candidates" else member)
