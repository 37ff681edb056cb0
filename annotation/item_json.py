"""Items with their handed-in labels and gold, as JSON that PostgreSQL writes."""

from collections.abc import Iterable, Iterator

from django.db.models import QuerySet

from accounts.database import fetch, id_array
from annotation.models import Item

BATCH = 2_000

# Its shape is that of `ItemSerializer`.
_ITEMS = """
SELECT row_to_json(shown)::text FROM (
  SELECT item.id, item.pack_id AS pack, pack.key AS pack_key, scheme.key AS scheme, item.state,
    (SELECT wording FROM (
      SELECT kind, key, content FROM annotation_subject WHERE id = item.subject_id) wording) AS subject,
    array(SELECT label FROM (
      SELECT id, (SELECT name FROM accounts_member WHERE id = annotator_id) AS annotator,
        value, note, revision, scheme_version, source
      FROM annotation_label WHERE item_id = item.id AND final ORDER BY id) label) AS labels,
    (SELECT gold FROM (
      SELECT id, value, basis, reason, label_ids,
        (SELECT name FROM accounts_member WHERE id = decider_id) AS decider,
        to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"') AS at
      FROM annotation_decision WHERE id = item.gold_id) gold) AS gold
  FROM annotation_item item
  JOIN annotation_pack pack ON pack.id = item.pack_id
  JOIN annotation_scheme scheme ON scheme.id = item.scheme_id
  WHERE item.id = ANY(%(ids)s) ORDER BY item.id
) shown
"""


def as_json(ids: Iterable[int]) -> list[str]:
    """The caller has checked that the actor may see these items' answers."""
    return [text for (text,) in fetch(_ITEMS, {"ids": id_array(ids)})]


def json_lines(items: QuerySet[Item]) -> Iterator[bytes]:
    """A batch at a time, so that neither memory nor a transaction is held for a slow reader."""
    ids, last = items.order_by("id").values_list("id", flat=True), 0
    while batch := list(ids.filter(id__gt=last)[:BATCH]):
        yield "\n".join([*as_json(batch), ""]).encode()
        last = batch[-1]
