"""Importing a bibliography: choose it, read the preview, confirm."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from accounts.errors import Refused, count
from accounts.models import CURATORS, Member
from accounts.web import bound, go, page, refusals_on, whole_number
from annotation.actions.importing import hold_upload
from annotation.actions.labelling import Stale
from annotation.actions.library import import_references
from annotation.formats.bibliography import read_bibliography
from annotation.formats.files import InputFile


class BibliographyForm(forms.Form):
    file = forms.FileField(
        help_text="RIS, MEDLINE, BibTeX, CSL-JSON, CSV or xlsx, whatever the file is named."
    )


@page(CURATORS, "GET POST")
def choose(request: HttpRequest, actor: Member) -> HttpResponse:
    form = BibliographyForm(**bound(request))
    if form.is_valid():
        with refusals_on(form):
            file = InputFile.read(form.cleaned_data["file"].name, form.cleaned_data["file"])
            summary = import_references(actor, read_bibliography(file), preview=True)
            context = {"summary": summary, "upload": hold_upload(actor, file)}
            return render(request, "annotation/library/preview.html", context)
    return render(request, "annotation/library/import.html", {"form": form})


@page(CURATORS, "POST")
def confirm(request: HttpRequest, actor: Member) -> HttpResponse:
    upload = actor.uploads.filter(pk=whole_number(request.POST, "upload")).first()
    if upload is None:
        raise Refused("This preview has been confirmed already, or has expired. Choose the file again.")
    bibliography = read_bibliography(upload.file())
    try:
        summary = import_references(actor, bibliography, plan_digest=request.POST.get("plan_digest", ""))
    except Stale as refusal:
        summary = import_references(actor, bibliography, preview=True)
        context = {"summary": summary, "upload": upload, "refusal": refusal}
        return render(request, "annotation/library/preview.html", context)
    upload.delete()
    merged = count(summary.known + summary.repeated, "duplicate")
    messages.success(request, f"{count(summary.new, 'paper')} added from {upload.name}, and {merged} merged.")
    return go(actor, "library")


urlpatterns = [
    path("library/import/", choose, name="library-import"),
    path("library/import/confirm/", confirm, name="library-import-confirm"),
]
