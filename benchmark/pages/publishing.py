"""Publishing a release, and following it until it is done."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.forms import prose
from accounts.models import ADMINS, CURATORS, Member
from accounts.queues import DEFAULT, is_served
from accounts.web import bound, go, page, refusals_on, whole_number
from annotation.formats.files import validated
from benchmark.actions.publishing import cancel_publication, request_release, usual_options
from benchmark.disclosure.forecast import forecast_disclosure
from benchmark.format import Splits
from benchmark.options import Options
from benchmark.readiness import readiness


class PublishForm(forms.Form):
    notes = prose(label="What is new in this version?", required=False)
    licence = forms.CharField(
        required=False, help_text="Such as CC-BY-4.0. It must cover any data you imported."
    )
    creator = forms.CharField(required=False, help_text="The person or organisation that made the dataset.")
    url = forms.URLField(
        label="Home page",
        required=False,
        help_text="Croissant metadata is valid only with a licence, a creator and a home page.",
    )
    citation = prose(2, label="How to cite it", required=False)
    dev_percent = forms.IntegerField(
        label="Share in the dev split (%)",
        min_value=0,
        max_value=99,
        help_text="The rest is the test split. Each pack or set is drawn whole, so the share is approximate.",
    )
    seed = forms.IntegerField(
        min_value=0,
        max_value=2**31 - 1,
        help_text="Keep the share and the seed, and no pack changes its split.",
    )
    hidden = forms.BooleanField(
        label="Hide the test split's gold",
        required=False,
        help_text="Evaluation tokens then get its questions alone.",
    )
    full_texts = forms.BooleanField(
        label="Include the papers' full texts",
        required=False,
        help_text="Only if you may redistribute them.",
    )


@page(ADMINS, "GET POST")
def publish(request: HttpRequest, actor: Member) -> HttpResponse:
    failed = actor.project.publications.filter(pk=whole_number(request.GET, "again")).first()
    form = PublishForm(
        **bound(request), initial=failed.options if failed else usual_options(actor.project).model_dump()
    )
    if form.is_valid():
        with refusals_on(form):
            return go(actor, "publication", request_release(actor, validated(Options, form.cleaned_data)).pk)
    fields = form.cleaned_data if form.is_bound else form.initial
    splits = Splits(seed=fields.get("seed", 0), dev_percent=fields.get("dev_percent", 0))
    disclosure = forecast_disclosure(actor, splits)
    if disclosure:
        form["hidden"].help_text = f"{form['hidden'].help_text} {disclosure.message}"
    context = {"form": form, "ready": readiness(actor), "splits": splits, "disclosure": disclosure}
    return render(request, "benchmark/publish.html", context)


@page(CURATORS)
def publication(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    shown = get_object_or_404(actor.project.publications, pk=pk)
    if shown.release_id is None:
        return render(
            request, "benchmark/publication.html", {"publication": shown, "served": is_served(DEFAULT)}
        )
    messages.success(request, f"{shown.release} is published.")
    response = go(actor, "release", shown.release_id)
    return (
        HttpResponse(headers={"HX-Redirect": response["Location"]})
        if "HX-Request" in request.headers
        else response
    )


@page(ADMINS, "POST")
def cancel(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    cancel_publication(actor, get_object_or_404(actor.project.publications, pk=pk))
    messages.info(request, "Cancelled. Nothing was published.")
    return go(actor, "releases")


urlpatterns = [
    path("releases/new/", publish, name="publish"),
    path("releases/publications/<int:pk>/", publication, name="publication"),
    path("releases/publications/<int:pk>/cancel/", cancel, name="publication-cancel"),
]
