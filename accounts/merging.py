"""Three-way merge of an edit with a stored value that may have changed since the editor read it.

The common ancestor (`baseline`) is given as digests, so a form can carry it and no history is needed.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher


@dataclass(frozen=True)
class MergeResult[Value]:
    """Where `has_conflict` is true, `value` holds the submitted side of the conflict."""

    value: Value
    has_conflict: bool = False


def compute_digest(value: object) -> str:
    """Return a 64-bit digest of a JSON-like `value`. Other types, such as dates, count as their `str`."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def merge_value[Value](
    baseline: str, submitted: Value, stored: Value, digest: Callable[[Value], str] = compute_digest
) -> MergeResult[Value]:
    """Return the side that differs from `baseline`. It is a conflict if both do, and they are unequal."""
    if digest(submitted) in (baseline, digest(stored)):
        return MergeResult(stored)
    return MergeResult(submitted, has_conflict=digest(stored) != baseline)


def merge_set(baseline: Sequence[str], submitted: Sequence[str], stored: Sequence[str]) -> list[str]:
    """Apply the members that `submitted` adds and removes to `stored`. Sets cannot conflict."""
    original = set(baseline)
    selected = set(submitted)
    retained = [member for member in stored if member in selected or compute_digest(member) not in original]
    added = [member for member in submitted if compute_digest(member) not in original]
    return list(dict.fromkeys(retained + added))


def merge_rows[Row](
    baseline: Sequence[str],
    submitted: Sequence[Row],
    stored: Sequence[Row],
    digest: Callable[[Row], str] = compute_digest,
) -> MergeResult[list[Row]]:
    """Merge two edits of an ordered list row by row. `baseline` holds one digest for each original row."""
    submitted_digests = [digest(row) for row in submitted]
    stored_digests = [digest(row) for row in stored]
    if submitted_digests in (list(baseline), stored_digests):
        return MergeResult(list(stored))
    if stored_digests == list(baseline):
        return MergeResult(list(submitted))
    ours = diff_rows(baseline, submitted_digests)
    theirs = diff_rows(baseline, stored_digests)
    if ours.is_reordered or theirs.is_reordered:
        return MergeResult(list(submitted), has_conflict=True)

    rows: list[Row] = []
    has_conflict = False
    submitted_digest_set = set(submitted_digests)
    for index in range(len(baseline) + 1):
        stored_insertions = theirs.insertions.get(index, range(0))
        rows += [stored[new] for new in stored_insertions if stored_digests[new] not in submitted_digest_set]
        rows += [submitted[new] for new in ours.insertions.get(index, [])]
        if index < len(baseline):
            result = merge_value(
                baseline[index],
                [submitted[new] for new in ours.successors[index]],
                [stored[new] for new in theirs.successors[index]],
                lambda successors: "".join(map(digest, successors)),
            )
            rows += result.value
            has_conflict |= result.has_conflict
    return MergeResult(rows, has_conflict)


@dataclass
class RowDiff:
    """Maps an index of the baseline to indices of the edited list. A deleted row has no successor."""

    successors: dict[int, range] = field(default_factory=dict)
    insertions: dict[int, range] = field(default_factory=dict)  # Rows inserted before that index.
    is_reordered: bool = False


def diff_rows(baseline: Sequence[str], edited: Sequence[str]) -> RowDiff:
    diff = RowDiff()
    removed: set[str] = set()
    added: set[str] = set()
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, baseline, edited).get_opcodes():
        new_indices = range(new_start, new_end)
        for offset, index in enumerate(range(old_start, old_end)):
            diff.successors[index] = new_indices[offset : offset + 1]
        if inserted := new_indices[old_end - old_start :]:
            diff.insertions[old_end] = inserted
        if tag != "equal":
            removed.update(baseline[old_start:old_end])
            added.update(edited[new_start:new_end])
    diff.is_reordered = not removed.isdisjoint(added)
    return diff
