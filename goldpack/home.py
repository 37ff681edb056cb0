"""A project's home: the chain from import to evaluation, and where the work stands on it."""

from typing import Any

from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from accounts.models import PEOPLE, Member
from accounts.web import page
from annotation.blind import current_items
from annotation.models import Item
from annotation.pages.labelling import workload


@page(PEOPLE)
def home(request: HttpRequest, actor: Member) -> HttpResponse:
    if not actor.is_curator:
        return render(request, "annotation/my_labelling.html", workload(actor))
    return render(request, "home.html", workload(actor) | standing(actor))


def standing(actor: Member) -> dict[str, Any]:
    """Counts only: they say how far the work is, and nothing of what anyone answered."""
    project = actor.project
    return {
        "content": project.packs.filter(archived=False).aggregate(
            packs=Count("id", Q(is_set=False)), sets=Count("id", Q(is_set=True))
        ),
        "slots": project.slots.aggregate(asked=Count("id"), done=Count("handed_in_at")),
        "states": current_items(actor).aggregate(
            total=Count("id"),
            with_gold=Count("gold"),
            **{state.value: Count("id", Q(state=state)) for state in Item.State},
        ),
        "release": project.releases.filter(withdrawal=None)
        .only("project", "version", "published_at")
        .first(),
        "runs": project.runs.exclude(kind__in=["audit", "draft"]).aggregate(
            total=Count("id"), done=Count("finished_at")
        ),
        "people": project.members.filter(active=True, labels=True).count(),
    }
