"""The site's chat models, for its admins."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from pydantic import ValidationError

from accounts.models import User
from accounts.queues import is_served
from accounts.web import bound, refusals_on, site_page
from annotation.formats.files import explain
from scoring.actions.endpoints import (
    EndpointEntry,
    change_endpoint,
    entry_of,
    register_endpoint,
    request_check,
)
from scoring.chat.endpoints import PROVIDERS
from scoring.chat.kind import queue_of
from scoring.models.chat import Endpoint


class EndpointForm(forms.Form):
    """`EndpointEntry` holds the rules, the defaults and the help."""

    name = forms.CharField()
    provider = forms.ChoiceField(choices=[(name, provider.title) for name, provider in PROVIDERS.items()])
    model = forms.CharField()
    base_url = forms.CharField(label="Base URL", required=False)
    key_variable = forms.CharField(
        required=False, widget=forms.TextInput({"autocomplete": "off", "data-no-draft": ""})
    )
    input_price = forms.FloatField(required=False)
    output_price = forms.FloatField(required=False)
    concurrency = forms.IntegerField()
    timeout = forms.IntegerField()
    context_tokens = forms.IntegerField(label="Context length", required=False)
    max_output_tokens = forms.IntegerField(label="Longest reply")
    temperature = forms.FloatField(required=False)
    reasoning_effort = forms.CharField(required=False)
    send_schema = forms.BooleanField(label="Send the schema", required=False)
    open_to_tokens = forms.BooleanField(label="Open to evaluation tokens", required=False)
    retired = forms.BooleanField(required=False)

    def __init__(self, endpoint: Endpoint | None, **options: Any) -> None:
        super().__init__(initial=entry_of(endpoint) if endpoint else None, **options)
        for name, field in self.fields.items():
            rule = EndpointEntry.model_fields[name]
            field.help_text = rule.description or ""
            field.initial = None if rule.is_required() else rule.default
        if endpoint:
            self.fields["name"].disabled = True
        else:
            del self.fields["retired"]

    def clean(self) -> None:
        try:
            self.entry = EndpointEntry.model_validate(self.cleaned_data)
        except ValidationError as error:
            for name, message in explain(error):
                if name not in self.errors:
                    self.add_error(name or None, f"This {message}." if message[0].islower() else message)
        if "key_variable" in self.errors:
            # It may be the key itself, which no page repeats.
            self.data = {name: self.data.get(name) for name in self.fields if name != "key_variable"}


@site_page
@require_GET
def endpoints(request: HttpRequest, admin: User) -> HttpResponse:
    rows = list(Endpoint.objects.order_by("retired", "name"))
    awaited = {queue_of(each) for each in rows if each.check_state == Endpoint.Check.WAITING}
    context = {"rows": rows, "live": awaited, "unserved": sorted(q for q in awaited if not is_served(q))}
    return render(request, "scoring/chat/endpoints.html", context)


@site_page
@require_http_methods(["GET", "POST"])
def edit(request: HttpRequest, admin: User, name: str = "") -> HttpResponse:
    endpoint = get_object_or_404(Endpoint, name=name) if name else None
    form = EndpointForm(endpoint, **bound(request))
    if form.is_valid():
        with refusals_on(form):
            entry = form.entry
            saved = change_endpoint(admin, endpoint, entry) if endpoint else register_endpoint(admin, entry)
            messages.success(request, f"{saved} is saved.")
            return redirect("endpoints")
    context = {"form": form, "endpoint": endpoint, "providers": PROVIDERS.values()}
    return render(request, "scoring/chat/endpoint.html", context)


@site_page
@require_POST
def check(request: HttpRequest, admin: User, name: str) -> HttpResponse:
    request_check(admin, get_object_or_404(Endpoint, name=name))
    return redirect("endpoints")


site_urlpatterns = [
    path("endpoints/", endpoints, name="endpoints"),
    path("endpoints/new/", edit, name="endpoint-new"),
    path("endpoints/<slug:name>/edit/", edit, name="endpoint-edit"),
    path("endpoints/<slug:name>/test/", check, name="endpoint-test"),
]
