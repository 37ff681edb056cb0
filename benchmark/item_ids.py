"""The single-string id of a pack's item, as exports, submissions and stored predictions write it.

It is PACK/SUBJECT. Both parts may contain a slash, so two items of one scheme can have the same joined id.
Only those items get the escaped form, which has no slash and so cannot equal any joined id.
"""

from collections import Counter
from collections.abc import Iterable

from benchmark.format import Pack

MAX_ITEM_ID_LENGTH = 2 * 3 * 200 + 1  # Two keys in which every character is escaped.
_ESCAPES = str.maketrans({"%": "%25", "/": "%2F", ":": "%3A"})

Collisions = frozenset[tuple[str, str]]  # (scheme id, joined id)


def join_item_id(entry_id: str, subject_id: str) -> str:
    """A hypothesis set has an empty `subject_id`."""
    return f"{entry_id}/{subject_id}" if subject_id else entry_id


def escape_item_id(pack_id: str, subject_id: str) -> str:
    return f"{pack_id.translate(_ESCAPES)}:{subject_id.translate(_ESCAPES)}"


def format_item_id(pack_id: str, subject_id: str, scheme_id: str, collisions: Collisions) -> str:
    joined_id = join_item_id(pack_id, subject_id)
    return escape_item_id(pack_id, subject_id) if (scheme_id, joined_id) in collisions else joined_id


def count_collisions(items: Iterable[tuple[str, str, str]]) -> Collisions:
    """Return the joined ids that occur more than once among (pack id, subject id, scheme id) triples."""
    counts = Counter(
        (scheme_id, join_item_id(pack_id, subject_id))
        for pack_id, subject_id, scheme_id in items
        if "/" in pack_id or "/" in subject_id
    )
    return frozenset(key for key, item_count in counts.items() if item_count > 1)


def find_collisions(packs: Iterable[Pack]) -> Collisions:
    """`packs` must be all of a release's packs, so that an id does not depend on a split or a limit."""
    return count_collisions(
        (pack.id, subject.id, scheme_id)
        for pack in packs
        for _, subject in pack.subjects()
        for scheme_id in {*subject.gold, *subject.asked}
    )
