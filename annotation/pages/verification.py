"""The packs that wait for a signature, and one pack's findings and checklist."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from accounts.forms import prose
from accounts.models import CURATORS, Member
from accounts.web import bound, go, page, paginate, refusals_on
from annotation.actions.labelling import Stale
from annotation.actions.verification import sign_pack
from annotation.blind import hidden_items, is_blind_to
from annotation.building.history import describe, edits_of
from annotation.building.lists import find_pack
from annotation.formats.content import MAX_NOTE
from annotation.pages.packs import pack_rows
from annotation.verification.checks import checklist, findings, waiting

CHANGES_SHOWN = 20


class SignatureForm(forms.Form):
    checked = forms.MultipleChoiceField(
        label="I have checked that", required=False, widget=forms.CheckboxSelectMultiple({"class": "picker"})
    )
    note = prose(2, label="Why the findings can stay", required=False, max_length=MAX_NOTE)
    revision = forms.IntegerField(widget=forms.HiddenInput)

    def offer(self, statements: dict[str, str]) -> None:
        field = self.fields["checked"]
        assert isinstance(field, forms.MultipleChoiceField)
        field.choices = list(statements.items())


@page(CURATORS)
def listing(request: HttpRequest, actor: Member) -> HttpResponse:
    packs = waiting(actor.project)
    found = paginate(request, packs.order_by("pk"))
    context = {"page": found, "rows": pack_rows(found.rows), "total": packs.count()}
    return render(request, "annotation/verification/list.html", context)


@page(CURATORS, "GET POST")
def verify(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    pack = find_pack(actor, pk)
    form = SignatureForm(**bound(request), initial={"revision": pack.revision})
    form.offer(checklist(pack))
    signatures = list(pack.signatures.select_related("signer").order_by("-pk")[:10])
    read_up_to, stale = signatures[0].revision if signatures else pack.revision, None
    if form.is_valid():
        with refusals_on(form):
            try:
                sign_pack(actor, pack, **form.cleaned_data)
                messages.success(request, "Signed. Any edit from now on voids the signature.")
                return go(actor, "verify", pack.pk)
            except Stale as refusal:
                # The note stays. The ticks were for another version.
                read_up_to, stale = form.cleaned_data["revision"], refusal
                form = SignatureForm(initial={"revision": pack.revision, "note": form.cleaned_data["note"]})
                form.offer(checklist(pack))
    subjects = {(subject.kind, subject.key): subject for subject in pack.current_subjects()}
    found = [(finding, subjects.get((str(finding.kind), finding.key))) for finding in findings(actor, pack)]
    if not found:
        form.fields["note"].label = "Note (optional)"
    context = {
        "pack": pack,
        "form": form,
        "stale": stale,
        "findings": found,
        "signatures": signatures,
        "changes": describe(pack, edits_of(pack).filter(revision__gt=read_up_to)[:CHANGES_SHOWN]),
        "hidden": hidden_items(actor).filter(pack=pack).count(),
        # A signer's note may speak of roles.
        "show_notes": not is_blind_to(actor, pack),
    }
    return render(request, "annotation/verification/pack.html", context)


urlpatterns = [
    path("verification/", listing, name="verification"),
    path("verification/<int:pk>/", verify, name="verify"),
]
