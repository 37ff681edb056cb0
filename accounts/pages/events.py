"""The audit trail: a project's, and that of accounts and chat models, which belong to no project."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from accounts.events import ACTIONS, trail
from accounts.models import ADMINS, Member, Project, Role, User
from accounts.web import page, paginate, site_page


@page(ADMINS)
def events(request: HttpRequest, actor: Member) -> HttpResponse:
    return _trail_page(request, actor.project)


@site_page
def site_events(request: HttpRequest, admin: User) -> HttpResponse:
    return _trail_page(request, None)


def _trail_page(request: HttpRequest, project: Project | None) -> HttpResponse:
    found = paginate(request, trail(project), 50)
    # Models and evaluation tokens have generated usernames, and a readable name only as members.
    members = Member.objects.filter(project=project, user__in=[event.user_id for event in found.rows])
    names = {member.user_id: _named(member) for member in members.select_related("user")}
    rows = [
        (
            event,
            names.get(event.user.pk, event.user.username) if event.user else "The command line",
            ACTIONS.get(event.action, event.action),
        )
        for event in found.rows
    ]
    return render(request, "accounts/events.html", {"page": found, "rows": rows})


def _named(member: Member) -> str:
    """Marked, so that a token or a model that bears a person's name is not taken for them."""
    if member.role == Role.EVALUATOR:
        return f"{member} (token)"
    return member.user.username if member.kind == Member.Kind.PERSON else f"{member} ({member.kind})"


urlpatterns = [path("events/", events, name="events")]
site_urlpatterns = [path("events/", site_events, name="site-events")]
