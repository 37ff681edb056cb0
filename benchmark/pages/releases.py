"""The list of releases, and each one's record, downloads and differences."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.errors import Conflict, Refused
from accounts.forms import prose
from accounts.models import ADMINS, CURATORS, Member
from accounts.queues import DEFAULT, is_served
from accounts.web import go, page, paginate, whole_number
from annotation.differences import differences
from benchmark.access import hidden_in, releases_for
from benchmark.actions.publishing import MAX_REASON_LENGTH, withdraw_release
from benchmark.building import unfinished
from benchmark.diff import TITLES
from benchmark.downloads import diff_for, file_for, send
from benchmark.exports import FORMATS
from benchmark.exports.record import who
from benchmark.models import Release

CHANGES_SHOWN = 50


class WithdrawalForm(forms.Form):
    reason = prose(2, max_length=MAX_REASON_LENGTH)


@page(CURATORS)
def releases(request: HttpRequest, actor: Member) -> HttpResponse:
    context = {
        "page": paginate(request, releases_for(actor)),
        "publication": unfinished().filter(project=actor.project).first(),
    }
    return render(request, "benchmark/releases.html", context)


@page(CURATORS)
def release(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    shown = _find(actor, pk)
    hidden = hidden_in(actor, shown).count()
    context = {
        "release": shown,
        "file": shown.file(),
        "hidden": hidden,
        "summary": shown.summary,
        "labellers": who(shown.summary["labellers"]),
        "deciders": who(shown.summary["deciders"]),
        "formats": FORMATS,
        "others": releases_for(actor).exclude(pk=pk).values_list("id", "version"),
        "form": WithdrawalForm(),
    }
    return render(request, "benchmark/release.html", context)


@page(ADMINS, "POST")
def withdraw(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    shown, form = _find(actor, pk), WithdrawalForm(request.POST)
    if not form.is_valid():
        raise Refused("Give a reason, in up to 5,000 characters.")
    withdraw_release(actor, shown, form.cleaned_data["reason"])
    messages.success(request, f"{shown} is withdrawn.")
    return go(actor, "release", pk)


@page(CURATORS)
def file(request: HttpRequest, actor: Member, pk: int) -> HttpResponseBase:
    shown = _find(actor, pk)
    return send(request, shown, file_for(actor, shown, public="public" in request.GET))


@page(CURATORS)
def diff(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    pair = _find(actor, pk), _find(actor, whole_number(request.GET, "with"))
    old, new = sorted(pair, key=lambda each: each.version)
    context: dict[str, object] = {"release": pair[0], "old": old, "new": new}
    try:
        context["diff"] = found = diff_for(actor, old, new)
    except Conflict as failure:
        return render(request, "benchmark/diff.html", context | {"failure": failure})
    if found is None:
        return render(request, "benchmark/diff.html", context | {"served": is_served(DEFAULT)})
    what = request.GET.get("what", "")
    changes = [change for change in found["changes"] if what in ("", change["what"])]
    shown = paginate(request, changes, CHANGES_SHOWN)
    context |= {
        "what": what,
        "titles": TITLES,
        "page": shown,
        "changes": [(change, differences(change["old"] or "", change["new"] or "")) for change in shown.rows],
    }
    return render(request, "benchmark/diff.html", context)


def _find(actor: Member, pk: int) -> Release:
    return get_object_or_404(releases_for(actor), pk=pk)


urlpatterns = [
    path("releases/", releases, name="releases"),
    path("releases/<int:pk>/", release, name="release"),
    path("releases/<int:pk>/withdraw/", withdraw, name="release-withdraw"),
    path("releases/<int:pk>/file/", file, name="release-file"),
    path("releases/<int:pk>/diff/", diff, name="release-diff"),
]
