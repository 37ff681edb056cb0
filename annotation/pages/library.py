"""The library: finding, shortlisting and editing candidate papers, and their PDFs."""

from typing import Any

from django.contrib import messages
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path

from accounts.errors import Refused, count
from accounts.models import CURATORS, Member
from accounts.queues import DEFAULT, is_served
from accounts.web import bound, go, page, paginate, refusals_on, whole_number
from annotation.actions import library, pdfs
from annotation.actions.labelling import Stale
from annotation.building.forms import ReferenceForm
from annotation.building.lists import LibraryFilterSerializer, excerpt, filters, find_references
from annotation.formats.files import InputFile
from annotation.library.extraction import MAX_PAGES, MAX_PDF_BYTES
from annotation.library.serving import send_pdf
from annotation.models import Pack, Pdf, Reference
from annotation.pages.reader import reading

RECENT_PACKS = 100
PACKS_SHOWN = 50


def _find(actor: Member, pk: int) -> Reference:
    return get_object_or_404(actor.project.references, pk=pk)


def _open_pack(actor: Member, pk: int) -> Pack:
    return get_object_or_404(actor.project.packs, pk=pk, is_set=False)


def _recent_packs(actor: Member) -> list[Pack]:
    return list(actor.project.packs.filter(is_set=False, archived=False).order_by("-pk")[:RECENT_PACKS])


def sent_pdf(request: HttpRequest) -> InputFile:
    sent = request.FILES.get("pdf")
    if sent is None:
        raise Refused("Choose a PDF to attach.")
    return InputFile.read(str(sent.name), sent)


def pdf_context(reference: Reference | None) -> dict[str, Any]:
    """The context of annotation/library/pdf.html."""
    waiting = bool(reference and reference.shortlisted and reference.text_state == Reference.Text.UNREAD)
    pdf = Pdf.objects.filter(reference=reference).only("name", "sha256").first() if reference else None
    return {
        "pdf_name": pdf.name if pdf else "",
        "pdf_sha256": pdf.sha256 if pdf else "",
        "waiting": waiting,
        "no_worker": waiting and not is_served(DEFAULT),
        "pdf_limits": f"Up to {MAX_PDF_BYTES // 2**20} MB and {MAX_PAGES:,} pages.",
    }


@page(CURATORS, "GET POST")
def listing(request: HttpRequest, actor: Member) -> HttpResponse:
    wanted = filters(LibraryFilterSerializer, request.GET)
    references = find_references(actor, wanted)
    if request.method == "POST":
        if "all" not in request.POST:
            ticked = [whole_number({"paper": pk}, "paper") for pk in request.POST.getlist("paper")]
            references = actor.project.references.filter(pk__in=ticked)
        return _act(request, actor, references.order_by("pk"))
    found = paginate(request, references.order_by("-pk"), 50)
    used = Reference.objects.filter(pk__in=[each.pk for each in found.rows], uses__removed=False)
    uses = dict(used.values_list("pk").annotate(Count("uses")))
    target = whole_number(request.GET, "pack")
    totals = references.aggregate(
        papers=Count("pk"),
        listed=Count("pk", filter=Q(shortlisted=True)),
        waiting=Count("pk", filter=Q(shortlisted=True, text_state=Reference.Text.UNREAD)),
    )
    context = {
        "page": found,
        "rows": [(each, uses.get(each.pk), excerpt([each.abstract], wanted["q"])) for each in found.rows],
        "totals": totals,
        "no_worker": totals["waiting"] and not is_served(DEFAULT),
        "wanted": wanted,
        "filtered": any(wanted.values()),
        "target": _open_pack(actor, target) if target else None,
        "packs": [] if target else _recent_packs(actor),
    }
    return render(request, "annotation/library/list.html", context)


def _act(request: HttpRequest, actor: Member, chosen: QuerySet[Reference]) -> HttpResponse:
    """Does what the pressed button says to the chosen papers."""
    action = request.POST.get("action")
    try:
        if not chosen.exists():
            raise Refused("Tick some papers first.")
        if action == "add":
            pack = _open_pack(actor, whole_number(request.POST, "pack"))
            added = library.add_to_pack(actor, pack, chosen[: library.MAX_ADDED + 1])
            messages.success(
                request, f"{count(len(added), 'paper')} added." if added else "The pack has that already."
            )
            return go(actor, "pack", pack.pk)
        changed = library.shortlist(actor, chosen, listed=action != "unlist")
        messages.success(
            request,
            f"{count(changed, 'paper')} {'taken off' if action == 'unlist' else 'put on'} the shortlist.",
        )
    except Refused as refusal:
        messages.error(request, str(refusal))
    return redirect(request.get_full_path())


@page(CURATORS, "GET POST")
def one(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    reference = _find(actor, pk)
    if request.method == "POST":
        return _act(request, actor, actor.project.references.filter(pk=pk))
    context = {
        "uses": reference.uses.filter(removed=False).select_related("pack").order_by("pk")[:PACKS_SHOWN],
        "packs": _recent_packs(actor),
    }
    context |= reading(request, reference) | pdf_context(reference)
    return render(request, "annotation/library/paper.html", context)


@page(CURATORS, "GET POST")
def edit(request: HttpRequest, actor: Member, pk: int | None = None) -> HttpResponse:
    reference = _find(actor, pk) if pk is not None else None
    stored = reference.citation().model_dump() if reference else {}
    form = ReferenceForm(stored, reference.revision if reference else None, **bound(request))
    if form.is_valid():
        with refusals_on(form):
            saved = library.save_reference(
                actor, form.citation(), reference, revision=form.initial["revision"]
            )
            return go(actor, "reference", saved.pk)
    return render(request, "annotation/library/form.html", {"form": form, "reference": reference})


@page(CURATORS, "POST")
def remove(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    revision = whole_number(request.POST, "revision") or None
    try:
        library.remove_reference(
            actor, _find(actor, pk), revision=revision, pdf_sha256=request.POST.get("pdf_sha256")
        )
    except Stale as refusal:
        messages.error(request, str(refusal))
        return go(actor, "reference", pk)
    messages.success(request, "The paper is removed from the library.")
    return go(actor, "library")


@page(CURATORS, "GET POST")
def pdf(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    reference = _find(actor, pk)
    if request.method == "GET":
        return send_pdf(reference.pk)
    pdf_sha256 = request.POST.get("pdf_sha256")
    try:
        if "remove" in request.POST:
            pdfs.remove_pdf(actor, reference, pdf_sha256=pdf_sha256)
        else:
            pdfs.attach_pdf(actor, reference, sent_pdf(request), pdf_sha256=pdf_sha256)
    except Stale as refusal:
        messages.error(request, str(refusal))
    return go(actor, "reference", pk)


@page(CURATORS)
def progress(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    """Polled while a PDF is being read."""
    shown = pdf_context(_find(actor, pk))
    return JsonResponse({"waiting": shown["waiting"], "no_worker": shown["no_worker"]})


urlpatterns = [
    path("library/", listing, name="library"),
    path("library/new/", edit, name="reference-new"),
    path("library/<int:pk>/", one, name="reference"),
    path("library/<int:pk>/edit/", edit, name="reference-edit"),
    path("library/<int:pk>/remove/", remove, name="reference-remove"),
    path("library/<int:pk>/pdf/", pdf, name="reference-pdf"),
    path("library/<int:pk>/progress/", progress, name="reference-progress"),
]
