"""A pack's paper: reading it, attaching its PDF, and taking evidence from it."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.forms import prose
from accounts.models import CURATORS, Member
from accounts.web import bound, go, page
from annotation.actions import editing
from annotation.actions.labelling import Stale
from annotation.actions.pdfs import attach_paper_pdf
from annotation.building.forms import EditForm
from annotation.building.lists import find_pack
from annotation.formats.content import Conclusion, Evidence, Kind
from annotation.formats.files import validated
from annotation.library.serving import find_paper
from annotation.models import Pack, Subject
from annotation.pages.library import pdf_context, sent_pdf
from annotation.pages.pack_editing import saving
from annotation.pages.reader import reading


class EvidenceForm(EditForm):
    quote = prose(4, label="Passage", help_text="Select it in the paper, or paste it here.")
    page = forms.IntegerField(required=False, min_value=1, widget=forms.HiddenInput)
    conclusion = forms.ChoiceField(
        label="It supports", required=False, widget=forms.RadioSelect({"class": "picker"})
    )
    text = prose(2, label="The new conclusion", required=False)

    def offer(self, conclusions: list[Subject], chosen: str) -> None:
        field = self.fields["conclusion"]
        assert isinstance(field, forms.ChoiceField)
        choices = {str(each.pk): str(each) for each in conclusions} | {"new": "A new conclusion"}
        field.choices = list(choices.items())
        self.initial["conclusion"] = chosen if chosen in choices else next(iter(choices))


@transaction.atomic
def _attach(actor: Member, pack: Pack, paper: Subject, form: EvidenceForm) -> tuple[Subject, int]:
    """The conclusion, and the passage's place among its evidence."""
    passage = validated(Evidence, {"paper": paper.key, **form.typed("quote", "page")})
    if form.cleaned_data["conclusion"] in ("", "new"):
        new = validated(Conclusion, {**form.typed("text"), "papers": [paper.key], "evidence": [passage]})
        return editing.add_subject(actor, pack, Kind.CONCLUSION, new), 0
    conclusion = get_object_or_404(pack.subjects, pk=form.cleaned_data["conclusion"])
    editing.add_evidence(actor, pack, conclusion, passage)
    conclusion.refresh_from_db()
    return conclusion, conclusion.content["evidence"].index(passage.model_dump())


@page(CURATORS, "GET POST")
def read(request: HttpRequest, actor: Member, pack: int, pk: int) -> HttpResponse:
    owner, paper = find_pack(actor, pack), find_paper(actor, pack, pk)
    conclusions = [each for each in owner.current_subjects() if each.kind == Kind.CONCLUSION]
    form = EvidenceForm({}, **bound(request))
    form.offer(conclusions, request.GET.get("conclusion", ""))
    context: dict[str, Any] = {"pack": owner, "paper": paper, "form": form}
    if form.is_valid():
        with saving(request, owner, form, context):
            conclusion, place = _attach(actor, owner, paper, form)
        if "saved" in context:
            response = go(actor, "paper", pack, pk)
            response["Location"] += f"?conclusion={conclusion.pk}&passage={place}"
            return response
    context["passages"] = [
        (conclusion, place, passage)
        for conclusion in conclusions
        for place, passage in enumerate(conclusion.content["evidence"])
        if passage["paper"] == paper.key
    ]
    context |= reading(request, paper) | pdf_context(paper.reference)
    return render(request, "annotation/packs/paper.html", context)


@page(CURATORS, "POST")
def upload(request: HttpRequest, actor: Member, pack: int, pk: int) -> HttpResponse:
    paper = find_paper(actor, pack, pk)
    try:
        attach_paper_pdf(actor, paper, sent_pdf(request), pdf_sha256=request.POST.get("pdf_sha256"))
    except Stale as refusal:
        messages.error(request, str(refusal))
    else:
        messages.success(request, "The PDF is attached.")
    return go(actor, "paper", pack, pk)


urlpatterns = [
    path("packs/<int:pack>/papers/<int:pk>/", read, name="paper"),
    path("packs/<int:pack>/papers/<int:pk>/upload/", upload, name="paper-upload"),
]
