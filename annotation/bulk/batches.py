"""One batch of a bulk change: how many packs it takes, and what it does to them."""

import datetime
from collections.abc import Sequence

from django.db.models import Q, QuerySet

from accounts.database import among, execute, id_array
from accounts.models import Member
from annotation.blind import visible_items
from annotation.models import BulkJob, Item, Subject
from annotation.planning import create_items, lock_packs, replan

# Gold that rests on every label settles its item and moves no slot, so there is nothing to replan.
# The labels are checked as well as the item's state, which is stale while a later job has yet to replan it.
_ACCEPT = """
WITH gold AS (
  INSERT INTO annotation_decision (item_id, value, basis, reason, label_ids, decider_id)
  SELECT item.id, labels.lowest, %(basis)s, '', labels.ids, %(by)s
  FROM unnest(%(items)s::bigint[]) AS item (id), LATERAL (
    SELECT min(value) AS lowest, max(value) AS highest, array_agg(id ORDER BY id) AS ids
    FROM annotation_label WHERE item_id = item.id AND final) labels
  WHERE labels.lowest = labels.highest AND (cardinality(labels.ids) = 1) = (%(basis)s = 'single')
  ORDER BY item.id RETURNING id, item_id)
UPDATE annotation_item item SET gold_id = gold.id, state = 'settled' FROM gold WHERE item.id = gold.item_id
"""

# A subset is drawn without the packs' locks. An edit that retired a drawn item before the round was committed
# could not add the item's successor to the sample.
_SAMPLE_SUCCESSORS = """
INSERT INTO annotation_round_sample (round_id, item_id)
SELECT sample.round_id, successor.id
FROM annotation_item old
JOIN annotation_round_sample sample ON sample.item_id = old.id AND sample.round_id = %(round)s
JOIN annotation_item successor
  ON (successor.subject_id, successor.scheme_id) = (old.subject_id, old.scheme_id) AND NOT successor.outdated
WHERE old.pack_id = ANY(%(packs)s) AND old.outdated
ON CONFLICT DO NOTHING
"""


def select_batch(pack_ids: Sequence[int], max_subject_count: int) -> Sequence[int]:
    """Return the longest prefix of the ascending `pack_ids` within `max_subject_count`, or the first pack."""
    candidates = pack_ids[:max_subject_count]
    subjects = Subject.objects.filter(pack__gte=candidates[0], pack__in=candidates).order_by("pack_id")
    overflow = subjects.values_list("pack_id", flat=True)[max_subject_count:].first()
    return candidates if overflow is None else candidates[: max(1, candidates.index(overflow))]


def get_acceptable_items(actor: Member, state: str, cutoff: datetime.datetime | None) -> QuerySet[Item]:
    """Return the items visible to `actor` that have been in `state` since `cutoff` or earlier."""
    return visible_items(actor).filter(Q(replanned_at=None) | Q(replanned_at__lte=cutoff), state=state)


def apply_batch(job: BulkJob, pack_ids: Sequence[int]) -> None:
    """Lock and change `pack_ids`, and update the counts on `job` without saving it."""
    lock_packs(pack_ids)
    if job.kind == BulkJob.Kind.ACCEPT:
        items = get_acceptable_items(job.requested_by, job.item_state, job.cutoff)
        item_ids = id_array(items.filter(pack__in=among(pack_ids)).values_list("id", flat=True))
        params = {"items": item_ids, "basis": str(job.item_state), "by": job.requested_by_id}
        job.accepted_count += execute(_ACCEPT, params)
    else:
        if job.kind == BulkJob.Kind.SCHEME:
            create_items(job.project, pack_ids)
        if job.drawn_round_id:
            execute(_SAMPLE_SUCCESSORS, {"round": job.drawn_round_id, "packs": id_array(pack_ids)})
        replan(job.project, pack_ids)
    job.done_pack_count += len(pack_ids)
