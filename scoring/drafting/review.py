"""Drafts as a curator may see them. Pages and the API show nothing of a draft but this."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django.db.models import Count, Max, Q, QuerySet
from pydantic import BaseModel, Field

from accounts.models import CURATORS, Member
from annotation.blind import Blinded, visible_items
from annotation.formats.content import Kind
from annotation.formats.presets import ROLE
from annotation.models import Pack, Subject
from annotation.verification.checks import copies_of, paper_facts
from annotation.verification.rules import Finding
from scoring.drafting.cleanup import content_flags, length_ratio, role_flags
from scoring.drafting.planning import Material, Part, materials
from scoring.models import Draft

OPEN = Draft.State.OPEN


class SuggestedLabel(BaseModel):
    value: str
    name: str
    item: int | None = Field(description="The item that it stands beside, once accepted.")


class ShownDraft(BaseModel):
    id: int
    run: int
    part: Part
    paper: str | None = Field(description="The id of the paper whose details or role it drafts.")
    content: dict[str, Any] = Field(description="As the model wrote it.")
    source: str
    state: Draft.State
    edited: bool
    decider: str | None
    stale: bool = Field(description="Whether it is open, and was made for wording that has since changed.")
    replaces: dict[str, Any] = Field(description="The stored values that accepting it would overwrite.")
    shortened: dict[str, float] = Field(
        description="By paper id, the share that the model read, where not all."
    )
    length: float | None = Field(description="A candidate's length over the true one's, in characters.")
    suggestion: SuggestedLabel | None
    hidden: bool = Field(description="Whether it suggests a label that you may not see.")
    flags: list[Finding]


class DraftReview(BaseModel):
    missing_pdfs: list[Finding]
    drafts: list[ShownDraft]


def drafts_of(actor: Member) -> QuerySet[Draft]:
    actor.require(CURATORS)
    return Draft.objects.filter(pack__project=actor.project_id)


def drafted_packs(actor: Member) -> QuerySet[Pack]:
    """With `waiting` and `made`, which count their drafts. The latest come first."""
    actor.require(CURATORS)
    packs = actor.project.packs.filter(archived=False, drafts__isnull=False)
    counts = {"waiting": Count("drafts", filter=Q(drafts__state=OPEN)), "made": Count("drafts")}
    return packs.annotate(**counts, latest=Max("drafts")).order_by("-latest")


def sighted(actor: Member, drafts: QuerySet[Draft]) -> QuerySet[Draft]:
    """Those whose suggestion the actor may see. Until it has an item, nobody can have labelled it."""
    if not actor.labels:
        return drafts
    seen = visible_items(actor)
    labelled = seen.filter(scheme__key=ROLE.id).values("subject")
    return drafts.filter(
        Q(pack__in=actor.exposures.values("pack"))
        | Q(suggestion__item__in=seen)
        | Q(part=Part.ROLE, paper__in=labelled)
    )


def require_sight(actor: Member, draft: Draft) -> None:
    """For editing or deciding a draft. A role is nothing but its suggestion."""
    if draft.part == Part.ROLE and not sighted(actor, drafts_of(actor).filter(pk=draft.pk)).exists():
        raise Blinded(1)


def review(actor: Member, pack: Pack) -> DraftReview:
    rows = drafts_of(actor).filter(pack=pack)
    drafts = sorted(rows.select_related("paper", "decider", "suggestion__scheme"), key=Draft.place)
    seen = set(sighted(actor, rows).values_list("pk", flat=True))
    [material] = materials([pack])
    papers = list(pack.subjects.filter(kind=Kind.PAPER, removed=False).select_related("reference"))
    facts, elsewhere = paper_facts(actor, pack, papers), _suggested_elsewhere(actor, pack, papers)
    waiting = [draft for draft in drafts if draft.state == OPEN]
    missing_pdfs, flags = content_flags(material, waiting, facts)
    for draft in waiting:
        paper = draft.paper
        if draft.pk in seen and draft.suggestion and paper and not paper.removed:
            flags[draft.pk] += role_flags(
                paper, draft.suggestion.value, facts[paper.key], elsewhere[paper.pk]
            )
    shown = [_shown(material, draft, draft.pk in seen, flags.get(draft.pk, [])) for draft in drafts]
    return DraftReview(missing_pdfs=missing_pdfs, drafts=shown)


def _shown(material: Material, draft: Draft, seen: bool, flags: Iterable[Finding]) -> ShownDraft:
    standing = draft.suggestion and (draft.state == OPEN or draft.suggestion.item_id)
    label = draft.suggestion if standing and seen else None
    return ShownDraft(
        **{
            name: getattr(draft, name)
            for name in ("part", "content", "source", "state", "edited", "shortened")
        },
        id=draft.pk,
        run=draft.run_id,
        paper=draft.paper.key if draft.paper else None,
        decider=str(draft.decider) if draft.decider else None,
        stale=draft.state == OPEN and material.basis(draft.part, draft.paper_id) != draft.basis,
        replaces=_get_replaced_values(material, draft),
        length=length_ratio(material, draft.content["text"]) if draft.part == Part.CANDIDATE else None,
        suggestion=SuggestedLabel(value=label.value, name=label.name, item=label.item_id) if label else None,
        hidden=bool(standing) and not seen,
        flags=list(flags),
    )


def _get_replaced_values(material: Material, draft: Draft) -> dict[str, Any]:
    if draft.state != OPEN or draft.part not in (Part.HEADING, Part.DETAILS):
        return {}
    stored = draft.paper.content if draft.paper else material.pack.heading()
    return {
        name: stored[name] for name, value in draft.content.items() if stored[name] and stored[name] != value
    }


def _suggested_elsewhere(actor: Member, pack: Pack, papers: list[Subject]) -> dict[int, dict[str, str]]:
    """By paper and then by pack, the roles suggested for the same paper in other packs."""
    originals = {copy.pk: pk for pk, copies in copies_of(actor, pack, papers).items() for copy in copies}
    drafts = Draft.objects.filter(part=Part.ROLE, paper__in=originals).exclude(state=Draft.State.REJECTED)
    roles: dict[int, dict[str, str]] = defaultdict(dict)
    for copy, key, role in (
        sighted(actor, drafts).order_by("pk").values_list("paper", "pack__key", "suggestion__value")
    ):
        roles[originals[copy]][key] = role
    return roles
