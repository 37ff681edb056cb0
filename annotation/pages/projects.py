"""The list of a user's projects, and a project's settings."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from accounts.forms import prose
from accounts.merging_forms import MergingForm
from accounts.models import ADMINS, Member, Project, User
from accounts.web import bound, go, page, refusals_on
from annotation.actions.projects import create_project, describe_project
from annotation.planning import lock_project


class NewProjectForm(forms.Form):
    name = forms.CharField(max_length=200)
    slug = forms.CharField(
        label="Short name", required=False, help_text="For addresses. Left empty, it follows the name."
    )
    description = prose(2, required=False)
    labels = forms.BooleanField(
        label="I will label too",
        required=False,
        help_text="You are then kept blind to labels and gold on whatever you have yet to label.",
    )


class SettingsForm(MergingForm, forms.ModelForm[Project]):
    description = prose(required=False)

    class Meta:
        model = Project
        fields = ["name", "description", "notice"]


@login_required
def projects(request: HttpRequest) -> HttpResponse:
    assert isinstance(request.user, User)
    if request.method == "POST":
        request.user.require_site_admin()
    form = NewProjectForm(**bound(request))
    if form.is_valid():
        with refusals_on(form):
            return go(create_project(request.user, **form.cleaned_data), "home")
    members = request.user.memberships.filter(active=True).select_related("project").order_by("project__name")
    if len(members) == 1 and not request.user.is_superuser:
        return go(members[0], "home")
    return render(request, "annotation/projects.html", {"members": members, "form": form})


@page(ADMINS, "GET POST")
@transaction.atomic
def settings(request: HttpRequest, actor: Member) -> HttpResponse:
    if request.method == "POST":
        lock_project(actor.project)
    form = SettingsForm(instance=Project.objects.get(pk=actor.project_id), **bound(request))
    if form.is_valid():
        texts = {name: form.cleaned_data[name] for name in form.changed_data if name != "baseline"}
        with refusals_on(form):
            if texts:
                describe_project(actor, **texts)
                messages.success(request, "The settings are saved.")
            else:
                messages.info(request, "Nothing was changed: the settings already have these values.")
            return go(actor, "settings")
    return render(request, "annotation/settings.html", {"form": form})


site_urlpatterns = [path("", projects, name="projects")]
urlpatterns = [path("settings/", settings, name="settings")]
