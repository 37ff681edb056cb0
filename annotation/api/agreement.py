"""A project's agreement."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, Field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import Listing, ProjectView
from accounts.exports import FORMATS
from accounts.models import CURATORS
from accounts.web import table_download, whole_number
from annotation.agreement import project
from annotation.agreement.project import Scope, find_scheme
from annotation.models import Item, Label, Pack
from metrics.agreement.results import Report
from metrics.resampling import Estimate

SCOPE = [
    OpenApiParameter("round", int, description="Only the items of this round."),
    OpenApiParameter("pack", int, description="Only the items of this pack."),
    OpenApiParameter("annotator", int, many=True, explode=True, description="Only these members' labels."),
    OpenApiParameter("margin", float, description="The half-width that `items_needed` aims at. Default 0.1."),
]
FORMAT = OpenApiParameter("style", str, OpenApiParameter.PATH, enum=list(FORMATS))
TABLE = {(200, format.content_type.split(";")[0]): OpenApiTypes.STR for format in FORMATS.values()}


class SchemeAgreementBody(BaseModel):
    scheme: str
    name: str
    report: Report


class AgreementBody(BaseModel):
    n: int
    exact_agreement: Estimate
    hidden: int = Field(description="Items with two labels that are left out because you may yet label them.")
    scope: str = Field(
        description="The filters and other limits on the labels counted, in words. May be empty."
    )
    schemes: list[SchemeAgreementBody]


class PackAgreementBody(BaseModel):
    id: int
    key: str
    report: Report


class PackAgreementPage(BaseModel):
    count: int
    next: str | None
    previous: str | None
    results: list[PackAgreementBody]


class _ScopedView(ProjectView[Any]):
    access = {"GET": CURATORS}

    def scope(self) -> Scope:
        return Scope.from_query(self.actor, self.request.query_params)


class Agreement(_ScopedView):
    """Agreement before adjudication, overall and for each label type, with every pair of annotators.

    Coefficients are unweighted, except `linear_kappa`, `quadratic_kappa` and `krippendorff_alpha_ordinal`.
    """

    @extend_schema(parameters=SCOPE, responses=AgreementBody)
    def get(self, request: Request, **kwargs: Any) -> HttpResponse:
        found = project.overview(self.scope(), list_pairs=True)
        schemes = [
            SchemeAgreementBody(scheme=s.key, name=s.name, report=report) for s, report in found.reports
        ]
        n, agreement = found.overall
        body = AgreementBody(
            n=n,
            exact_agreement=agreement,
            hidden=found.hidden,
            scope=found.scope_description,
            schemes=schemes,
        )
        return HttpResponse(body.model_dump_json(), content_type="application/json")


class AgreementTable(_ScopedView):
    """The table for a paper: a row per label type, and one overall."""

    @extend_schema(parameters=[*SCOPE, FORMAT], responses=TABLE)
    def get(self, request: Request, style: str, **kwargs: Any) -> HttpResponse:
        scope = self.scope()
        return table_download(project.overview(scope).table(style), style, scope.build_filename("agreement"))


class AgreementPairsTable(_ScopedView):
    """A table with a row per pair of annotators."""

    @extend_schema(parameters=[*SCOPE, FORMAT], responses=TABLE)
    def get(self, request: Request, key: str, style: str, **kwargs: Any) -> HttpResponse:
        scope = self.scope()
        table = project.build_pairs_table(scope, find_scheme(self.actor, key), style)
        return table_download(table, style, scope.build_filename(f"{key}-pairs"))


class AgreementByPack(_ScopedView):
    """One label type's agreement in each pack."""

    @extend_schema(parameters=[*SCOPE, OpenApiParameter("page", int)], responses=PackAgreementPage)
    def get(self, request: Request, key: str, **kwargs: Any) -> Response:
        scope, scheme = self.scope(), find_scheme(self.actor, key)
        packs: list[Pack] = list(self.paginate_queryset(project.labelled_packs(scope, scheme)) or ())
        reports = project.pack_reports(scope, scheme, packs)
        return self.get_paginated_response(
            [
                PackAgreementBody(id=pack.pk, key=pack.key, report=report).model_dump()
                for pack, report in reports
            ]
        )


class ComparedLabelSerializer(serializers.ModelSerializer[Label]):
    class Meta:
        model = Label
        fields = ["annotator", "value", "note"]


class ComparedItemSerializer(serializers.ModelSerializer[Item]):
    pack = serializers.CharField(source="pack.key")
    subject = serializers.CharField(source="subject.key")
    text = serializers.CharField(source="subject")
    labels = ComparedLabelSerializer(source="compared", many=True)

    class Meta:
        model = Item
        fields = ["id", "pack", "subject", "text", "labels"]


@extend_schema(
    parameters=[
        *SCOPE,
        OpenApiParameter("row", str, required=True, description="A label's id."),
        OpenApiParameter("column", str, required=True, description="A label's id."),
        OpenApiParameter("first", int, description="The member who gave the row's label. Default anyone."),
    ]
)
class AgreementCellItems(_ScopedView, Listing[Item]):
    """The items in one cell of a confusion table."""

    serializer_class = ComparedItemSerializer
    queryset = Item.objects.none()

    def get_queryset(self) -> QuerySet[Item]:
        query, scheme = self.request.query_params, find_scheme(self.actor, self.kwargs["key"])
        cell = query.get("row", ""), query.get("column", ""), whole_number(query, "first")
        return project.cell_items(self.scope(), scheme, *cell)


urlpatterns = [
    path("agreement/", Agreement.as_view()),
    path("agreement/table/<slug:style>/", AgreementTable.as_view()),
    path("agreement/schemes/<slug:key>/pairs/<slug:style>/", AgreementPairsTable.as_view()),
    path("agreement/schemes/<slug:key>/packs/", AgreementByPack.as_view()),
    path("agreement/schemes/<slug:key>/items/", AgreementCellItems.as_view()),
]
