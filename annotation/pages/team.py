"""The team and its invitations."""

import re
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse

from accounts.actions.credentials import get_open_invitations, take_over_invitation
from accounts.actions.members import invite, revoke_invitation, team_of
from accounts.errors import Refused, count
from accounts.forms import InvitationForm, RoleForm
from accounts.merging_forms import MergingForm
from accounts.models import ADMINS, Member, Role
from accounts.web import bound, go, page, paginate, public_link
from annotation.actions.team import MemberChange, MemberChangeResult, change_members
from annotation.models import Exposure
from annotation.planning import lock_project

# A row has four inputs, and a request has at most DATA_UPLOAD_MAX_NUMBER_FIELDS.
MEMBERS_PER_PAGE = 500
MEMBER_FIELDS = ("role", "labels", "active")
BASELINE_NAME = re.compile(r"member-(\d{1,18})-baseline", re.ASCII)


class MemberForm(MergingForm, RoleForm):
    active = forms.BooleanField(required=False)

    def __init__(self, member: Member, **binding: Any) -> None:
        initial = {name: getattr(member, name) for name in MEMBER_FIELDS}
        super().__init__(initial=initial, prefix=f"member-{member.pk}", **binding)
        self.member = member
        labels = {"role": f"Role of {member}", "labels": f"{member} labels", "active": f"{member} is active"}
        for name, label in labels.items():
            field = self.fields[name]
            field.label = field.widget.attrs["aria-label"] = label
            field.help_text = ""

    def clean(self) -> None:
        is_annotator = self.cleaned_data.get("role") == Role.ANNOTATOR
        if is_annotator and self.member.labels and not self.cleaned_data["labels"]:
            message = "An annotator always labels. To stop that, deactivate them or choose another role."
            self.add_error("labels", forms.ValidationError(message, code="annotator_labels"))

    def get_change(self) -> MemberChange:
        return MemberChange(self.member, **{name: self.cleaned_data[name] for name in MEMBER_FIELDS})


@page(ADMINS, "GET POST")
def team(request: HttpRequest, actor: Member) -> HttpResponse:
    member_ids = [match[1] for name in request.POST if (match := BASELINE_NAME.fullmatch(name))]
    if member_ids and "role" not in request.POST:
        return _save_members(request, actor, member_ids)
    form = InvitationForm(**bound(request))
    if not form.is_valid():
        return _render_team(request, actor, form=form)
    _, secret = invite(actor, **form.cleaned_data)
    return _render_team(request, actor, link=public_link(request, reverse("join", args=[secret])))


@transaction.atomic
def _save_members(request: HttpRequest, actor: Member, member_ids: list[str]) -> HttpResponse:
    """Save every edited row, or none."""
    lock_project(actor.project)
    rows = [
        MemberForm(member, data=request.POST) for member in team_of(actor.project).filter(pk__in=member_ids)
    ]
    try:
        if not all(row.is_valid() for row in rows):
            raise Refused(
                "Nothing is saved yet. Your edits are below: correct the marked rows and save again."
            )
        results = change_members(actor, [row.get_change() for row in rows])
    except Refused as refusal:
        return _render_team(request, actor, rows=rows, refusal=refusal)
    for result in results:
        _report_change(request, result)
    if not results:
        messages.info(request, "Nothing was changed: the team already has these values.")
    actor.refresh_from_db()
    if not actor.active:
        return redirect("projects")
    return redirect(request.get_full_path()) if actor.is_admin else go(actor, "home")


def _report_change(request: HttpRequest, result: MemberChangeResult) -> None:
    member = result.member
    labelling = "labels" if member.labels else "does not label"
    state = "active" if member.active else "deactivated"
    messages.success(request, f"Saved {member}: {member.role}, {labelling}, {state}.")
    if result.starts_labelling and (pack_count := Exposure.objects.filter(member=member).count()):
        messages.warning(
            request,
            f"{member} could already see labels or gold in {count(pack_count, 'pack')}, "
            "and will be handed only the others.",
        )
    ended = result.ended_credentials
    for number, noun, outcome in [
        (ended.revoked_token_count, "API token", "revoked"),
        (ended.suspended_token_count, "evaluation token", "suspended until taken over, under API tokens"),
        (ended.suspended_invitation_count, "invitation", "suspended until taken over, under Team"),
    ]:
        if number:
            messages.warning(request, f"{count(number, noun)} of {member}: {outcome}.")


def _render_team(request: HttpRequest, actor: Member, **overrides: object) -> HttpResponse:
    members = paginate(request, team_of(actor.project), MEMBERS_PER_PAGE)
    context = {
        "form": InvitationForm(),
        "page": members,
        "rows": [MemberForm(member) for member in members.rows],
        "invitations": get_open_invitations().filter(project=actor.project).select_related("owner"),
    }
    return render(request, "annotation/team.html", context | overrides)


@page(ADMINS, "POST")
def withdraw(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    revoke_invitation(actor, get_object_or_404(actor.project.invitations, pk=pk))
    messages.success(request, "The invitation is withdrawn.")
    return go(actor, "team")


@page(ADMINS, "POST")
def take_over(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    take_over_invitation(actor, get_object_or_404(actor.project.invitations, pk=pk))
    messages.success(request, "The invitation is yours now, and its link works.")
    return go(actor, "team")


urlpatterns = [
    path("team/", team, name="team"),
    path("team/invitations/<int:pk>/withdraw/", withdraw, name="invitation-withdraw"),
    path("team/invitations/<int:pk>/take-over/", take_over, name="invitation-take-over"),
]
