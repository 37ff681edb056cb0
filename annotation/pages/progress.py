"""Progress by person and by pack."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.actions.members import team_of
from accounts.models import CURATORS, Member
from accounts.web import go, page, paginate, whole_number
from annotation.actions.rounds import take_back
from annotation.study import progress


@page(CURATORS)
def by_person(request: HttpRequest, actor: Member) -> HttpResponse:
    held = paginate(request, progress.held(actor.project))
    context = {
        "people": progress.of_people(actor.project),
        "page": held,
        "held": [progress.Place(slot) for slot in held.rows],
    }
    return render(request, "annotation/study/progress.html", context)


@page(CURATORS)
def by_pack(request: HttpRequest, actor: Member) -> HttpResponse:
    member, unfinished = whole_number(request.GET, "member"), "unfinished" in request.GET
    packs = paginate(request, progress.packs(actor.project, member=member, unfinished=unfinished))
    context = {
        "page": packs,
        "packs": progress.of_packs(packs.rows),
        "members": team_of(actor.project),
        "member": member,
        "unfinished": unfinished,
    }
    return render(request, "annotation/study/progress_packs.html", context)


@page(CURATORS, "POST")
def take_pack_back(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    take_back(actor, get_object_or_404(actor.project.slots, pk=pk), whole_number(request.POST, "holder"))
    messages.success(request, "The pack is free for the next person who asks for one.")
    return go(actor, "progress")


urlpatterns = [
    path("progress/", by_person, name="progress"),
    path("progress/packs/", by_pack, name="progress-packs"),
    path("progress/slots/<int:pk>/take-back/", take_pack_back, name="take-back"),
]
