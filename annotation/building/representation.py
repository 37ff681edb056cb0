"""A pack as the API shows it. Subjects go from PostgreSQL to the response without being parsed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import orjson
from django.db.models import F, QuerySet
from django.http import HttpResponse
from rest_framework import serializers

from accounts.database import fetch, id_array
from annotation.models import Pack, Subject
from annotation.models.packs import KIND_ORDER

_SUBJECTS = """
SELECT pack_id, kind, position, id, key, origin, reference_id, content::text FROM annotation_subject
WHERE pack_id = ANY(%(packs)s) AND NOT removed
"""


class PackSubjectSerializer(serializers.ModelSerializer[Subject]):
    class Meta:
        model = Subject
        fields = ["id", "kind", "key", "origin", "reference", "content"]


class PackSummarySerializer(serializers.ModelSerializer[Pack]):
    signer = serializers.CharField(allow_null=True)

    class Meta:
        model = Pack
        fields = [
            *("id", "key", "is_set", "question", "title", "discipline", "details", "origin", "revision"),
            *("archived", "built_here", "signer", "signed_at"),
        ]


class WholePackSerializer(PackSummarySerializer):
    subjects = PackSubjectSerializer(many=True)

    class Meta(PackSummarySerializer.Meta):
        fields = [*PackSummarySerializer.Meta.fields, "subjects"]


def summaries(packs: QuerySet[Pack]) -> QuerySet[Any, Any]:
    fields = PackSummarySerializer.Meta.fields
    rows: QuerySet[Any, Any] = packs.annotate(signer=F("signed_by__name")).values(*fields)
    return rows


def with_subjects(packs: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    rows = fetch(_SUBJECTS, {"packs": id_array(pack["id"] for pack in packs)})
    rows.sort(key=lambda row: (KIND_ORDER[row[1]], row[2]))
    subjects = defaultdict(list)
    for pack_id, kind, _, pk, key, origin, reference, content in rows:
        naming = {"id": pk, "kind": kind, "key": key, "origin": origin, "reference": reference}
        subjects[pack_id].append(naming | {"content": orjson.Fragment(content)})
    return [pack | {"subjects": subjects[pack["id"]]} for pack in packs]


def as_response(body: object, status: int = 200) -> HttpResponse:
    return HttpResponse(orjson.dumps(body, option=orjson.OPT_UTC_Z), "application/json", status=status)


def pack_response(pack: Pack, status: int = 200) -> HttpResponse:
    return as_response(with_subjects([summaries(Pack.objects.all()).get(pk=pack.pk)])[0], status)
