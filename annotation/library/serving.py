"""Hands a pack's paper, and a PDF, to pages and the API."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header

from accounts.models import Member
from annotation.formats.content import Kind
from annotation.library.texts import require_reader
from annotation.models import Pdf, Subject


def find_paper(actor: Member, pack: int, pk: int) -> Subject:
    papers = Subject.objects.filter(pack__project=actor.project_id, kind=Kind.PAPER)
    paper = get_object_or_404(papers.select_related("reference"), pack=pack, pk=pk)
    require_reader(actor, pack)
    return paper


def send_pdf(reference_id: int | None) -> HttpResponse:
    pdf = get_object_or_404(Pdf.objects.only("name", "data"), reference=reference_id or 0)
    headers = {
        "Content-Disposition": content_disposition_header(as_attachment=False, filename=pdf.name),
        # The usual policy forbids objects, and a browser's PDF viewer is one.
        "Content-Security-Policy": "script-src 'none'; frame-ancestors 'none'",
    }
    return HttpResponse(pdf.data, content_type="application/pdf", headers=headers)
