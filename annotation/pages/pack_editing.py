"""Creating and editing packs, hypothesis sets and subjects."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.errors import Conflict
from accounts.models import CURATORS, Member
from accounts.web import bound, go, page, refusals_on
from annotation.actions import editing, proposals
from annotation.actions.labelling import Stale
from annotation.building.forms import SUBJECT_FORMS, EditForm, GapForm, HeadingForm, SetForm, SubjectForm
from annotation.building.history import describe, edits_of
from annotation.building.lists import find_pack
from annotation.formats.content import Gap, Kind
from annotation.models import Pack, Subject
from annotation.pages.packs import disciplines

Context = dict[str, Any]


@contextmanager
def saving(request: HttpRequest, pack: Pack, form: EditForm, context: Context) -> Iterator[None]:
    """Surrounds an edit. `context` then has `saved`, or else what packs/refusal.html needs to say why not."""
    was_signed = pack.signed_by_id is not None
    with refusals_on(form):
        try:
            with editing.guarding_labels(pack, reopen="reopen" in request.POST):
                yield
        except editing.Reopens as warning:
            context["reopens"] = warning
            pack.refresh_from_db()
        except Stale as refusal:
            since = edits_of(pack).filter(revision__gt=form.cleaned_data["revision"] or 0)[:10]
            context |= {"stale": refusal, "changes": describe(pack, since)}
        else:
            context["saved"] = True
            if was_signed and pack.signed_by_id is None:
                messages.info(request, "This change voids the signature. Someone has to sign again.")


def back_to(actor: Member, pack: Pack, anchor: str) -> HttpResponse:
    response = go(actor, pack.noun, pack.pk)
    response["Location"] += f"#{anchor}"
    return response


@page(CURATORS, "GET POST")
def create(request: HttpRequest, actor: Member, is_set: bool) -> HttpResponse:
    form = (SetForm if is_set else HeadingForm)({}, **bound(request))
    if form.is_valid():
        with refusals_on(form):
            hypotheses = form.hypotheses() if isinstance(form, SetForm) else None
            pack = editing.create_pack(actor, form.heading(), hypotheses=hypotheses)
            return go(actor, pack.noun, pack.pk)
    context = {"form": form, "is_set": is_set, "disciplines": disciplines(actor)}
    return render(request, "annotation/packs/heading_form.html", context)


@page(CURATORS, "GET POST")
def edit(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    pack = find_pack(actor, pk)
    if pack.is_set:
        form: HeadingForm = SetForm(
            pack.heading() | pack.subjects.get().content, pack.revision, **bound(request)
        )
    else:
        form = HeadingForm(pack.heading(), pack.revision, **bound(request))
    context: Context = {"form": form, "pack": pack, "is_set": pack.is_set, "disciplines": disciplines(actor)}
    if form.is_valid():
        revision = form.initial["revision"]
        with saving(request, pack, form, context):
            if isinstance(form, SetForm):
                editing.edit_set(actor, pack, form.heading(), form.hypotheses(), revision=revision)
            else:
                editing.edit_heading(actor, pack, form.heading(), revision=revision)
        if "saved" in context:
            return go(actor, pack.noun, pack.pk)
    return render(request, "annotation/packs/heading_form.html", context)


@page(CURATORS, "POST")
def archive(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    pack = find_pack(actor, pk)
    editing.archive_pack(actor, pack, archived="restore" not in request.POST)
    return go(actor, pack.noun, pack.pk)


def _subject_form(request: HttpRequest, pack: Pack, kind: str, stored: dict[str, Any]) -> SubjectForm:
    if kind not in SUBJECT_FORMS or pack.is_set:
        raise Http404
    form = SUBJECT_FORMS[kind](stored, pack.revision, **bound(request))
    form.offer(pack.current_subjects())
    return form


def _find_subject(pack: Pack, pk: int) -> Subject:
    # One that was removed meanwhile is still found, so that its editor is told so and loses nothing.
    return get_object_or_404(pack.subjects, pk=pk)


@page(CURATORS, "GET POST")
def add_subject(request: HttpRequest, actor: Member, pk: int, kind: str) -> HttpResponse:
    pack = find_pack(actor, pk)
    form = _subject_form(request, pack, kind, {})
    context: Context = {"form": form, "pack": pack}
    if form.is_valid():
        with saving(request, pack, form, context):
            subject = editing.add_subject(actor, pack, form.kind, form.content())
        if "saved" in context:
            if "another" not in request.POST:
                return back_to(actor, pack, f"subject-{subject.pk}")
            messages.success(request, f"The {kind} is added.")
            return go(actor, "subject-new", pack.pk, kind)
    return _render_subject_form(request, pack, context)


@page(CURATORS, "GET POST")
def edit_subject(request: HttpRequest, actor: Member, pack: int, pk: int) -> HttpResponse:
    owner = find_pack(actor, pack)
    subject = _find_subject(owner, pk)
    form = _subject_form(request, owner, subject.kind, subject.content)
    context: Context = {"form": form, "pack": owner, "subject": subject}
    if form.is_valid():
        with saving(request, owner, form, context):
            if subject.removed and "restore" not in request.POST:
                raise Conflict("Nothing is saved yet. Your text is still below.")
            revision = form.initial["revision"]
            editing.save_subject(actor, owner, form.kind, form.content(), key=subject.key, revision=revision)
        if "saved" in context:
            return back_to(actor, owner, f"subject-{subject.pk}")
    return _render_subject_form(request, owner, context)


def _render_subject_form(request: HttpRequest, pack: Pack, context: Context) -> HttpResponse:
    subjects = pack.current_subjects()
    beside = [each for each in subjects if each.kind == Kind.PAPER != context["form"].kind]
    return render(request, "annotation/packs/subject_form.html", context | {"papers": beside})


@page(CURATORS, "GET POST")
def remove_subject(request: HttpRequest, actor: Member, pack: int, pk: int) -> HttpResponse:
    owner = find_pack(actor, pack)
    subject = _find_subject(owner, pk)
    if subject.removed:
        messages.info(request, f"This {subject.kind} has been removed already.")
        return back_to(actor, owner, f"{subject.kind}-list")
    form = EditForm({}, owner.revision, **bound(request))
    contents, key = editing.contents_of(owner), (Kind(subject.kind), subject.key)
    naming = [contents[other]["text"] for other in editing.removal(contents, key) if other != key]
    context: Context = {"form": form, "pack": owner, "subject": subject, "naming": naming}
    if form.is_valid():
        with saving(request, owner, form, context):
            editing.remove_subject(actor, owner, subject, revision=form.cleaned_data["revision"])
        if "saved" in context:
            return back_to(actor, owner, f"{subject.kind}-list")
    return render(request, "annotation/packs/remove.html", context)


@page(CURATORS, "GET POST")
def answer_proposal(request: HttpRequest, actor: Member, pack: int, pk: int) -> HttpResponse:
    owner = find_pack(actor, pack)
    proposal = get_object_or_404(proposals.visible_proposals(actor, owner), pk=pk)
    if "decline" in request.POST:
        proposals.decline_proposal(actor, proposal)
        return back_to(actor, owner, "gap-list")
    form = GapForm({"text": proposal.text}, **bound(request))
    form.offer(owner.current_subjects())
    context: Context = {"form": form, "pack": owner, "proposal": proposal}
    if form.is_valid():
        with saving(request, owner, form, context):
            gap = proposals.accept_proposal(actor, proposal, Gap.model_validate(form.content()))
        if "saved" in context:
            return back_to(actor, owner, f"subject-{gap.pk}")
    return _render_subject_form(request, owner, context)


urlpatterns = [
    path("packs/<int:pk>/new/<slug:kind>/", add_subject, name="subject-new"),
    path("packs/<int:pack>/subjects/<int:pk>/", edit_subject, name="subject-edit"),
    path("packs/<int:pack>/subjects/<int:pk>/remove/", remove_subject, name="subject-remove"),
    path("packs/<int:pack>/proposals/<int:pk>/", answer_proposal, name="proposal"),
    *(
        route
        for noun in ("pack", "set")
        for route in (
            path(f"{noun}s/new/", create, {"is_set": noun == "set"}, name=f"{noun}-new"),
            path(f"{noun}s/<int:pk>/edit/", edit, name=f"{noun}-edit"),
            path(f"{noun}s/<int:pk>/archive/", archive, name=f"{noun}-archive"),
        )
    ),
]
