"""Agreement in uploaded tables, and importing them as labels."""

from dataclasses import asdict, fields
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
from annotation.agreement.bundles import Destination, label_bundle
from annotation.agreement.forms import read_uploads
from annotation.agreement.tables import read_margin
from annotation.api.importing import PLAN_DIGEST_HELP
from annotation.formats.label_tables import Columns, LabelTable, open_tables, read_labels
from metrics.agreement.report import MARGIN
from metrics.agreement.results import Report


class TableAgreementBody(RootModel[Report]):
    pass


class LabelImportBody(RootModel[ImportSummary]):
    pass


def _names(help_text: str) -> serializers.ListField:
    return serializers.ListField(
        child=serializers.CharField(), default=list, max_length=5000, help_text=help_text
    )


class LabelTablesSerializer(serializers.Serializer[Any]):
    files = serializers.ListField(
        child=serializers.FileField(), help_text="CSV, TSV, xlsx or Label Studio JSON."
    )
    raters = _names("For a wide table: each annotator's column.")
    item = _names("The columns that identify an item.")
    annotator = serializers.CharField(default="", help_text="Without it, each file is one annotator's.")
    label = serializers.CharField(default="")  # type: ignore[assignment]  # DRF moves fields off the class.
    pack = serializers.CharField(default="", help_text="The column that groups related items.")
    order = _names("The labels of an ordered scale.")
    missing = _names("What a cell says when it means no label.")


class TableReportSerializer(LabelTablesSerializer):
    margin = serializers.FloatField(default=MARGIN)


class LabelImportSerializer(LabelTablesSerializer):
    scheme = serializers.CharField(default="", help_text="The id of one of the project's schemes.")
    new_scheme = serializers.CharField(default="", help_text="Or the name of one to make from the labels.")
    means = _names("Labels that the scheme spells otherwise, each as IN_TABLE=IN_SCHEME.")
    create_items = serializers.BooleanField(
        default=False, help_text="Create the items that the project lacks."
    )
    text = serializers.CharField(default="", help_text="The column with each item's wording.")
    preview = serializers.BooleanField(default=False, help_text="Say what would change, and change nothing.")
    plan_digest = serializers.CharField(default=None, help_text=PLAN_DIGEST_HELP)


def _read(given: dict[str, Any]) -> tuple[LabelTable, Columns]:
    asked = Columns(**{field.name: given[field.name] for field in fields(Columns)})
    tables, columns = open_tables(read_uploads(given["files"]), asked)
    return read_labels(tables, columns), columns


class TableAgreement(ProjectView[Any]):
    """Agreement in uploaded tables of labels. Nothing is stored."""

    access = {"POST": CURATORS}
    parser_classes = [MultiPartParser]

    @extend_schema(request=TableReportSerializer, responses=TableAgreementBody)
    def post(self, request: Request, **kwargs: Any) -> Response:
        given = parsed(TableReportSerializer, request.data)
        report = _read(given)[0].report(given["order"], read_margin(given["margin"]))
        return Response(TableAgreementBody(report).model_dump())


class LabelImport(ProjectView[Any]):
    """Imports tables of labels: all of them or none. Those that the project has already are skipped."""

    access = {"POST": CURATORS}
    parser_classes = [MultiPartParser]

    @extend_schema(request=LabelImportSerializer, responses=LabelImportBody)
    def post(self, request: Request, **kwargs: Any) -> Response:
        given = parsed(LabelImportSerializer, request.data)
        given["means"] = dict(pair.rpartition("=")[::2] for pair in given["means"])
        destination = Destination(**{field.name: given[field.name] for field in fields(Destination)})
        bundle = label_bundle(self.actor.project, *_read(given), destination)
        summary = import_bundle(
            self.actor, bundle, preview=given["preview"], plan_digest=given["plan_digest"]
        )
        return Response(asdict(summary))


urlpatterns = [
    path("agreement/upload/", TableAgreement.as_view()),
    path("agreement/import/", LabelImport.as_view()),
]
