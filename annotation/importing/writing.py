"""Writes a comparison's changes, by COPY wherever rows are new."""

from collections import defaultdict

from django.db.models import QuerySet

from accounts.actions.users import stand_in
from accounts.database import among, as_json, copy_rows, execute, reserve_ids
from accounts.models import Member, Role
from annotation.actions.adjudication import write_gold
from annotation.actions.editing import revise
from annotation.actions.schemes import write_scheme
from annotation.bulk.jobs import build_job, finish_jobs_on_commit, start_job
from annotation.formats.records import Question, Ruling, SetRecord
from annotation.importing.carrying import version_numbers
from annotation.importing.changes import Change
from annotation.importing.comparison import Comparison
from annotation.library.links import link_papers
from annotation.models import BulkJob, Item, Label, Pack, Subject
from annotation.planning import create_items, lock_pack, replan

# Past this many new subjects, PostgreSQL's picture of the tables is too stale to plan with.
LARGE = 2_000


def write(actor: Member, comparison: Comparison, source: str) -> None:
    for record in comparison.schemes:
        write_scheme(actor, record)
    if comparison.notice:
        actor.project.notice = comparison.notice
        actor.project.save(update_fields=["notice"])
    changes = _copy_new_packs(actor, [change for change in comparison.changes if change.pack is None])
    new_pack_ids = set(changes)
    for change in comparison.changes:
        if change.pack and change:
            changes[change.pack.pk] = change
            if change.heading or change.subjects:
                revise(actor, lock_pack(change.pack.pk), change.heading, change.subjects, is_import=True)

    large = sum(len(change.subjects) + len(change.labels) for change in changes.values()) > LARGE
    if large:
        _analyse("scheme", "pack", "subject")
    link_papers(actor.project, [pk for pk, change in changes.items() if change.subjects])
    create_items(actor.project, changes)
    if large:
        _analyse("item")
    _copy_answers(
        actor, {key: each for key, each in changes.items() if each.gold or each.labels}, comparison, source
    )
    if large:
        _analyse("label", "decision")
    replan(actor.project, new_pack_ids)
    # Annotators may be working on the other packs, so a large change to them is replanned in batches.
    kind = BulkJob.Kind.SCHEME if comparison.schemes else BulkJob.Kind.REPLAN
    pack_ids = set(actor.project.packs.values_list("id", flat=True) if comparison.schemes else changes)
    start_job(build_job(actor, kind, f"Updating packs from {source}", pack_ids - new_pack_ids))
    finish_jobs_on_commit(actor.project)
    if large:
        _analyse("item", "slot")


def _analyse(*tables: str) -> None:
    execute(f"ANALYZE (SKIP_LOCKED) {', '.join(f'annotation_{table}' for table in tables)}", {})


def _copy_new_packs(actor: Member, new: list[Change]) -> dict[int, Change]:
    changes = dict(zip(reserve_ids(Pack, len(new)), new, strict=True))
    records = ((pack_id, change.entry.record) for pack_id, change in changes.items())
    copy_rows(
        Pack,
        "id, project_id, is_set, key, question, title, discipline, details, origin",
        (
            (
                pack_id,
                actor.project_id,
                isinstance(record, SetRecord),
                record.id,
                record.question,
                record.title,
                record.discipline,
                as_json(record.details),
                record.origin,
            )
            for pack_id, record in records
        ),
    )
    copy_rows(
        Subject,
        "pack_id, kind, key, position, content, origin",
        (
            (pack_id, kind.value, key, position, as_json(wording.content), wording.origin)
            for pack_id, change in changes.items()
            for position, ((kind, key), wording) in enumerate(change.subjects.items())
        ),
    )
    return changes


def _copy_answers(actor: Member, changes: dict[int, Change], comparison: Comparison, source: str) -> None:
    if not changes:
        return
    items = Item.objects.filter(pack_id__in=among(changes), outdated=False)
    found = {
        (pack_id, Question(kind, key, scheme)): item_id
        for pack_id, kind, key, scheme, item_id in items.values_list(
            "pack_id", "subject__kind", "subject__key", "scheme__key", "id"
        )
    }
    names = {name for change in changes.values() for _, name in change.labels}
    names |= {gold.decider for change in changes.values() for gold in change.gold.values() if gold.decider}
    people = _stand_ins(actor, names)
    wanted = {
        (key[0].scheme, given.version) for change in changes.values() for key, given in change.labels.items()
    }
    versions = version_numbers(actor, wanted, comparison.wordings)
    copy_rows(
        Label,
        "item_id, scheme_version, annotator_id, value, note, final, source",
        (
            (
                found[pack_id, question],
                versions[question.scheme, version],
                people[name].pk,
                value,
                note,
                True,
                source,
            )
            for pack_id, change in changes.items()
            for (question, name), (value, note, version) in change.labels.items()
        ),
    )
    gold = {
        found[pack_id, question]: ruling
        for pack_id, change in changes.items()
        for question, ruling in change.gold.items()
    }
    if gold:
        _copy_gold(actor, gold, Label.objects.filter(item__in=items).exclude(source=""), people)


def _copy_gold(
    actor: Member, gold: dict[int, Ruling], imported: QuerySet[Label], people: dict[str, Member]
) -> None:
    # Gold has settled any disagreement among the imported labels, unless it claims that there is none.
    settled = defaultdict(list)
    for item, label_id, value in imported.values_list("item_id", "id", "value"):
        if item in gold and (gold[item].basis not in ("agreed", "single") or gold[item].label == value):
            settled[item].append(label_id)
    by_decider = defaultdict(list)
    for item, ruling in gold.items():
        by_decider[ruling.decider].append((item, ruling.label, ruling.basis, ruling.text, settled[item]))
    for name, rulings in by_decider.items():
        write_gold(people[name] if name else actor, rulings)


def _stand_ins(actor: Member, names: set[str]) -> dict[str, Member]:
    """A name in a file never becomes an account's work, even if they are spelt alike."""
    known = actor.project.members.filter(kind=Member.Kind.IMPORTED)
    people = {member.name: member for member in known}
    for name in sorted(names - people.keys()):
        people[name] = actor.project.members.create(
            user=stand_in("imported"),
            name=name,
            role=Role.ANNOTATOR,
            kind=Member.Kind.IMPORTED,
            labels=True,
            active=False,
        )
    return people
