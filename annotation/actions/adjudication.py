"""Turning labels into gold. No label is changed, so agreement stays what it was."""

import datetime
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Count, Prefetch, QuerySet

from accounts.database import copy_rows, execute, fetch, id_array, reserve_ids
from accounts.errors import Conflict, Refused, count
from accounts.models import CURATORS, Member
from annotation.blind import Blinded, visible_items
from annotation.bulk.batches import get_acceptable_items
from annotation.bulk.jobs import build_job, finish_jobs, require_no_pending_job, start_job
from annotation.models import BulkJob, Decision, Item, Label
from annotation.planning import lock_pack, replan

# The value of `replaces` from a curator who was shown no gold.
NO_GOLD = 0

# Item id, label id, basis, reason, and the ids of the labels that it rests on.
Ruling = tuple[int, str, str, str, Sequence[int]]


@dataclass(frozen=True)
class AcceptancePreview:
    """What a curator was shown: `item_count` items that were ready at `cutoff`."""

    cutoff: datetime.datetime
    item_count: int


def disputes(actor: Member) -> QuerySet[Item]:
    return visible_items(actor).filter(state=Item.State.DISPUTED).order_by("pack_id", "id")


def with_answers(items: QuerySet[Item]) -> QuerySet[Item]:
    """Loads what showing an item needs. Its final labels, and never a draft, become `handed_in`."""
    final = Label.objects.filter(final=True).select_related("annotator").order_by("id")
    # Fetched apart, so that PostgreSQL picks the page of items before it joins anything to them.
    return items.prefetch_related(
        "subject",
        "scheme",
        Prefetch("gold", Decision.objects.select_related("decider")),
        Prefetch("labels", final, to_attr="handed_in"),
    )


@transaction.atomic
def decide(
    actor: Member,
    item: Item,
    value: str | None,
    reason: str,
    *,
    replaces: int | None = None,
    label_ids: Collection[int] | None = None,
) -> Item:
    """Settles an item on a label, or excludes it if `value` is None.

    Overruling gold outside a dispute needs that decision's id as `replaces`, so that two curators cannot
    overwrite each other unawares. With `NO_GOLD`, any gold is a conflict, even in a dispute. `label_ids` are
    the labels that the curator was shown.
    """
    actor.require(CURATORS)
    lock_pack(item.pack_id)
    item.refresh_from_db()
    if item.retired or not item.scheme.active:
        raise Conflict("This item has been edited or withdrawn since you opened it.")
    if not visible_items(actor).filter(pk=item.pk).exists():
        raise Blinded(1)
    if not reason.strip():
        raise Refused("Give a reason. It goes into the release beside the decision.")
    if value is not None and value not in item.scheme.names:
        raise Refused(f"{value!r} is not a label of {item.scheme.name}: {', '.join(item.scheme.names)}.")
    if replaces is None:
        replaces = item.gold_id if item.state == Item.State.DISPUTED else NO_GOLD
    if (replaces or None) != item.gold_id:
        raise Conflict("Someone has settled this item already. Open it again to overrule them.")
    rests_on = sorted(item.labels.filter(final=True).values_list("id", flat=True))
    if label_ids is not None and sorted(label_ids) != rests_on:
        raise Conflict("Another label has come in since you opened this item. Look at it again.")
    if value is not None and not rests_on and item.gold_id is None:
        raise Conflict("Nobody has labelled this item yet, so there is nothing to settle.")

    basis = Decision.Basis.EXCLUDED if value is None else Decision.Basis.ADJUDICATED
    write_gold(actor, [(item.pk, value or "", basis, reason.strip(), rests_on)])
    replan(actor.project, [item.pack_id])
    actor.record("item.decide", item, basis=basis)
    item.refresh_from_db()
    return item


def get_cutoff() -> datetime.datetime:
    """Return the time on the clock that sets `Item.replanned_at`, which is the database's."""
    cutoff: datetime.datetime = fetch("SELECT clock_timestamp()", {})[0][0]
    return cutoff


@transaction.atomic
def start_acceptance(
    actor: Member, *, single: bool = False, preview: AcceptancePreview | None = None
) -> BulkJob:
    """Make gold of every unanimous item or, with `single`, of every item that has its one label.

    Items that become ready after this call, or after `preview`, are left for the next acceptance.
    """
    state = Item.State.SINGLE if single else Item.State.AGREED
    cutoff = preview.cutoff if preview else get_cutoff()
    items = get_acceptable_items(actor, state, cutoff)
    counts_by_pack = dict(items.values_list("pack_id").annotate(item_count=Count("*")))
    item_count = sum(counts_by_pack.values())
    if preview and item_count > preview.item_count:
        raise Conflict(
            f"Nothing was accepted: the page showed {count(preview.item_count, 'item')}, and {item_count:,} "
            "are ready now. Check the new count, and accept again."
        )
    title = f"Accepting {count(item_count, 'single label' if single else 'agreed item')} as gold"
    selection = {"item_state": state.value, "cutoff": cutoff, "item_count": item_count}
    job = build_job(actor, BulkJob.Kind.ACCEPT, title, counts_by_pack, **selection)
    start_job(job)
    return job


def accept_agreed(actor: Member, *, single: bool = False) -> int:
    """Run `start_acceptance` to its end in this process. Return the number of items accepted."""
    job = start_acceptance(actor, single=single)
    if job.pk:
        finish_jobs(actor.project)
        require_no_pending_job(actor.project, [BulkJob.Kind.ACCEPT])
        job.refresh_from_db()
    return job.accepted_count


def write_gold(actor: Member, rulings: Iterable[Ruling]) -> None:
    """For actions that have checked permission, hold the packs' locks and will replan."""
    rulings = list(rulings)
    if not rulings:
        return
    ids = reserve_ids(Decision, len(rulings))
    copy_rows(
        Decision,
        "id, decider_id, item_id, value, basis, reason, label_ids",
        (
            (key, actor.pk, item, value, str(basis), reason, id_array(labels))
            for key, (item, value, basis, reason, labels) in zip(ids, rulings, strict=True)
        ),
    )
    execute(
        "UPDATE annotation_item item SET gold_id = gold.id FROM annotation_decision gold"
        " WHERE gold.id = ANY(%(ids)s) AND item.id = gold.item_id",
        {"ids": id_array(ids)},
    )
