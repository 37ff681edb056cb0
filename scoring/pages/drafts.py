"""The packs that have drafts, a pack's drafts, and editing one."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.errors import Refused
from accounts.models import CURATORS, Member
from accounts.web import bound, go, page, paginate, refusals_on, whole_number
from annotation.actions.editing import Reopens
from annotation.building.lists import find_pack
from annotation.formats.content import Kind
from scoring.actions.drafts import accept_draft, reject_draft
from scoring.drafting.forms import draft_form, typed_edits
from scoring.drafting.review import OPEN, drafted_packs, drafts_of, require_sight, review
from scoring.models import Draft


@page(CURATORS)
def packs(request: HttpRequest, actor: Member) -> HttpResponse:
    return render(request, "scoring/drafts/list.html", {"page": paginate(request, drafted_packs(actor))})


@page(CURATORS)
def of_pack(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    pack = find_pack(actor, pk)
    found, subjects = review(actor, pack), pack.current_subjects()
    context = {
        "pack": pack,
        "missing_pdfs": found.missing_pdfs,
        "waiting": [draft for draft in found.drafts if draft.state == OPEN],
        "decided": [draft for draft in found.drafts if draft.state != OPEN],
        "withheld": sum(draft.hidden for draft in found.drafts),
        "papers": {subject.key: subject for subject in subjects if subject.kind == Kind.PAPER},
        "candidates": subjects[0].content["candidates"] if pack.is_set else [],
    }
    return render(request, "scoring/drafts/pack.html", context)


@page(CURATORS, "POST")
def decide(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    draft = get_object_or_404(drafts_of(actor), pk=pk)
    try:
        if "reject" in request.POST:
            reject_draft(actor, draft)
        else:
            revision = whole_number(request.POST, "revision") or None
            accept_draft(actor, draft, despite_changes="despite_changes" in request.POST, revision=revision)
    except Reopens as warning:
        return _form_page(request, actor, draft, {"form": draft_form(draft), "reopens": warning})
    except Refused as refusal:
        messages.error(request, " ".join([str(refusal), *refusal.details]))
        return go(actor, "pack-drafts", draft.pack_id)
    return _onward(actor, draft)


@page(CURATORS, "GET POST")
def edit(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    draft = get_object_or_404(drafts_of(actor), pk=pk)
    require_sight(actor, draft)
    form = draft_form(draft, **bound(request))
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        agreed = {name: name in request.POST for name in ("despite_changes", "reopen")}
        with refusals_on(form):
            try:
                revision = form.cleaned_data["revision"]
                accept_draft(actor, draft, typed_edits(draft, form), revision=revision, **agreed)
            except Reopens as warning:
                context["reopens"] = warning
            else:
                return _onward(actor, draft)
    return _form_page(request, actor, draft, context)


def _form_page(request: HttpRequest, actor: Member, draft: Draft, context: dict[str, Any]) -> HttpResponse:
    pack = find_pack(actor, draft.pack_id)
    shown = next(each for each in review(actor, pack).drafts if each.id == draft.pk)
    return render(request, "scoring/drafts/edit.html", context | {"pack": pack, "draft": shown})


def _onward(actor: Member, draft: Draft) -> HttpResponse:
    """Back to the list, at the next draft that waits."""
    waiting = drafts_of(actor).filter(pack=draft.pack_id, state=OPEN)
    later = [each for each in waiting if each.place() > draft.place()]
    response = go(actor, "pack-drafts", draft.pack_id)
    if later:
        response["Location"] += f"#draft-{min(later, key=Draft.place).pk}"
    return response


urlpatterns = [
    path("drafts/", packs, name="drafts"),
    path("drafts/packs/<int:pk>/", of_pack, name="pack-drafts"),
    path("drafts/<int:pk>/", edit, name="draft"),
    path("drafts/<int:pk>/decide/", decide, name="draft-decide"),
]
