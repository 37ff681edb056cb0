"""Importing a file: choose it, read the preview, confirm."""

from dataclasses import dataclass

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from accounts.errors import Refused, count
from accounts.models import CURATORS, Member
from accounts.web import bound, go, page, refusals_on
from annotation.actions.importing import ImportSummary, hold_upload, import_bundle
from annotation.building.history import describe_field
from annotation.formats.files import InputFile
from annotation.formats.records import Bundle
from annotation.importing.changes import OnConflict
from annotation.importing.uploads import read_upload


class ImportForm(forms.Form):
    file = forms.FileField(help_text="JSON, JSON Lines, CSV or xlsx. The layout is told from the content.")
    papers = forms.FileField(
        label="Papers file", required=False, help_text="For ResearchBench only: its papers.jsonl."
    )
    mapping = forms.CharField(
        label="Certainty mapping",
        required=False,
        help_text="For MedEvidence only. Left empty, certainty keeps its four levels. "
        "To make it conclusion strength: high=moderate, moderate=moderate, low=weak, very low=weak",
    )


class ConfirmationForm(forms.Form):
    file = forms.IntegerField(widget=forms.HiddenInput)
    papers = forms.IntegerField(widget=forms.HiddenInput, required=False)
    mapping = forms.CharField(widget=forms.HiddenInput, required=False)
    on_conflict = forms.ChoiceField(choices=[(choice.value, choice.value) for choice in OnConflict])
    keep_digest = forms.CharField(widget=forms.HiddenInput, required=False)
    update_digest = forms.CharField(widget=forms.HiddenInput, required=False)


@dataclass(frozen=True)
class Preview:
    """What each way of resolving conflicts would write, or why it is refused. `summary` is one of them."""

    summary: ImportSummary
    summaries: dict[str, ImportSummary]
    refusals: dict[str, Refused]


def _compute_preview(actor: Member, bundle: Bundle) -> Preview:
    summaries: dict[str, ImportSummary] = {}
    refusals: dict[str, Refused] = {}
    for choice in (OnConflict.KEEP, OnConflict.UPDATE):
        try:
            summaries[choice] = import_bundle(actor, bundle, preview=True, on_conflict=choice)
        except Refused as refusal:
            refusals[choice] = refusal
        else:
            if not summaries[choice].conflicting:
                break
    if not summaries:
        raise refusals[OnConflict.UPDATE]
    return Preview(next(iter(summaries.values())), summaries, refusals)


def _render_preview(
    request: HttpRequest,
    name: str,
    preview: Preview,
    inputs: dict[str, object],
    refusal: Refused | None = None,
) -> HttpResponse:
    digests = {f"{choice}_digest": summary.plan_digest for choice, summary in preview.summaries.items()}
    context = {
        "name": name,
        "summary": preview.summary,
        "preview": preview,
        "differences": [
            (difference.record, *describe_field(difference.field, difference.stored, difference.imported))
            for difference in preview.summary.differences
        ],
        "form": ConfirmationForm(initial=inputs | digests),
        "refusal": refusal,
    }
    return render(request, "annotation/import_preview.html", context)


@page(CURATORS, "GET POST")
def choose(request: HttpRequest, actor: Member) -> HttpResponse:
    form = ImportForm(**bound(request))
    if form.is_valid():
        with refusals_on(form):
            sent = {name: form.cleaned_data[name] for name in ("file", "papers")}
            files = {name: InputFile.read(file.name, file) for name, file in sent.items() if file}
            mapping = form.cleaned_data["mapping"]
            bundle = read_upload(actor.project, files["file"], files.get("papers"), mapping)
            preview = _compute_preview(actor, bundle)
            held = {name: hold_upload(actor, file).pk for name, file in files.items()}
            return _render_preview(request, bundle.name, preview, {**held, "mapping": mapping})
    return render(request, "annotation/import.html", {"form": form})


@page(CURATORS, "POST")
def confirm(request: HttpRequest, actor: Member) -> HttpResponse:
    form = ConfirmationForm(request.POST)
    chosen = form.cleaned_data if form.is_valid() else {}
    held = actor.uploads.filter(pk__in=[chosen[name] for name in ("file", "papers") if chosen.get(name)])
    files = {upload.pk: upload.file() for upload in held}
    if chosen.get("file") not in files:
        raise Refused("This preview has been confirmed already, or has expired. Choose the file again.")
    bundle = read_upload(actor.project, files[chosen["file"]], files.get(chosen["papers"]), chosen["mapping"])
    on_conflict = OnConflict(chosen["on_conflict"])
    plan_digest = chosen["update_digest" if on_conflict == OnConflict.UPDATE else "keep_digest"]
    try:
        summary = import_bundle(actor, bundle, on_conflict=on_conflict, plan_digest=plan_digest)
    except Refused as refusal:
        inputs = {name: chosen[name] for name in ("file", "papers", "mapping")}
        return _render_preview(request, bundle.name, _compute_preview(actor, bundle), inputs, refusal)
    held.delete()
    messages.success(
        request,
        f"Imported {bundle.name}: {summary.new:,} new, {summary.extended:,} extended, "
        f"{summary.unchanged:,} unchanged, {count(summary.conflicting, 'conflict')}. "
        f"It wrote {count(summary.subjects, 'subject')}, {count(summary.labels, 'label')} "
        f"and {count(summary.gold, 'gold label')}.",
    )
    return go(actor, "packs" if summary.packs else "sets")


urlpatterns = [
    path("import/", choose, name="import"),
    path("import/confirm/", confirm, name="import-confirm"),
]
