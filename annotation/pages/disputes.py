"""The queue of disputes, and the page on which one item is settled."""

from django import forms
from django.contrib import messages
from django.db.models import Count, Q, QuerySet, prefetch_related_objects
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from accounts.errors import Conflict, Refused, count
from accounts.models import CURATORS, Member
from accounts.web import bound, go, page, paginate, refusals_on
from annotation.actions.adjudication import (
    NO_GOLD,
    AcceptancePreview,
    decide,
    disputes,
    get_cutoff,
    start_acceptance,
    with_answers,
)
from annotation.blind import blind_items, current_items, visible_items
from annotation.formats.content import MAX_NOTE
from annotation.models import Item, Suggestion
from annotation.study.desk import choices, reading

EXCLUDE = "!"


class RulingForm(forms.Form):
    value = forms.CharField(error_messages={"required": "Choose a label, or exclude the item."})
    reason = forms.CharField(max_length=MAX_NOTE, error_messages={"required": "Give a reason."})
    replaces = forms.IntegerField(required=False)
    label_ids = forms.RegexField(r"^(\d{1,18} ?)*$", required=False)


class AcceptForm(forms.Form):
    """What the page showed. Each button has its own count."""

    cutoff = forms.DateTimeField()
    agreed_count = forms.IntegerField(min_value=0)
    single_count = forms.IntegerField(min_value=0)


def count_states(items: QuerySet[Item]) -> dict[str, int]:
    return dict(items.values_list("state").annotate(items=Count("*")).order_by())


@page(CURATORS)
def queue(request: HttpRequest, actor: Member) -> HttpResponse:
    waiting = Q(state__in=[Item.State.DISPUTED, Item.State.AGREED, Item.State.SINGLE])
    shown = paginate(request, with_answers(disputes(actor)))
    prefetch_related_objects(shown.rows, "pack")
    context = {
        "page": shown,
        "cutoff": get_cutoff().isoformat(),
        "counts": count_states(visible_items(actor).filter(waiting)),
        "hidden": count_states(blind_items(actor).filter(waiting)),
    }
    return render(request, "annotation/disputes.html", context)


def _parse_preview(request: HttpRequest, *, single: bool) -> AcceptancePreview | None:
    if "cutoff" not in request.POST:
        return None
    form = AcceptForm(request.POST)
    if not form.is_valid():
        raise Refused(f"The form's {', '.join(form.errors)} is not valid. Reload Disputes, and accept again.")
    item_count = form.cleaned_data["single_count" if single else "agreed_count"]
    return AcceptancePreview(form.cleaned_data["cutoff"], item_count)


@page(CURATORS, "POST")
def accept(request: HttpRequest, actor: Member) -> HttpResponse:
    single = "single" in request.POST
    try:
        job = start_acceptance(actor, single=single, preview=_parse_preview(request, single=single))
    except Conflict as error:
        messages.error(request, str(error))
        return go(actor, "disputes")
    if job.pk:
        return go(actor, "job", job.pk)
    messages.success(request, f"{count(job.accepted_count, 'item')} became gold.")
    return go(actor, "disputes")


@page(CURATORS, "GET POST")
def one_item(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    item = get_object_or_404(with_answers(actor.project.items.select_related("pack")), pk=pk)
    if not current_items(actor).filter(pk=pk).exists():
        raise Refused("This item has been edited or withdrawn. Its pack's page has the current one.")
    if not visible_items(actor).filter(pk=pk).exists():
        return render(request, "annotation/item_blind.html", {"item": item}, status=403)

    in_queue = item.state == Item.State.DISPUTED
    others = disputes(actor).exclude(pk=pk).values_list("id", flat=True)
    later = Q(pack__gt=item.pack_id) | Q(pack=item.pack_id, pk__gt=pk)
    following = others.filter(later).first() or others.first()

    form = RulingForm(**bound(request))
    if form.is_valid():
        with refusals_on(form):
            value, seen = form.cleaned_data["value"], form.cleaned_data["label_ids"].split()
            decide(
                actor,
                item,
                None if value == EXCLUDE else value,
                form.cleaned_data["reason"],
                replaces=form.cleaned_data["replaces"] or NO_GOLD,
                label_ids=[int(label_id) for label_id in seen],
            )
            messages.success(request, f"Settled: {item.scheme.names.get(value, 'excluded')}.")
            if not in_queue:
                return go(actor, "item", pk)
            return go(actor, "item", following) if following else go(actor, "disputes")

    context = reading(item.pack) | {
        "item": item,
        "form": form,
        "choices": choices(item.scheme),
        "exclude": EXCLUDE,
        "decisions": item.decisions.select_related("decider").order_by("-id"),
        "suggestions": Suggestion.objects.filter(item=item).select_related("scheme").order_by("id"),
        "others": others.count(),
        "following": following,
        "preceding": others.exclude(later).last(),
    }
    return render(request, "annotation/item.html", context)


urlpatterns = [
    path("disputes/", queue, name="disputes"),
    path("disputes/accept/", accept, name="accept"),
    path("items/<int:pk>/", one_item, name="item"),
]
