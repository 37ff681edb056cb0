"""Runs the rules on a stored pack, with only the roles that the actor may see."""

from collections import defaultdict

from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from accounts.models import CURATORS, Member, Project
from annotation.blind import visible_items
from annotation.formats.content import Kind
from annotation.formats.presets import ROLE
from annotation.library.links import paper_identity, titled_like
from annotation.library.texts import full_texts
from annotation.models import Item, Label, Pack, Reference, Subject
from annotation.verification.rules import Finding, PaperFacts, check_pack

# A paper that is in more packs than this is compared with the first so many.
MAX_COPIES = 500

PACK_CHECKLIST = {
    "papers": "Each paper belongs in this pack, and its details and PDF are right.",
    "support": "Each conclusion follows from the papers and passages that it cites.",
    "scope": "Scope notes say what was measured, and the gaps are real.",
    "wording": "Nothing is left over from another pack, and I have read whatever a model drafted.",
}
SET_CHECKLIST = {
    "true": "The candidate marked true is the one that the source supports.",
    "false": "No other candidate answers the question as well.",
    "wording": "Neither the background nor the wording gives the answer away.",
}


def checklist(pack: Pack) -> dict[str, str]:
    return SET_CHECKLIST if pack.is_set else PACK_CHECKLIST


def waiting(project: Project) -> QuerySet[Pack]:
    """The packs and sets that cannot be released until someone signs them."""
    return project.packs.filter(built_here=True, signed_by=None, archived=False)


def findings(actor: Member, pack: Pack) -> list[Finding]:
    actor.require(CURATORS)
    subjects = sorted(pack.subjects.filter(removed=False).select_related("reference"), key=Subject.place)
    papers = [subject for subject in subjects if subject.kind == Kind.PAPER]
    facts = paper_facts(actor, pack, papers)
    return check_pack(pack.question, {(Kind(each.kind), each.key): each.content for each in subjects}, facts)


def paper_facts(actor: Member, pack: Pack, papers: list[Subject]) -> dict[str, PaperFacts]:
    texts = full_texts([pack.pk]).get(pack.pk, {})
    copies = copies_of(actor, pack, papers)
    roles = _roles(actor, [*papers, *(copy for found in copies.values() for copy in found)])
    return {
        paper.key: PaperFacts(
            pages=texts.get(paper.key, []),
            why_no_text=_why_no_text(paper.reference),
            role=roles.get(paper.pk, ""),
            roles_elsewhere={copy.pack.key: roles[copy.pk] for copy in copies[paper.pk] if copy.pk in roles},
        )
        for paper in papers
    }


def _why_no_text(reference: Reference | None) -> str:
    if reference and reference.text_state == Reference.Text.UNREAD:
        return "Its PDF has not been read yet."
    return (reference.text_note if reference else "") or PaperFacts.why_no_text


def copies_of(actor: Member, pack: Pack, papers: list[Subject]) -> dict[int, list[Subject]]:
    """The same papers in other packs, by the primary key of the one in this pack."""
    linked = Subject.objects.filter(reference__in=[each.reference_id for each in papers], removed=False)
    alike = titled_like(actor.project_id, [str(paper) for paper in papers])
    ids = [pk for near in (linked, alike) for pk in near.values_list("pk", flat=True)[:MAX_COPIES]]
    others = Subject.objects.filter(pk__in=ids).exclude(pack=pack).select_related("pack").order_by("pk")
    identities = {paper: paper_identity(paper) for paper in papers}
    copies = defaultdict(list)
    for other in others:
        identity = paper_identity(other)
        for paper, known in identities.items():
            if (other.reference_id and other.reference_id == paper.reference_id) or identity.matches(known):
                copies[paper.pk].append(other)
    return copies


def _roles(actor: Member, papers: list[Subject]) -> dict[int, str]:
    """Each paper's gold role or, until it has one, the role that everyone who labelled it gave."""
    label = Label.objects.filter(item=OuterRef("pk"), final=True).values("value")[:1]
    items = visible_items(actor).filter(
        Q(gold__isnull=False) | Q(state__in=[Item.State.AGREED, Item.State.SINGLE]),
        subject__in=papers,
        outdated=False,
        scheme__key=ROLE.id,
    )
    roles = items.values_list("subject_id", Coalesce("gold__value", Subquery(label)))
    return {paper: role for paper, role in roles if role}
