"""Importing a file."""

from dataclasses import asdict
from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from pydantic import RootModel
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import ProjectView, parsed
from accounts.models import CURATORS
from annotation.actions.importing import ImportSummary, import_bundle
from annotation.formats.files import InputFile
from annotation.importing.changes import OnConflict
from annotation.importing.uploads import read_upload
from annotation.models import Pack

PLAN_DIGEST_HELP = "From a preview. If the import would no longer do what that showed, it gets a 409."


class ImportSerializer(serializers.Serializer[Any]):
    file = serializers.FileField()
    papers = serializers.FileField(required=False, help_text="ResearchBench's papers.jsonl.")
    mapping = serializers.CharField(
        default="", allow_blank=True, help_text="For MedEvidence, such as high=moderate, low=weak, ..."
    )
    preview = serializers.BooleanField(default=False, help_text="Say what would change, and change nothing.")
    on_conflict = serializers.ChoiceField([choice.value for choice in OnConflict], default="refuse")
    plan_digest = serializers.CharField(default=None, help_text=PLAN_DIGEST_HELP)


class ImportResult(RootModel[ImportSummary]):
    pass


class Imports(ProjectView[Pack]):
    access = {"POST": CURATORS}
    parser_classes = [MultiPartParser]

    @extend_schema(request=ImportSerializer, responses=ImportResult)
    def post(self, request: Request, project: str) -> Response:
        """Imports packs or hypothesis sets, whole or not at all. Sending a file twice adds nothing."""
        sent = parsed(ImportSerializer, request.data)
        files = {
            name: InputFile.read(sent[name].name, sent[name]) for name in sent.keys() & {"file", "papers"}
        }
        bundle = read_upload(self.actor.project, files["file"], files.get("papers"), sent["mapping"])
        on_conflict = OnConflict(sent["on_conflict"])
        summary = import_bundle(
            self.actor,
            bundle,
            preview=sent["preview"],
            on_conflict=on_conflict,
            plan_digest=sent["plan_digest"],
        )
        return Response(asdict(summary))


urlpatterns = [path("imports/", Imports.as_view())]
