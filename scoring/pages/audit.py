"""A release's shortcut audit, and the way from an id in a release to what a curator can edit."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.models import CURATORS, Member
from accounts.web import go, page
from annotation.blind import current_items
from annotation.formats.content import Kind
from benchmark.access import releases_for
from scoring.actions.runs import RunRequest, start_runs
from scoring.audits import release_audit


@page(CURATORS)
def audit(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    release = get_object_or_404(releases_for(actor), pk=pk)
    context = {"release": release, "audit": release_audit(actor, release)}
    return render(request, "scoring/audit/release.html", context)


@page(CURATORS, "POST")
def start(request: HttpRequest, actor: Member) -> HttpResponse:
    [run] = start_runs(actor, RunRequest(kind="audit", configs=[{}]))
    return go(actor, "run", run.pk)


@page(CURATORS)
def look_up(request: HttpRequest, actor: Member) -> HttpResponse:
    """`?set=ID` or `?pack=ID`. With `subject`, a conclusion's item or the one that `scheme` asks about."""
    asked = {
        name: text.replace("\0", "") for name, text in request.GET.dict().items() if isinstance(text, str)
    }
    pack = actor.project.packs.filter(is_set="set" in asked, key=asked.get("set", asked.get("pack"))).first()
    if pack is None:
        raise Http404("The project no longer has this pack or set.")
    items = current_items(actor).filter(pack=pack, subject__key=asked.get("subject", "")).order_by("pk")
    scheme = asked.get("scheme")
    item = (
        items.filter(scheme__key=scheme) if scheme else items.filter(subject__kind=Kind.CONCLUSION)
    ).first()
    return go(actor, "item", item.pk) if item else go(actor, "pack", pack.pk)


urlpatterns = [
    path("releases/audit/", start, name="audit-start"),
    path("releases/<int:pk>/audit/", audit, name="release-audit"),
    path("releases/look-up/", look_up, name="look-up"),
]
