"""Compares a bundle with what a project holds. It writes nothing, so it serves as the preview."""

import hashlib
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

import orjson
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from accounts.database import among, as_json
from accounts.models import Member, Project
from annotation.actions.editing import SubjectKey, Wording, note_broken_references, reopened_by
from annotation.actions.schemes import as_record, check_revision
from annotation.formats.content import CONTENT, Content, Heading, Kind, SchemeRecord, SchemeText
from annotation.formats.files import Problems
from annotation.formats.presets import PRESETS
from annotation.formats.records import Bundle, Entry, Question, SetRecord
from annotation.importing.carrying import drop_own_work, joined_notice
from annotation.importing.changes import Change, Difference, OnConflict
from annotation.importing.completion import AddedMembers, complete_record, load_added_members
from annotation.importing.vocabulary import Vocabulary
from annotation.models import Decision, Item, Label, Pack, Scheme, Subject

_HEADING = set(Heading.model_fields)
# A subject cites only kinds that come before its own.
_CITATION_ORDER = [Kind.PAPER, Kind.CLAIM, Kind.CONCLUSION, Kind.GAP, Kind.MISMATCH, Kind.HYPOTHESIS_SET]


@dataclass
class Stored:
    """What the project holds of one pack."""

    pack: Pack
    content: dict[SubjectKey, dict[str, Any] | None] = field(default_factory=dict)  # None if removed.
    added_members: dict[SubjectKey, AddedMembers] = field(default_factory=dict)

    def get_current_content(self) -> dict[SubjectKey, dict[str, Any]]:
        return {key: content for key, content in self.content.items() if content}


@dataclass
class Comparison:
    """The plan of an import: `write` applies exactly this."""

    schemes: list[SchemeRecord] = field(default_factory=list)
    scheme_conflicts: list[str] = field(default_factory=list)
    scheme_differences: list[Difference] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    notice: str = ""
    wordings: dict[str, dict[str, SchemeText]] = field(default_factory=dict)

    def compute_digest(self) -> str:
        """Hash everything that the import writes, and every stored value that it replaces or keeps."""
        schemes = [record.model_dump() for record in self.schemes]
        digest = hashlib.sha256(orjson.dumps([schemes, self.scheme_differences, self.notice]))
        for change in self.changes:
            record = change.entry.record
            written = [list(part.items()) for part in (change.subjects, change.gold, change.labels)]
            replaced = [len(change.conflicts), change.differences, sorted(change.replaced_gold_ids)]
            row = [record.id, record.origin, change.pack is None, change.heading, written, replaced]
            digest.update(orjson.dumps(row, default=list, option=orjson.OPT_SORT_KEYS))
        return digest.hexdigest()


def compare(project: Project, bundle: Bundle, on_conflict: OnConflict) -> Comparison:
    """With `OnConflict.REFUSE`, the plan is that of `KEEP`. The caller refuses it if it has conflicts."""
    problems = Problems()
    comparison = Comparison(notice=joined_notice(project, bundle), wordings=bundle.wordings)
    _compare_schemes(project, bundle, on_conflict, comparison)
    schemes = {scheme.key: as_record(scheme) for scheme in project.schemes.filter(active=True)}
    switched_off = set(project.schemes.filter(active=False).values_list("key", flat=True))
    # With REFUSE, a label that only the file's scheme has is reported as that scheme's conflict.
    file_schemes = comparison.schemes if on_conflict == OnConflict.KEEP else bundle.schemes
    schemes |= {record.id: record for record in file_schemes if record.id not in switched_off}
    vocabulary = Vocabulary(schemes, problems)
    stored = _stored_packs(project, bundle)
    for entry in bundle.entries:
        known = stored.get((isinstance(entry.record, SetRecord), entry.record.id))
        change = _compare_entry(entry, known, bundle, problems)
        vocabulary.read_answers(change, bundle.name)
        if known and change.conflicts and on_conflict != OnConflict.UPDATE:
            _keep_stored_wording(change, known)
        comparison.changes.append(change)
    problems.refuse_if_any()
    if bundle.is_release:
        drop_own_work(project, comparison.changes, bundle.name)
    _drop_known_answers([change for change in comparison.changes if change.pack], on_conflict)
    return comparison


def _compare_schemes(
    project: Project, bundle: Bundle, on_conflict: OnConflict, comparison: Comparison
) -> None:
    stored = {scheme.key: scheme for scheme in project.schemes.all()}
    for record in bundle.schemes:
        scheme = stored.get(record.id)
        if scheme is None:
            comparison.schemes.append(record)
            continue
        stored_fields = as_record(scheme).model_dump(mode="json")
        fields = complete_record(record.model_dump(mode="json"), record.model_fields_set, stored_fields, {})
        if fields == stored_fields:
            continue
        is_conflict = not (bundle.is_release and _is_untouched(scheme))
        if is_conflict:
            comparison.scheme_conflicts.append(
                f"{bundle.name}: the scheme {record.id!r} differs from the project's"
            )
            comparison.scheme_differences += _find_differences(f"scheme {record.id!r}", stored_fields, fields)
        if not is_conflict or on_conflict == OnConflict.UPDATE:
            check_revision(scheme, record)
            comparison.schemes.append(SchemeRecord.model_validate(fields))


def _is_untouched(scheme: Scheme) -> bool:
    """A preset that the project has neither edited nor asked of anything, so nothing is lost with it."""
    return scheme.version == 1 and as_record(scheme) in PRESETS and not scheme.items.exists()


def known_packs(project: Project, bundle: Bundle) -> QuerySet[Pack]:
    keys = as_json([entry.record.id for entry in bundle.entries])
    return project.packs.filter(key__in=RawSQL("SELECT json_array_elements_text(%s)", [keys]))


def _stored_packs(project: Project, bundle: Bundle) -> dict[tuple[bool, str], Stored]:
    by_id = {pack.pk: Stored(pack) for pack in known_packs(project, bundle)}
    subjects = Subject.objects.filter(pack_id__in=among(by_id))
    for pack_id, kind, key, content, removed in subjects.values_list(
        "pack_id", "kind", "key", "content", "removed"
    ):
        by_id[pack_id].content[Kind(kind), key] = None if removed else content
    if not bundle.is_release:
        for (pack_id, subject_key), members in load_added_members(by_id).items():
            by_id[pack_id].added_members[subject_key] = members
    return {(stored.pack.is_set, stored.pack.key): stored for stored in by_id.values()}


def _compare_entry(entry: Entry, stored: Stored | None, bundle: Bundle, problems: Problems) -> Change:
    change = Change(entry, stored.pack if stored else None)
    held = stored.content if stored else {}
    # A release's labels and gold are about its exact wording, so its records are not completed.
    source = "" if bundle.is_release else bundle.name

    heading = entry.record.model_dump(include=_HEADING)
    if stored is None:
        change.heading = heading
    else:
        if not bundle.is_release:
            heading = complete_record(heading, entry.record.model_fields_set, stored.pack.heading(), {})
        name = f"{stored.pack.noun} {entry.record.id!r}"
        if differences := _find_differences(name, stored.pack.heading(), heading):
            fields = _join_fields(differences)
            change.conflicts.append(f"{entry.place}: {entry.record.id!r} has another {fields} in the project")
            change.differences += differences
            change.heading = heading

    subjects = entry.record.subjects()
    for kind, record in subjects:
        key = kind, record.id
        content = record.content(kind)
        old = held.get(key)
        if stored and old and not bundle.is_release:
            content = complete_record(
                content, record.model_fields_set, old, stored.added_members.get(key, {})
            )
        if content.get("gold_source") == "":
            # The first file to bring a set stays its source, so renaming the file is no conflict.
            content["gold_source"] = (old or {}).get("gold_source", source)
        if old:
            if old == content:
                continue
            name = (
                f"set {record.id!r}"
                if kind == Kind.HYPOTHESIS_SET
                else f"pack {entry.record.id!r}, {kind} {record.id!r}"
            )
            differences = _find_differences(name, old, content)
            if not differences:
                continue
            fields = _join_fields(differences)
            change.conflicts.append(
                f"{entry.place}: {kind} {record.id!r} has another {fields} in the project"
            )
            change.differences += differences
            problems.validate(CONTENT[kind], content, f"{entry.place}, {kind} {record.id!r}")
        elif key in held:
            change.conflicts.append(f"{entry.place}: {kind} {record.id!r} was removed from the project")
        change.subjects[key] = Wording(content, record.origin)

    before = stored.get_current_content() if stored else {}
    after = before | {key: wording.content for key, wording in change.subjects.items()}
    for kind, record in subjects:
        if isinstance(record, Content):
            note_broken_references(problems, f"{entry.place}, {kind} {record.id!r}", record, after)
    if stored and change.conflicts:
        # New subjects count as present, since their labels and gold also depend on what they cite.
        new = {key: after[key] for key in after.keys() - before.keys()}
        change.reopened = reopened_by(
            before | new, after, new_question=heading["question"] != stored.pack.question
        )
    return change


def _keep_stored_wording(change: Change, stored: Stored) -> None:
    """Reduce `change` to its new subjects, and to the answers that were given for the wording that stays."""
    place = change.entry.place
    new = {key: wording for key, wording in change.subjects.items() if key not in stored.content}
    present = stored.get_current_content().keys() | new.keys()
    for kind, key in sorted(new, key=lambda subject_key: _CITATION_ORDER.index(subject_key[0])):
        references = CONTENT[kind].model_validate(new[kind, key].content).references()
        if absent := [named[1:] for named in references if named[1:] not in present]:
            cited_kind, cited_key = absent[0]
            change.skipped.append(
                f"{place}: {kind} {key!r} cites the {cited_kind} {cited_key!r}, which is not in the project"
            )
            present.remove((kind, key))
            del new[kind, key]
    answerable = present - change.reopened
    answered = {question[:2] for question in [*change.gold, *(question for question, _ in change.labels)]}
    change.skipped += [
        f"{place}: the labels and gold of {kind_name} {key!r} are for wording that the project does not have"
        for kind_name, key in sorted(answered - answerable)
    ]
    change.gold = {question: gold for question, gold in change.gold.items() if question[:2] in answerable}
    change.labels = {key: answer for key, answer in change.labels.items() if key[0][:2] in answerable}
    change.heading = None
    change.subjects = new
    change.reopened = set()


def _unordered(content: dict[str, Any]) -> dict[str, Any]:
    """A release puts candidates in an order of its own, which is no change to the set."""
    if "candidates" not in content:
        return content
    return content | {"candidates": sorted(content["candidates"], key=itemgetter("text", "is_gold"))}


def _find_differences(record: str, stored: dict[str, Any], imported: dict[str, Any]) -> list[Difference]:
    unordered = _unordered(stored)
    return [
        Difference(record, name, stored.get(name), imported[name])
        for name, value in _unordered(imported).items()
        if unordered.get(name) != value
    ]


def _join_fields(differences: list[Difference]) -> str:
    return " and ".join(difference.field for difference in differences)


def _drop_known_answers(changes: list[Change], on_conflict: OnConflict) -> None:
    """Leaves each change with only the gold and labels that the project lacks."""
    answering = {
        change.pack.pk: change for change in changes if change.pack and (change.gold or change.labels)
    }
    items = Item.objects.filter(pack_id__in=among(answering), outdated=False)
    names = ("pack_id", "subject__kind", "subject__key", "scheme__key")

    for pack_id, kind, key, scheme, gold_id, value, basis, decider in items.exclude(gold=None).values_list(
        *names, "gold_id", "gold__value", "gold__basis", "gold__decider__kind"
    ):
        change, question = answering[pack_id], Question(kind, key, scheme)
        if question not in change.gold or (kind, key) in change.reopened:
            continue
        # A decision made here outranks whatever a file says.
        from_file = basis == Decision.Basis.IMPORTED or decider == Member.Kind.IMPORTED
        differs = from_file and change.gold[question].label != value
        if differs:
            change.conflicts.append(
                f"{change.entry.place}: {kind} {key!r} has other imported gold for {scheme}"
            )
        if differs and on_conflict == OnConflict.UPDATE:
            change.replaced_gold_ids.append(gold_id)
        else:
            del change.gold[question]

    imported = Label.objects.filter(item__in=items, annotator__kind=Member.Kind.IMPORTED)
    problems = Problems()
    for pack_id, kind, key, scheme, annotator, value in imported.values_list(
        *(f"item__{name}" for name in names), "annotator__name", "value"
    ):
        change = answering[pack_id]
        if (kind, key) in change.reopened:
            continue
        given = change.labels.pop((Question(kind, key, scheme), annotator), None)
        if given and given.label != value:
            fault = f"{annotator!r} has another label on {kind} {key!r} already"
            change.conflicts.append(f"{change.entry.place}: {fault}")
            if on_conflict == OnConflict.UPDATE:
                problems.add(change.entry.place, "labels", f"{fault}, and a label is never replaced")
    problems.refuse_if_any()
