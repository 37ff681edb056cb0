"""The prompts, and writing a new version of one."""

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from accounts.forms import prose
from accounts.models import CURATORS, Member
from accounts.web import bound, go, page, refusals_on
from annotation.formats.files import validated
from scoring.actions.prompts import NewPrompt, add_prompt
from scoring.chat.catalogue import find_template, listed_prompts
from scoring.chat.kind import all_families


class PromptForm(forms.Form):
    version = forms.CharField(
        label="Name of the new version", max_length=50, help_text="Lower-case letters, digits, _ and -."
    )
    text = prose(rows=16)


@page(CURATORS)
def prompts(request: HttpRequest, actor: Member) -> HttpResponse:
    families = all_families().values()
    versions = listed_prompts(actor.project_id, families)
    rows = [(family, [each for each in versions if each.family == family.name]) for family in families]
    return render(request, "scoring/chat/prompts.html", {"rows": rows})


@page(CURATORS, "GET POST")
def prompt(request: HttpRequest, actor: Member, name: str) -> HttpResponse:
    family = all_families().get(name)
    if family is None:
        raise Http404("There is no such prompt.")
    base = find_template(actor.project_id, family, request.GET.get("from", ""))
    form = PromptForm(initial={"text": base.text}, **bound(request))
    if form.is_valid():
        with refusals_on(form):
            version = add_prompt(actor, validated(NewPrompt, {"family": name, **form.cleaned_data}))
            messages.success(request, f"Version {version.version} is saved. Choose it when you start a run.")
            return go(actor, "prompt", name)
    context = {"family": family, "form": form, "versions": listed_prompts(actor.project_id, [family])}
    return render(request, "scoring/chat/prompt.html", context)


urlpatterns = [path("prompts/", prompts, name="prompts"), path("prompts/<slug:name>/", prompt, name="prompt")]
