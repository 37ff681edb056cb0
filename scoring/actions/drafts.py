"""Accepting and rejecting drafts. Each is decided once, under its pack's lock."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction

from accounts.errors import Conflict, Refused
from accounts.models import CURATORS, Member
from annotation.actions import editing
from annotation.formats.content import CONTENT, Candidate, Heading, HypothesisSet, Kind, Paper
from annotation.formats.files import validated
from annotation.models import Pack, Subject
from annotation.planning import lock_pack
from scoring.drafting.cleanup import is_candidate
from scoring.drafting.planning import Material, Part, materials
from scoring.drafting.review import require_sight
from scoring.models import Draft


class Decided(Conflict):
    code = "decided"


class Outdated(Conflict):
    code = "outdated"


@transaction.atomic
def accept_draft(
    actor: Member,
    draft: Draft,
    edits: Mapping[str, Any] | None = None,
    *,
    despite_changes: bool = False,
    reopen: bool = False,
    revision: int | None = None,
) -> None:
    """`edits` replaces fields of the content or, for a role, gives another `label`.

    `revision` is the pack's, as the actor saw it. A field that was edited since then is not overwritten.
    """
    pack, edits = _take(actor, draft), edits or {}
    if pack.archived:
        raise Conflict("This pack is archived. Restore it to edit it.")
    if draft.paper and draft.paper.removed:
        raise Outdated("Its paper is no longer in the pack. Reject this draft.")
    if unknown := sorted(set(edits) - ({"label"} if draft.part == Part.ROLE else set(draft.content))):
        raise Refused(f"This draft has no field {unknown[0]!r}.")
    [material] = materials([pack])
    stale = material.basis(draft.part, draft.paper_id) != draft.basis
    if stale and (draft.part == Part.ROLE or not despite_changes):
        advice = (
            "Reject it, and draft again" if draft.part == Part.ROLE else "Read it again, and accept it anyway"
        )
        raise Outdated(f"This draft was made for wording that has since changed. {advice}.")
    if draft.part == Part.ROLE:
        _accept_role(draft, edits)
    else:
        content = draft.content | dict(edits)
        draft.edited = content != draft.content
        with editing.guarding_labels(pack, reopen=reopen):
            subject = _write(actor, material, draft, content, revision)
        # The label was suggested for the model's own wording, and holds for no other.
        if subject and not (draft.edited or stale):
            _attach(draft, subject)
        pack.built_here = True
        pack.save(update_fields=["built_here", "origin"])
    _close(actor, draft, Draft.State.ACCEPTED, "draft.accept")


@transaction.atomic
def reject_draft(actor: Member, draft: Draft) -> None:
    _take(actor, draft)
    _close(actor, draft, Draft.State.REJECTED, "draft.reject")


def _take(actor: Member, draft: Draft) -> Pack:
    actor.require(CURATORS)
    pack = lock_pack(draft.pack_id)
    draft.refresh_from_db()
    if draft.state != Draft.State.OPEN:
        raise Decided(f"{draft.decider} has already {draft.state} this draft.")
    require_sight(actor, draft)
    return pack


def _close(actor: Member, draft: Draft, state: Draft.State, event: str) -> None:
    draft.state, draft.decider = state, actor
    draft.save(update_fields=["state", "decider", "edited"])
    actor.record(event, draft.pack.key, draft=draft.pk, part=draft.part)


def _accept_role(draft: Draft, edits: Mapping[str, Any]) -> None:
    suggestion = draft.suggestion
    assert suggestion and draft.paper
    label = edits.get("label", suggestion.value)
    if label not in list(suggestion.scheme.names):
        raise Refused(f"Choose one of these roles: {', '.join(suggestion.scheme.names)}.")
    if label != suggestion.value:
        draft.edited, suggestion.value = True, label
        suggestion.source += ", changed by a curator"
    _attach(draft, draft.paper)


def _attach(draft: Draft, subject: Subject) -> None:
    if suggestion := draft.suggestion:
        suggestion.item = subject.items.filter(scheme=suggestion.scheme_id, outdated=False).first()
        suggestion.save()


def _write(
    actor: Member, material: Material, draft: Draft, content: dict[str, Any], revision: int | None
) -> Subject | None:
    """Returns the subject that it adds, if it adds one. A release takes a set's origin from its pack."""
    pack = material.pack
    how = "edited before acceptance" if draft.edited else "accepted as drafted"
    origin = f"model-drafted ({draft.source}), {how}"
    fields = ", ".join(sorted(content))
    if draft.part == Part.HEADING:
        editing.edit_heading(actor, pack, validated(Heading, pack.heading() | content), revision=revision)
        pack.origin = _joined(pack.origin, f"{fields} {origin}")
    elif draft.part == Part.CANDIDATE:
        candidate = validated(Candidate, content)
        if is_candidate(material, candidate.text):
            raise Conflict("The set has this candidate already. Edit the draft, or reject it.")
        held = material.subjects[0].content
        hypotheses = validated(HypothesisSet, held | {"candidates": [*held["candidates"], candidate]})
        editing.save_subject(actor, pack, Kind.HYPOTHESIS_SET, hypotheses)
        # Naming or counting the candidates would tell which are false.
        pack.origin = _joined(pack.origin, f"some candidates {origin}")
    elif paper := draft.paper:
        origin = _joined(paper.origin, f"{fields} {origin}")
        details = validated(Paper, paper.content | content)
        editing.save_subject(
            actor, pack, Kind.PAPER, details, key=paper.key, origin=origin, revision=revision
        )
    else:
        kind = Kind(draft.part)
        return editing.add_subject(actor, pack, kind, validated(CONTENT[kind], content), origin=origin)
    return None


def _joined(origin: str, more: str) -> str:
    return origin if more in origin else "; ".join(filter(None, [origin, more]))
