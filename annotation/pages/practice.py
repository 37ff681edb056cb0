"""Practice: choosing its packs, answering at the labelling desk, and the feedback."""

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.models import CURATORS, PEOPLE, Member
from accounts.web import go, page, paginate
from annotation.actions import practice as actions
from annotation.study.desk import citations, desk, saving_url
from annotation.study.feedback import attempts_seen_by, feedback, offered_to


@page(PEOPLE)
def practice(request: HttpRequest, actor: Member) -> HttpResponse:
    context = {"offered": offered_to(actor)[:12], "page": paginate(request, attempts_seen_by(actor))}
    return render(request, "annotation/study/practice.html", context)


@page(CURATORS)
def choose_packs(request: HttpRequest, actor: Member) -> HttpResponse:
    packs = actions.packs_with_gold(actor.project).select_related("practice").order_by("practice", "id")
    if text := request.GET.get("q", "").strip():
        packs = packs.filter(Q(key__icontains=text) | Q(title__icontains=text) | Q(question__icontains=text))
    return render(
        request, "annotation/study/practice_packs.html", {"page": paginate(request, packs), "q": text}
    )


@page(CURATORS, "POST")
def switch_pack(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    pack, offered = get_object_or_404(actor.project.packs, pk=pk), "offered" in request.POST
    (actions.offer_practice if offered else actions.withdraw_practice)(actor, pack)
    messages.success(request, f"“{pack}” is {'now' if offered else 'no longer'} offered for practice.")
    return go(actor, "practice-packs")


@page(PEOPLE, "POST")
def start(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    return go(
        actor, "attempt", actions.start_practice(actor, get_object_or_404(actor.project.packs, pk=pk)).pk
    )


@page(PEOPLE)
def one_attempt(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    attempt = get_object_or_404(attempts_seen_by(actor), pk=pk)
    if attempt.member_id == actor.pk and not attempt.handed_in_at and (asked := actions.questions(attempt)):
        context = desk(attempt.pack, asked, saving_url(actor, "practice/items/{}/answer/"))
        context["hand_in_url"] = saving_url(actor, f"practice/packs/{attempt.pack_id}/hand-in/")
        return render(request, "annotation/study/practice_desk.html", context)
    marked = feedback(actor, attempt)
    context = {
        "attempt": attempt,
        "differing": [each for each in marked if not each.matches],
        "matching": [each for each in marked if each.matches],
        "hidden": vars(attempt)["marked"] - len(marked),
        "names": citations(attempt.pack.current_subjects()),
    }
    return render(request, "annotation/study/practice_feedback.html", context)


urlpatterns = [
    path("practice/", practice, name="practice"),
    path("practice/<int:pk>/", one_attempt, name="attempt"),
    path("practice/packs/", choose_packs, name="practice-packs"),
    path("practice/packs/<int:pk>/switch/", switch_pack, name="practice-switch"),
    path("practice/packs/<int:pk>/start/", start, name="practice-start"),
]
