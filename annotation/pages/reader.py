"""A paper's text and its PDF, for curators and for whoever labels its pack."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.models import PEOPLE, Member
from accounts.web import page, whole_number
from annotation.formats.content import Kind
from annotation.library.serving import find_paper, send_pdf
from annotation.library.texts import paper_text, sections
from annotation.models import Reference, Subject


def reading(request: HttpRequest, paper: Subject | Reference) -> dict[str, Any]:
    """The context of annotation/library/text.html."""
    quote, number = request.GET.get("quote", ""), whole_number(request.GET, "page")
    reference: Reference | None
    if isinstance(paper, Reference):
        abstract, reference = paper.abstract, paper
    else:
        abstract, reference = paper.content["abstract"], paper.reference
        if passage := _passage(request, paper):
            quote, number = passage["quote"], passage["page"] or 0
    parts = sections(paper_text(abstract, reference), quote, number)
    found = any(quoted for part in parts for _, quoted in part.runs)
    return {"sections": parts, "lost_quote": "" if found else quote, "reference": reference}


def _passage(request: HttpRequest, paper: Subject) -> dict[str, Any] | None:
    """A long quotation does not fit in an address, so its conclusion and place can name it."""
    if "conclusion" not in request.GET:
        return None
    conclusions = Subject.objects.filter(pack=paper.pack_id, kind=Kind.CONCLUSION)
    evidence = get_object_or_404(conclusions, pk=whole_number(request.GET, "conclusion")).content["evidence"]
    return next(iter(evidence[whole_number(request.GET, "passage") :]), None)


@page(PEOPLE)
def text(request: HttpRequest, actor: Member, pack: int, pk: int) -> HttpResponse:
    return render(request, "annotation/library/text.html", reading(request, find_paper(actor, pack, pk)))


@page(PEOPLE)
def pdf(request: HttpRequest, actor: Member, pack: int, pk: int) -> HttpResponse:
    return send_pdf(find_paper(actor, pack, pk).reference_id)


urlpatterns = [
    path("packs/<int:pack>/papers/<int:pk>/text/", text, name="paper-text"),
    path("packs/<int:pack>/papers/<int:pk>/pdf/", pdf, name="paper-pdf"),
]
