"""Rounds: how many people are asked to label what."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.models import CURATORS, Member
from accounts.web import bound, page, refusals_on, whole_number
from annotation.actions import rounds as actions
from annotation.formats.files import validated
from annotation.pages.jobs import redirect_after_change
from annotation.planning import asked_of_everything
from annotation.study import progress
from annotation.study.sampling import extent


class EverythingForm(forms.Form):
    name = forms.CharField(max_length=200)
    raters = forms.IntegerField(
        label="Labels for each item", initial=2, min_value=1, max_value=actions.MAX_RATERS
    )


class SubsetForm(EverythingForm):
    size = forms.IntegerField(label="Items to draw", initial=30, min_value=1)
    pack_limit = forms.IntegerField(
        label="From how many packs?",
        required=False,
        min_value=1,
        help_text="Empty for all. Fewer packs mean less reading, and wider intervals on agreement.",
    )
    seed = forms.IntegerField(
        initial=actions.new_seed,
        min_value=0,
        max_value=actions.MAX_SEED,
        help_text="The same seed draws the same items from the same content.",
    )
    rest_once = forms.BooleanField(
        label="Label everything else once",
        initial=True,
        required=False,
        help_text="This is CalBrief's design. It closes any round that asks for more on everything.",
    )


def _standing(actor: Member) -> dict[str, Any]:
    labellers = actor.project.members.filter(labels=True, active=True)
    return {"everything": asked_of_everything(actor.project), "labellers": labellers.count()}


def _get_shown_round_ids(request: HttpRequest) -> list[int] | None:
    if "closing_rounds" not in request.POST:
        return None
    return [
        whole_number({"closing_rounds": text}, "closing_rounds")
        for text in request.POST["closing_rounds"].split()
    ]


@page(CURATORS)
def rounds(request: HttpRequest, actor: Member) -> HttpResponse:
    found = progress.of_rounds(actor.project)
    most = max((each.round.raters for each in found if not each.round.closed_at), default=0)
    return render(
        request, "annotation/study/rounds.html", {**_standing(actor), "rounds": found, "most": most}
    )


@page(CURATORS, "GET POST")
def new(request: HttpRequest, actor: Member, of_subset: bool) -> HttpResponse:
    form = (SubsetForm if of_subset else EverythingForm)(**bound(request))
    context = {**_standing(actor), "form": form, "of_subset": of_subset}
    context["closing_rounds"] = actions.get_rounds_closed_by_rest_once(actor.project) if of_subset else []
    if form.is_valid():
        with refusals_on(form):
            plan = validated(actions.RoundPlan, form.cleaned_data)
            if "open" in request.POST:
                opened = actions.open_round(actor, plan, shown_round_ids=_get_shown_round_ids(request))
                messages.success(request, f"The round “{opened}” is open.")
                return redirect_after_change(actor, "rounds")
            size = extent(actor.project, plan.subset())
            names = dict(actor.project.schemes.values_list("key", "name"))
            context |= {"plan": plan, "extent": size, "labels": size.items * plan.raters, "names": names}
    return render(request, "annotation/study/round_form.html", context)


@page(CURATORS, "POST")
def switch(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    round = get_object_or_404(actor.project.rounds, pk=pk)
    actions.switch_round(actor, round, closed="closed" in request.POST)
    messages.success(request, f"“{round}” is {'closed. Its labels are kept' if round.closed_at else 'open'}.")
    return redirect_after_change(actor, "rounds")


urlpatterns = [
    path("rounds/", rounds, name="rounds"),
    path("rounds/new/subset/", new, {"of_subset": True}, name="round-subset"),
    path("rounds/new/everything/", new, {"of_subset": False}, name="round-everything"),
    path("rounds/<int:pk>/switch/", switch, name="round-switch"),
]
