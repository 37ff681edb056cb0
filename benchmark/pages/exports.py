"""A release's exports. The page asks for the attribution that a format requires and the release lacks."""

from django import forms
from django.core.validators import URLValidator
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.errors import Conflict
from accounts.models import CURATORS, Member
from accounts.queues import DEFAULT, is_served
from accounts.web import page, refusals_on
from benchmark.access import releases_for, require_gold
from benchmark.downloads import export_for, get_format, send
from benchmark.exports.attribution import MAX_LENGTH, get_missing_fields, resolve_attribution
from benchmark.models import Release

TEMPLATE = "benchmark/export.html"


class AttributionForm(forms.Form):
    licence = forms.CharField(max_length=MAX_LENGTH, help_text="Such as CC-BY-4.0.")
    creator = forms.CharField(max_length=MAX_LENGTH, help_text="The person or organisation that made it.")
    url = forms.URLField(
        label="Home page",
        max_length=MAX_LENGTH,
        validators=[URLValidator(["http", "https"], message="Enter an http or https URL.")],
        help_text="Such as https://example.org/dataset.",
    )


@page(CURATORS)
def export(request: HttpRequest, actor: Member, pk: int, kind: str) -> HttpResponseBase:
    release = get_object_or_404(releases_for(actor), pk=pk)
    export_format = get_format(kind)
    require_gold(actor, release)
    context: dict[str, object] = {"release": release, "format": export_format}
    attribution = {}
    if export_format.requires_attribution and get_missing_fields(release):
        form = _build_form(request, actor, release)
        if form.is_valid():
            with refusals_on(form):
                attribution = resolve_attribution(release, form.cleaned_data, required=True)
        if not attribution:
            return render(request, TEMPLATE, context | {"form": form})
    try:
        made = export_for(actor, release, kind, attribution)
    except Conflict as failure:
        return render(request, TEMPLATE, context | {"failure": failure})
    if made and "HX-Request" not in request.headers:
        return send(request, release, made)
    return render(request, TEMPLATE, context | {"made": made, "served": is_served(DEFAULT)})


def _build_form(request: HttpRequest, actor: Member, release: Release) -> AttributionForm:
    """Return a form of the missing fields only. The latest version's values are its initial ones."""
    missing = get_missing_fields(release)
    is_submitted = any(name in request.GET for name in missing)
    form = AttributionForm(
        request.GET if is_submitted else None, initial=releases_for(actor).values(*missing).first()
    )
    form.fields = {name: field for name, field in form.fields.items() if name in missing}
    return form


urlpatterns = [path("releases/<int:pk>/exports/<slug:kind>/", export, name="release-export")]
