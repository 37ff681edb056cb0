"""Lists of packs and hypothesis sets, and one pack's content and history."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from accounts.models import CURATORS, Member
from accounts.web import page, paginate
from annotation.actions.proposals import visible_proposals
from annotation.blind import current_items, hidden_items, visible_items
from annotation.building.history import describe, edits_of
from annotation.building.lists import PackFilterSerializer, excerpt, filters, find_pack, find_packs
from annotation.formats.content import Kind
from annotation.models import GapProposal, Item, Pack, Subject
from annotation.search import wording
from annotation.study.desk import citations

MAX_DISCIPLINES = 200

# Each kind's heading on the pack page, and what to do while there is none.
_SECTIONS = {
    Kind.PAPER: ("Papers", "Start with the papers that the question rests on."),
    Kind.CONCLUSION: ("Conclusions", "What do the papers show, taken together?"),
    Kind.GAP: ("Evidence gaps", "What evidence would someone want, that these papers lack?"),
    Kind.CLAIM: ("Scope-limited claims", "Claims that hold only for what was measured."),
    Kind.MISMATCH: ("Mismatches", "Where a benchmark does not measure the capability claimed."),
}


@dataclass(frozen=True)
class PackRow:
    pack: Pack
    counts: Counter[str]
    excerpt: tuple[str, str, str] | None


@dataclass(frozen=True)
class Status:
    """An item as the pack page shows it. `state` and `gold` are empty where the actor is blind."""

    pk: int
    scheme: str
    state: str = ""
    gold: str = ""


def disciplines(actor: Member) -> list[str]:
    named = actor.project.packs.exclude(discipline="").values_list("discipline", flat=True)
    return list(named.distinct().order_by("discipline")[:MAX_DISCIPLINES])


def pack_rows(packs: list[Pack], query: str = "") -> list[PackRow]:
    subjects = Subject.objects.filter(pack__in=packs, removed=False)
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for pack_id, kind, number in subjects.values_list("pack", "kind").annotate(Count("pk")):
        counts[pack_id][kind] = number
    texts: dict[int, list[str]] = defaultdict(list)
    for pack_id, content in subjects.values_list("pack", "content") if query else []:
        texts[pack_id] += wording(content)
    return [PackRow(pack, counts[pack.pk], excerpt(texts[pack.pk], query)) for pack in packs]


@page(CURATORS)
def listing(request: HttpRequest, actor: Member, is_set: bool) -> HttpResponse:
    wanted = filters(PackFilterSerializer, request.GET)
    packs = find_packs(actor, wanted, is_set=is_set)
    found = paginate(request, packs.select_related("signed_by").order_by("-pk"))
    context = {
        "is_set": is_set,
        "page": found,
        "rows": pack_rows(found.rows, wanted["q"]),
        "total": packs.count(),
        "wanted": wanted,
        "filtered": any(wanted.values()),
        "disciplines": disciplines(actor),
    }
    return render(request, "annotation/packs/list.html", context)


def _statuses(actor: Member, pack: Pack) -> dict[int, list[Status]]:
    seen = visible_items(actor).filter(pack=pack).values_list("pk", "state", "gold__basis", "gold__value")
    answers = {pk: rest for pk, *rest in seen}
    schemes = actor.project.schemes.in_bulk()
    statuses = defaultdict(list)
    items = current_items(actor).filter(pack=pack).order_by("scheme_id")
    for pk, subject_id, scheme_id in items.values_list("pk", "subject", "scheme"):
        scheme, status = schemes[scheme_id], {}
        if pk in answers:
            state, basis, value = answers[pk]
            gold = scheme.names.get(value, value) if value else basis
            status = {"state": Item.State(state).label, "gold": gold or ""}
        statuses[subject_id].append(Status(pk, scheme.name, **status))
    return statuses


@page(CURATORS)
def content(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    pack = find_pack(actor, pk)
    subjects = sorted(pack.subjects.filter(removed=False).select_related("reference"), key=Subject.place)
    context: dict[str, Any] = {
        "pack": pack,
        "subjects": subjects,
        "sections": [
            (kind, *words, [subject for subject in subjects if subject.kind == kind])
            for kind, words in _SECTIONS.items()
        ],
        "names": citations(subjects),
        "statuses": _statuses(actor, pack),
        "hidden": hidden_items(actor).filter(pack=pack).count(),
        "proposals": visible_proposals(actor, pack).filter(state=GapProposal.State.OPEN),
    }
    return render(request, f"annotation/packs/{pack.noun}.html", context)


@page(CURATORS)
def history(request: HttpRequest, actor: Member, pk: int) -> HttpResponse:
    pack = find_pack(actor, pk)
    edits = paginate(request, edits_of(pack))
    context = {"pack": pack, "page": edits, "changes": describe(pack, edits.rows)}
    return render(request, "annotation/packs/history.html", context)


urlpatterns = [
    route
    for noun in ("pack", "set")
    for route in (
        path(f"{noun}s/", listing, {"is_set": noun == "set"}, name=f"{noun}s"),
        path(f"{noun}s/<int:pk>/", content, name=noun),
        path(f"{noun}s/<int:pk>/history/", history, name=f"{noun}-history"),
    )
]
