"""Creating and editing packs and their subjects. An edit reopens the items whose wording it changes."""

import itertools
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from accounts.errors import Conflict, Refused, count
from accounts.models import CURATORS, Member
from annotation.actions.labelling import Stale
from annotation.formats.content import CONTENT, Conclusion, Content, Evidence, Heading, HypothesisSet, Kind
from annotation.formats.files import Problems
from annotation.library.links import link_papers
from annotation.models import Edit, Item, Label, Pack, Round, Subject
from annotation.planning import create_items, lock_pack, lock_project, replan
from annotation.rebasing import HEADING_EDITS, get_edits_since, rebase_edit

SubjectKey = tuple[Kind, str]
Contents = Mapping[SubjectKey, dict[str, Any]]


class Reopens(Conflict):
    """The edit would send work back to be labelled again, and the editor has not agreed to that."""

    code = "reopens"


@dataclass(frozen=True)
class Wording:
    """A subject's new content. Without an origin or a library entry, it keeps the one that it has."""

    content: dict[str, Any]
    origin: str = ""
    reference: int | None = None


@transaction.atomic
def create_pack(
    actor: Member, heading: Heading, *, key: str = "", hypotheses: HypothesisSet | None = None
) -> Pack:
    """An empty pack or, with `hypotheses`, a hypothesis set."""
    actor.require(CURATORS)
    lock_project(actor.project)
    is_set = hypotheses is not None
    siblings = actor.project.packs.filter(is_set=is_set)
    if key and siblings.filter(key=key).exists():
        raise Conflict(f"The id {key!r} is taken.")
    key = key or _next_key(siblings, "set-" if is_set else "pack-")
    pack = actor.project.packs.create(is_set=is_set, key=key, built_here=True, **heading.model_dump())
    pack.edits.create(editor=actor, revision=pack.revision, after=pack.heading())
    actor.record("pack.create", key)
    if hypotheses is not None:
        save_subject(actor, pack, Kind.HYPOTHESIS_SET, hypotheses, key=key)
    return pack


def edit_heading(actor: Member, pack: Pack, heading: Heading, *, revision: int | None = None) -> None:
    with editing(actor, pack):
        revise(actor, pack, rebase_edit(pack, revision, HEADING_EDITS, heading), {})


def edit_set(
    actor: Member, pack: Pack, heading: Heading, hypotheses: HypothesisSet, *, revision: int | None = None
) -> None:
    with editing(actor, pack):
        if not pack.is_set:
            raise Refused("This is a pack, not a hypothesis set.")
        merged_heading = rebase_edit(pack, revision, HEADING_EDITS, heading)
        wording = Wording(rebase_edit(pack, revision, Q(subject__isnull=False), hypotheses))
        revise(actor, pack, merged_heading, {(Kind.HYPOTHESIS_SET, pack.key): wording})


def save_subject(
    actor: Member,
    pack: Pack,
    kind: Kind,
    content: Content,
    *,
    key: str = "",
    origin: str = "",
    revision: int | None = None,
) -> Subject:
    """Edits the subject with this key, or adds one. `revision` is the pack's, as the editor last saw it."""
    with editing(actor, pack):
        if pack.is_set != (kind == Kind.HYPOTHESIS_SET):
            raise Refused("A hypothesis set stands alone: it is not part of a pack, and holds nothing else.")
        siblings = pack.subjects.filter(kind=kind)
        key = pack.key if pack.is_set else key or _next_key(siblings, f"{kind}-")
        merged = rebase_edit(pack, revision, Q(subject__kind=kind, subject__key=key), content)
        revise(actor, pack, None, {(kind, key): Wording(merged, origin)})
        if kind == Kind.PAPER:
            link_papers(actor.project, [pack.pk])
        return siblings.get(key=key)


@transaction.atomic
def add_subject(
    actor: Member, pack: Pack, kind: Kind, content: Content, *, key: str = "", origin: str = ""
) -> Subject:
    """Never edits. Idempotent, since a form is sometimes sent twice."""
    actor.require(CURATORS)
    lock_pack(pack.pk)
    siblings = pack.subjects.filter(kind=kind, removed=False)
    namesakes = siblings.filter(key=key) if key else siblings
    if twin := namesakes.filter(content=content.model_dump(mode="json")).first():
        return twin
    if pack.is_set or (key and namesakes.exists()):
        raise Conflict("A hypothesis set holds nothing else." if pack.is_set else f"The id {key!r} is taken.")
    return save_subject(actor, pack, kind, content, key=key, origin=origin)


def add_evidence(actor: Member, pack: Pack, conclusion: Subject, passage: Evidence) -> None:
    """The passage's paper becomes one of the conclusion's supporting papers. Idempotent."""
    with editing(actor, pack):
        conclusion.refresh_from_db()
        if conclusion.removed or conclusion.kind != Kind.CONCLUSION:
            raise Conflict("Evidence goes with a conclusion that is in the pack.")
        content = Conclusion.model_validate(conclusion.content)
        if passage not in content.evidence:
            content.evidence.append(passage)
            content.papers = list(dict.fromkeys([*content.papers, passage.paper]))
            revise(
                actor,
                pack,
                None,
                {(Kind.CONCLUSION, conclusion.key): Wording(content.model_dump(mode="json"))},
            )


def remove_subject(actor: Member, pack: Pack, subject: Subject, *, revision: int | None = None) -> None:
    """Other subjects stop naming it, and passages quoted from a paper go with the paper.

    Raise `Stale` if any subject that the removal changes was edited after `revision`.
    """
    with editing(actor, pack):
        if pack.is_set:
            raise Refused("Archive the hypothesis set instead.")
        changes = removal(contents_of(pack), (Kind(subject.kind), subject.key))
        affected = [each.pk for each in pack.subjects.only("kind", "key") if (each.kind, each.key) in changes]
        if edits := get_edits_since(pack, revision, Q(subject__in=affected)):
            raise Stale(
                f"{edits[-1].editor} changed this {subject.kind}, or a subject that cites it, "
                f"after revision {revision}."
            )
        revise(actor, pack, None, {key: Wording(new) if new else None for key, new in changes.items()})


def contents_of(pack: Pack) -> dict[SubjectKey, dict[str, Any]]:
    return {(Kind(subject.kind), subject.key): subject.content for subject in pack.current_subjects()}


def removal(contents: Contents, gone: SubjectKey) -> dict[SubjectKey, dict[str, Any] | None]:
    """The new content of each subject that a removal changes."""
    changes: dict[SubjectKey, dict[str, Any] | None] = {gone: None}
    for key, content in contents.items():
        naming = {
            named[0] for named in CONTENT[key[0]].model_validate(content).references() if named[1:] == gone
        }
        if naming:
            changes[key] = content | {
                field: [
                    each
                    for each in content[field]
                    if (each["paper"] if field == "evidence" else each) != gone[1]
                ]
                for field in naming
            }
    return changes


@transaction.atomic
def archive_pack(actor: Member, pack: Pack, *, archived: bool) -> None:
    """An archived pack is neither labelled nor released. Restoring it brings its labels back."""
    actor.require(CURATORS)
    lock_pack(pack.pk)
    pack.archived = archived
    pack.save(update_fields=["archived"])
    replan(actor.project, [pack.pk])
    actor.record("pack.archive" if archived else "pack.restore", pack.key)


@contextmanager
def editing(actor: Member, pack: Pack) -> Iterator[None]:
    """Surrounds calls to `revise`."""
    actor.require(CURATORS)
    with transaction.atomic():
        lock_pack(pack.pk)
        pack.refresh_from_db()
        if pack.archived:
            raise Conflict("This pack is archived. Restore it to edit it.")
        before = pack.revision
        yield
        if pack.revision != before:
            create_items(actor.project, [pack.pk])
            replan(actor.project, [pack.pk])
            actor.record("pack.edit", pack.key, revision=pack.revision)


@contextmanager
def guarding_labels(pack: Pack, *, reopen: bool) -> Iterator[None]:
    """Undoes the edit made inside if it reopens any label or gold, unless `reopen` agrees to that."""
    with transaction.atomic():
        current = list(pack.items.filter(outdated=False).values_list("pk", flat=True))
        yield
        lost = pack.items.filter(pk__in=current, outdated=True)
        labels, gold = Label.objects.filter(item__in=lost).count(), lost.exclude(gold=None).count()
        if (labels or gold) and not reopen:
            counts = [
                count(number, noun) for number, noun in ((labels, "label"), (gold, "gold decision")) if number
            ]
            raise Reopens(
                f"This edit reopens {' and '.join(counts)}. They stay on record, but what you changed is "
                "labelled again."
            )


def revise(
    actor: Member,
    pack: Pack,
    heading: dict[str, Any] | None,
    changes: Mapping[SubjectKey, Wording | None],
    *,
    is_import: bool = False,
) -> None:
    """Writes one revision, in which None removes a subject. The caller holds the pack's lock and replans."""
    subjects = {(Kind(subject.kind), subject.key): subject for subject in pack.subjects.all()}
    before = {key: subject.content for key, subject in subjects.items() if not subject.removed}
    edits = []
    for (kind, key), wording in changes.items():
        if (kind, key) not in subjects:
            subjects[kind, key] = Subject(pack=pack, kind=kind, key=key, position=len(subjects), removed=True)
        if edit := _write_subject(subjects[kind, key], wording):
            edits.append(edit)
    after = {key: subject.content for key, subject in subjects.items() if not subject.removed}
    problems = Problems()
    for (kind, key), content in after.items():
        note_broken_references(problems, f"{kind} {key!r}", CONTENT[kind].model_validate(content), after)
    problems.refuse_if_any()

    reopened = reopened_by(before, after, new_question=bool(heading and heading["question"] != pack.question))
    if heading and heading != pack.heading():
        edits.append(Edit(before=pack.heading(), after=heading))
        for field, value in heading.items():
            setattr(pack, field, value)
    for edit in edits:
        edit.is_import = is_import
    if edits:
        write_revision(actor, pack, edits)
        _reopen(pack, [subjects[key] for key in reopened])


def write_revision(actor: Member, pack: Pack, edits: list[Edit]) -> None:
    """Every revision voids the signature. The caller holds the pack's lock."""
    pack.revision += 1
    pack.signed_by, pack.signed_at = None, None
    pack.save()
    for edit in edits:
        edit.pack, edit.editor, edit.revision = pack, actor, pack.revision
    Edit.objects.bulk_create(edits)


def reopened_by(before: Contents, after: Contents, *, new_question: bool) -> set[SubjectKey]:
    """The subjects that changed, and those that rest on a paper or claim whose text changed."""
    if new_question:
        return set(before)
    edited = {key for key, content in before.items() if after.get(key) != content}
    grounds = {
        key
        for key in edited & after.keys()
        if key[0] in (Kind.PAPER, Kind.CLAIM)
        and any(before[key].get(field) != after[key].get(field) for field in ("title", "abstract", "text"))
    }
    return edited | {
        key
        for key, content in before.items()
        if grounds
        and any(named[1:] in grounds for named in CONTENT[key[0]].model_validate(content).references())
    }


def note_broken_references(
    problems: Problems, place: str, content: Content, present: Mapping[SubjectKey, object]
) -> None:
    for field, kind, key in content.references():
        if (kind, key) not in present:
            problems.add(place, field, f"names the {kind} {key!r}, which would not be in the pack")


def _write_subject(subject: Subject, wording: Wording | None) -> Edit | None:
    before = None if subject.removed else subject.content
    after = wording.content if wording else None
    if before == after:
        return None
    subject.removed = wording is None
    if wording:
        subject.content, subject.origin = wording.content, wording.origin or subject.origin
        subject.reference_id = wording.reference or subject.reference_id
    subject.save()
    return Edit(subject=subject, before=before, after=after)


def _reopen(pack: Pack, subjects: list[Subject]) -> None:
    """Each item's successor takes its place in sampled rounds. The old one keeps its labels and gold."""
    old = list(pack.items.filter(subject__in=subjects, outdated=False).order_by("subject_id", "scheme_id"))
    pack.items.filter(pk__in=[item.pk for item in old]).update(outdated=True, retired=True)
    # Made here, since `create_items` passes over a scheme that is switched off for now.
    kept = {subject.pk for subject in subjects if not subject.removed}
    place = {"project_id": pack.project_id, "pack": pack, "revision": pack.revision}
    successors = {
        item.pk: Item(subject_id=item.subject_id, scheme_id=item.scheme_id, **place)
        for item in old
        if item.subject_id in kept
    }
    Item.objects.bulk_create(successors.values())
    for link in Round.sample.through.objects.filter(item__in=list(successors)):
        successors[link.item_id].rounds.add(link.round_id)


def _next_key(siblings: QuerySet[Pack] | QuerySet[Subject], prefix: str) -> str:
    return free_key(set(siblings.filter(key__startswith=prefix).values_list("key", flat=True)), prefix)


def free_key(taken: Container[str], prefix: str) -> str:
    return next(key for number in itertools.count(1) if (key := f"{prefix}{number}") not in taken)
