"""A labeller's own pages: what they hold, and the desk."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.models import PEOPLE, Member
from accounts.web import go, page
from annotation.actions.labelling import free_slots, own_questions, slots_in_hand, slots_open_to, take_pack
from annotation.study.desk import desk, saving_url


def workload(actor: Member) -> dict[str, Any]:
    """The context of annotation/workload.html."""
    in_hand = list(slots_in_hand(actor).select_related("pack")[:20])
    free = actor.labels and not in_hand and free_slots(actor).exists()
    return {
        "in_hand": in_hand,
        "free": free,
        "held_by_others": actor.labels and not in_hand and not free and slots_open_to(actor).exists(),
        "handed_in": actor.slots.exclude(handed_in_at=None).count(),
    }


@page(PEOPLE, "GET POST")
def my_labelling(request: HttpRequest, actor: Member) -> HttpResponse:
    if request.method == "POST":
        slot = take_pack(actor)
        return go(actor, "desk", slot.pack_id) if slot else go(actor, "label")
    recent = actor.slots.exclude(handed_in_at=None).select_related("pack").order_by("-handed_in_at")[:10]
    return render(request, "annotation/my_labelling.html", {**workload(actor), "recent": recent})


@page(PEOPLE)
def label_pack(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    slot = slots_in_hand(actor).filter(pack=pk).select_related("pack").first()
    if slot is None:
        get_object_or_404(actor.project.packs, pk=pk)
        messages.info(request, "That pack is not in your hands. Whatever you saved on it is kept.")
        return go(actor, "label")

    context = desk(slot.pack, own_questions(actor, slot), saving_url(actor, "items/{}/label/")) | {
        "hand_in_url": saving_url(actor, f"labelling/{pk}/hand-in/"),
        "propose_url": saving_url(actor, f"labelling/{pk}/gaps/"),
    }
    return render(request, "annotation/desk.html", context)


urlpatterns = [
    path("label/", my_labelling, name="label"),
    path("label/<int:pk>/", label_pack, name="desk"),
]
