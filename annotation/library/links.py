"""Joins packs' papers to the library, where their PDFs are."""

from collections.abc import Iterable

from django.db.models import QuerySet, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Left, Lower

from accounts.database import execute, id_array
from accounts.models import Project
from annotation.formats.content import Kind, Paper
from annotation.library.identity import Catalogue, Identity
from annotation.models import Reference, Subject
from annotation.models.packs import TITLE_CHARACTERS, TITLE_START


def citation_identity(reference: Reference) -> Identity:
    return Identity(reference.citation())


def paper_identity(paper: Subject) -> Identity:
    return Identity(Paper.model_construct(**paper.content))


def titled_like(project_id: int, titles: Iterable[str]) -> QuerySet[Subject]:
    """The papers in the project's packs whose titles begin like one of these."""
    starts = [Lower(Left(Value(title), TITLE_CHARACTERS)) for title in titles]
    papers = Subject.objects.filter(kind=Kind.PAPER, removed=False, pack__project=project_id)
    return papers.alias(start=TITLE_START).filter(start__in=starts)


def lookalikes(project: Project, identities: Iterable[Identity]) -> list[Reference]:
    """The library's papers that share a key with any of these."""
    keys = {key for identity in identities for key in identity.keys}
    # A join takes time in proportion to its two sides, where `&&` would take their product.
    sharing = RawSQL(
        "SELECT id FROM annotation_reference, unnest(keys) AS key"
        " WHERE project_id = %s AND key IN (SELECT unnest(%s::text[]))",
        [project.pk, "{" + ",".join(keys) + "}"],
    )
    return list(Reference.objects.filter(pk__in=sharing).order_by("pk"))


def find_reference(
    project: Project, identity: Identity, besides: Reference | None = None
) -> Reference | None:
    near = lookalikes(project, [identity])
    return next(
        (each for each in near if each != besides and identity.matches(citation_identity(each))), None
    )


def link_papers(project: Project, pack_ids: Iterable[int]) -> None:
    """After an edit: joins these packs' papers to their entries in the library, which become shortlisted."""
    if not project.references.exists():
        return
    unlinked = Subject.objects.filter(pack__in=pack_ids, kind=Kind.PAPER, reference=None, removed=False)
    papers = {paper: paper_identity(paper) for paper in unlinked.filter(pack__signed_by=None).only("content")}
    references = lookalikes(project, papers.values()) if papers else []
    catalogue = Catalogue(reference.citation() for reference in references)
    links = {
        paper.pk: references[number].pk
        for paper, identity in papers.items()
        if (number := catalogue.find(identity)) is not None
    }
    if links:
        # FOR KEY SHARE waits for a concurrent deletion, and then omits the deleted reference.
        execute(
            "UPDATE annotation_subject SET reference_id = link.reference"
            " FROM unnest(%(papers)s::bigint[], %(references)s::bigint[]) AS link (paper, reference)"
            " WHERE id = link.paper AND link.reference IN ("
            "  SELECT id FROM annotation_reference WHERE id = ANY(%(references)s::bigint[]) FOR KEY SHARE)",
            {"papers": id_array(links), "references": id_array(links.values())},
        )
        Reference.objects.filter(pk__in=set(links.values()), shortlisted=False).update(shortlisted=True)
