"""Keeps items, their states and slots in step with subjects, schemes, rounds, labels and gold.

Every action that changes one of those ends by calling `replan` on the packs that it touched. One that can
touch many packs starts a job (annotation/bulk/), which calls it batch by batch.
Locks are always taken in this order: project, member, packs, slots.
"""

import datetime
from collections.abc import Iterable

from accounts.database import execute, id_array
from accounts.models import Project
from annotation.models import Pack

LEASE = datetime.timedelta(days=3)

_CREATE_ITEMS = """
INSERT INTO annotation_item (project_id, pack_id, subject_id, scheme_id, revision, places)
SELECT pack.project_id, pack.id, subject.id, scheme.id, pack.revision, %(everything)s
FROM unnest(%(packs)s::bigint[]) AS chosen (id) JOIN annotation_pack pack USING (id)
JOIN annotation_subject subject ON subject.pack_id = pack.id AND NOT subject.removed
JOIN annotation_scheme scheme
  ON scheme.project_id = %(project)s AND scheme.subject = subject.kind AND scheme.active
WHERE NOT EXISTS (
  SELECT FROM annotation_item WHERE subject_id = subject.id AND scheme_id = scheme.id AND NOT outdated)
ORDER BY subject.id, scheme.id
"""

# Imported labels count towards what a round asks for. A label that the gold does not rest on, and that
# differs from it, reopens the dispute. A skip always goes to a curator.
# Only an open item's places are kept current, so that closing a round does not rewrite every row.
_UPDATE_ITEMS = """
UPDATE annotation_item item
SET retired = new.retired, places = new.places, state = new.state, replanned_at = clock_timestamp()
FROM (
  SELECT item.id, due.retired, due.places, CASE
      WHEN gold.basis = 'excluded' THEN 'settled'
      WHEN labels.given = 0 OR labels.given - labels.imported < due.places THEN 'open'
      WHEN gold.id IS NOT NULL THEN CASE WHEN labels.against_gold THEN 'disputed' ELSE 'settled' END
      WHEN labels.lowest = '' OR labels.lowest <> labels.highest THEN 'disputed'
      WHEN labels.given = 1 THEN 'single'
      ELSE 'agreed' END AS state
  FROM annotation_item item
  JOIN annotation_pack pack ON pack.id = item.pack_id
  JOIN annotation_scheme scheme ON scheme.id = item.scheme_id
  LEFT JOIN annotation_decision gold ON gold.id = item.gold_id,
  LATERAL (
    SELECT count(*) AS given, count(*) FILTER (WHERE source <> '') AS imported,
      min(value) AS lowest, max(value) AS highest,
      bool_or(value <> gold.value AND id <> ALL(gold.label_ids)) AS against_gold
    FROM annotation_label WHERE item_id = item.id AND final
  ) labels,
  LATERAL (
    SELECT max(round.raters) AS raters FROM annotation_round_sample sample
    JOIN annotation_round round ON round.id = sample.round_id AND round.closed_at IS NULL
    WHERE sample.item_id = item.id
  ) sampled,
  LATERAL (
    SELECT pack.archived OR NOT scheme.active AS retired,
      CASE WHEN gold.basis = 'excluded' THEN 0
      ELSE greatest(0, greatest(%(everything)s, sampled.raters) - labels.imported) END AS places
  ) due
  WHERE item.pack_id = ANY(%(packs)s) AND NOT item.outdated
) new
WHERE item.id = new.id AND (
  (item.retired, item.state) <> (new.retired, new.state) OR new.state = 'open' AND item.places <> new.places)
"""

_CREATE_SLOTS = """
INSERT INTO annotation_slot (project_id, pack_id, number)
SELECT %(project)s, pack_id, generate_series(1, max(places)) FROM annotation_item
WHERE pack_id = ANY(%(packs)s) AND NOT retired AND state = 'open' GROUP BY pack_id
ON CONFLICT (pack_id, number) DO NOTHING
"""


def has_work(slot: str, member: str) -> str:
    """SQL: whether `labelling.items_to_label` would show this member anything in this slot."""
    return f"""EXISTS (
  SELECT FROM annotation_item item
  LEFT JOIN annotation_label own ON own.item_id = item.id AND own.annotator_id = {member}
  WHERE item.pack_id = {slot}.pack_id AND NOT item.retired
    AND coalesce(NOT own.final, item.state = 'open' AND item.places >= {slot}.number))"""


_HAS_WORK = has_work("slot", "slot.holder_id")

_REOPEN_SLOTS = f"""
UPDATE annotation_slot slot SET handed_in_at = NULL, taken_at = now(), lease_until = now() + %(lease)s
WHERE pack_id = ANY(%(packs)s) AND handed_in_at IS NOT NULL AND {_HAS_WORK}
"""

_FREE_SLOTS = """
UPDATE annotation_slot slot SET holder_id = NULL, lease_until = NULL, seconds = 0
FROM accounts_member member
WHERE slot.pack_id = ANY(%(packs)s) AND slot.handed_in_at IS NULL AND member.id = slot.holder_id
  AND (NOT (member.active AND member.labels)
    OR EXISTS (SELECT FROM annotation_exposure WHERE member_id = member.id AND pack_id = slot.pack_id))
"""

# A slot with nothing left to do is finished if its holder has handed labels in, and is dropped otherwise.
_CLOSE_SLOTS = f"""
MERGE INTO annotation_slot target
USING (
  SELECT id, EXISTS (
    SELECT FROM annotation_item item JOIN annotation_label own ON own.item_id = item.id
    WHERE item.pack_id = slot.pack_id AND own.annotator_id = slot.holder_id AND own.final) AS worked
  FROM annotation_slot slot WHERE pack_id = ANY(%(packs)s) AND handed_in_at IS NULL AND NOT {_HAS_WORK}
) idle ON idle.id = target.id
WHEN MATCHED AND idle.worked THEN UPDATE SET handed_in_at = now()
WHEN MATCHED THEN DELETE
"""


def lock_project(project: Project) -> None:
    """Taken by whatever adds packs, schemes or rounds, so that each sees the others' rows."""
    execute("SELECT FROM accounts_project WHERE id = %(id)s FOR NO KEY UPDATE", {"id": project.pk})


def lock_pack(pack_id: int) -> Pack:
    return Pack.objects.select_for_update(no_key=True).get(pk=pack_id)


def lock_pack_unless_busy(pack: Pack) -> bool:
    """Lock `pack`, or return False if it and its project are both locked, as they are during an import."""
    if execute(
        "SELECT FROM annotation_pack WHERE id = %(id)s FOR NO KEY UPDATE SKIP LOCKED", {"id": pack.pk}
    ):
        return True
    if execute(
        "SELECT FROM accounts_project WHERE id = %(id)s FOR SHARE SKIP LOCKED", {"id": pack.project_id}
    ):
        lock_packs([pack.pk])
        return True
    return False


def lock_packs(pack_ids: Iterable[int]) -> None:
    execute(
        "SELECT FROM annotation_pack WHERE id = ANY(%(packs)s) ORDER BY id FOR NO KEY UPDATE",
        {"packs": id_array(pack_ids)},
    )


def asked_of_everything(project: Project) -> int:
    """The most labels that an open round of everything asks for."""
    return max(project.rounds.filter(seed=None, closed_at=None).values_list("raters", flat=True), default=0)


def create_items(project: Project, pack_ids: Iterable[int]) -> None:
    """Gives each subject of these packs an item for every scheme that asks about its kind."""
    execute(_CREATE_ITEMS, _params(project, pack_ids))


def replan(project: Project, pack_ids: Iterable[int]) -> None:
    """The caller holds the packs' locks."""
    statements = (_UPDATE_ITEMS, _CREATE_SLOTS, _REOPEN_SLOTS, _FREE_SLOTS, _CLOSE_SLOTS)
    execute(";".join(statements), _params(project, pack_ids))


def _params(project: Project, pack_ids: Iterable[int]) -> dict[str, object]:
    return {
        "project": project.pk,
        "packs": id_array(set(pack_ids)),
        "everything": asked_of_everything(project),
        "lease": LEASE,
    }
