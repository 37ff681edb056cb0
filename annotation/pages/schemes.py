"""Schemes: everyone reads the guidelines, and curators write them."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.models import CURATORS, PEOPLE, Member
from accounts.web import go, page, paginate, refusals_on, whole_number
from annotation.actions.schemes import save_scheme, schemes_of, switch_scheme
from annotation.formats.presets import CERTAINTY
from annotation.pages.jobs import redirect_after_change
from annotation.study.scheme_form import SchemeForm
from annotation.study.scheme_history import revisions


@page(PEOPLE)
def schemes(request: HttpRequest, actor: Member) -> HttpResponse:
    found = list(schemes_of(actor))
    context = {"schemes": found, "has_grade": any(scheme.key == CERTAINTY.id for scheme in found)}
    return render(request, "annotation/study/schemes.html", context)


@page(CURATORS, "GET POST")
def edit(request: HttpRequest, actor: Member, pk: int | None = None) -> HttpResponse:
    scheme = None if pk is None else get_object_or_404(actor.project.schemes, pk=pk)
    form = SchemeForm(scheme, request.POST if request.method == "POST" else None)
    if form.is_valid():
        with refusals_on(form):
            version = form.get_edited_version()
            saved = save_scheme(actor, form.record(actor.project), version=version)
            done = "is unchanged" if saved.version == version else f"is saved as version {saved.version}"
            messages.success(request, f"{saved} {done}.")
            return go(actor, "schemes") if scheme else redirect_after_change(actor, "schemes")
    return render(request, "annotation/study/scheme_form.html", {"form": form, "scheme": scheme})


@page(CURATORS, "POST")
def preview(request: HttpRequest, actor: Member) -> HttpResponse:
    return render(
        request, "annotation/study/guideline_preview.html", {"text": request.POST.get("guideline", "")}
    )


@page(CURATORS, "POST")
def add_grade(request: HttpRequest, actor: Member) -> HttpResponse:
    scheme = save_scheme(actor, CERTAINTY)
    messages.success(request, f"{scheme} is now asked of every conclusion.")
    return redirect_after_change(actor, "schemes")


@page(CURATORS, "POST")
def switch(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    scheme = get_object_or_404(actor.project.schemes, pk=pk)
    version = whole_number(request.POST, "version") or None
    switch_scheme(actor, scheme, active="active" in request.POST, version=version)
    messages.success(request, f"{scheme} is {'on' if scheme.active else 'off. Its labels are kept'}.")
    return redirect_after_change(actor, "schemes")


@page(PEOPLE)
def history(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    scheme = get_object_or_404(schemes_of(actor), pk=pk)
    versions = paginate(request, scheme.versions.select_related("author").order_by("-number"), size=10)
    context = {"scheme": scheme, "page": versions, "revisions": revisions(scheme, versions.rows)}
    return render(request, "annotation/study/scheme_history.html", context)


urlpatterns = [
    path("schemes/", schemes, name="schemes"),
    path("schemes/new/", edit, name="scheme-new"),
    path("schemes/preview/", preview, name="scheme-preview"),
    path("schemes/grade/", add_grade, name="scheme-grade"),
    path("schemes/<int:pk>/edit/", edit, name="scheme-edit"),
    path("schemes/<int:pk>/switch/", switch, name="scheme-switch"),
    path("schemes/<int:pk>/history/", history, name="scheme-history"),
]
