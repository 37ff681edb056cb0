"""Finding and filtering packs, hypothesis sets and the library, the same way for pages and the API."""

import re
from collections.abc import Iterable
from typing import Any

from django.db.models import Q, QuerySet
from django.http import QueryDict
from django.shortcuts import get_object_or_404
from rest_framework import serializers

from accounts.errors import Refused
from accounts.models import CURATORS, Member
from annotation import search
from annotation.library.identity import plain
from annotation.models import Pack, Reference

MAX_QUERY = 1_000
EXCERPT = 90

_SIGNED = {"yes": Q(signed_by__isnull=False), "no": Q(signed_by=None)}
_ARCHIVED = {"": Q(archived=False), "no": Q(archived=False), "yes": Q(archived=True), "any": Q()}
_UNREADABLE = [Reference.Text.SCANNED, Reference.Text.ENCRYPTED, Reference.Text.FAILED]
_TEXT = {state.value: Q(text_state=state) for state in Reference.Text} | {
    "problem": Q(text_state__in=_UNREADABLE)
}


def _choice(choices: Iterable[str], help_text: str = "") -> serializers.ChoiceField:
    return serializers.ChoiceField(
        list(filter(None, choices)), default="", allow_blank=True, help_text=help_text
    )


class SearchSerializer(serializers.Serializer[Any]):
    q = serializers.CharField(default="", allow_blank=True, max_length=MAX_QUERY, help_text="Words to find.")


class PackFilterSerializer(SearchSerializer):
    key = serializers.CharField(default="", allow_blank=True)
    discipline = serializers.CharField(default="", allow_blank=True, trim_whitespace=False)
    signed = _choice(_SIGNED)
    archived = _choice(_ARCHIVED, "Archived ones are left out unless you ask.")


class LibraryFilterSerializer(SearchSerializer):
    shortlisted = _choice(["yes", "no"])
    text = _choice(_TEXT, "`problem` is scanned, encrypted or failed.")


def filters(serializer: type[SearchSerializer], query: QueryDict) -> dict[str, str]:
    checked = serializer(data=query)
    if not checked.is_valid():
        raise Refused(
            "This search is not valid.", [f"{name}: {why[0]}" for name, why in checked.errors.items()]
        )
    return dict(checked.validated_data)


def find_pack(actor: Member, pk: int) -> Pack:
    return get_object_or_404(actor.project.packs.select_related("signed_by"), pk=pk)


def find_packs(actor: Member, wanted: dict[str, str], *, is_set: bool) -> QuerySet[Pack]:
    actor.require(CURATORS)
    packs = actor.project.packs.filter(
        _ARCHIVED[wanted["archived"]],
        _SIGNED.get(wanted["signed"], Q()),
        is_set=is_set,
        **{field: wanted[field] for field in ("key", "discipline") if wanted[field]},
    )
    return packs.filter(search.matching_packs(actor.project_id, wanted["q"])) if wanted["q"] else packs


def find_references(actor: Member, wanted: dict[str, str]) -> QuerySet[Reference]:
    actor.require(CURATORS)
    references = actor.project.references.filter(_TEXT.get(wanted["text"], Q()))
    if wanted["shortlisted"]:
        references = references.filter(shortlisted=wanted["shortlisted"] == "yes")
    if wanted["q"]:
        references = references.filter(search.matching_references(actor.project_id, wanted["q"]))
    return references


def excerpt(texts: Iterable[str], query: str) -> tuple[str, str, str] | None:
    """The first place where the query's longest word stands, as (before, word, after)."""
    word = max(plain(query).split(), key=len, default="").strip("\"'“”.,;:?")
    if not word:
        return None
    pattern = re.compile(rf"(?<![a-z]){re.escape(word)}[a-z]*", re.IGNORECASE)
    for text in texts:
        if word in text.lower() and (found := pattern.search(text)):
            start, end = max(0, found.start() - EXCERPT), found.end() + EXCERPT
            before, after = text[start : found.start()], text[found.end() : end]
            before = "…" + before.split(" ", 1)[-1] if start else before
            return before, found[0], after.rsplit(" ", 1)[0] + "…" if end < len(text) else after
    return None
