"""The library, and the PDFs and text of its papers and of packs' papers."""

from dataclasses import asdict
from typing import Annotated, Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from pydantic import BaseModel, Field, RootModel
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import Detail, Listing, ProjectView, parsed
from accounts.errors import Refused
from accounts.models import CURATORS, PEOPLE, Member
from accounts.web import whole_number
from annotation.actions import library, pdfs
from annotation.api.importing import PLAN_DIGEST_HELP
from annotation.building.lists import LibraryFilterSerializer, filters, find_references
from annotation.formats.bibliography import read_bibliography
from annotation.formats.content import Strict
from annotation.formats.files import InputFile, validated
from annotation.library.identity import Citation
from annotation.library.quotes import Span
from annotation.library.serving import find_paper, send_pdf
from annotation.library.texts import paper_text
from annotation.models import Reference

_PDF = {(200, "application/pdf"): OpenApiTypes.BINARY}
_QUOTE = [OpenApiParameter("quote", str, description="A quotation to find.")]


class LibraryPaperSerializer(serializers.ModelSerializer[Reference]):
    authors = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Reference
        fields = [
            "id",
            *Citation.model_fields,
            "source",
            "revision",
            "shortlisted",
            "text_state",
            "text_note",
        ]


class OneFileSerializer(serializers.Serializer[Any]):
    file = serializers.FileField()


class BibliographySerializer(OneFileSerializer):
    preview = serializers.BooleanField(default=False, help_text="Say what would change, and change nothing.")
    plan_digest = serializers.CharField(default=None, help_text=PLAN_DIGEST_HELP)


class CitationChange(Citation):
    revision: int


class ChosenPapers(Strict):
    papers: list[Annotated[int, Field(ge=0, lt=2**63)]] = Field(max_length=10_000, description="Library ids.")


class Shortlisting(ChosenPapers):
    shortlisted: bool = True


class Shortlisted(BaseModel):
    changed: int


class LibraryImportResult(RootModel[library.LibrarySummary]):
    pass


class TextOfPaper(BaseModel):
    abstract: str
    pages: list[str]
    found: list[Span] = Field(description="Where the quotation stands. Page 0 is the abstract.")


def chosen(actor: Member, sent: ChosenPapers) -> QuerySet[Reference]:
    references = actor.project.references.filter(pk__in=sent.papers).order_by("pk")
    if missing := set(sent.papers).difference(references.values_list("pk", flat=True)):
        raise Refused(f"The library has no paper with the id {min(missing)}.")
    return references


def _file(sent: dict[str, Any]) -> InputFile:
    return InputFile.read(sent["file"].name, sent["file"])


def _text(request: Request, abstract: str, reference: Reference | None) -> Response:
    text = paper_text(abstract, reference)
    found = text.find(request.query_params.get("quote", ""))
    return Response(TextOfPaper(abstract=abstract, pages=text.pages[1:], found=found).model_dump())


class InLibrary(ProjectView[Reference]):
    serializer_class = LibraryPaperSerializer

    def get_queryset(self) -> QuerySet[Reference]:
        return self.actor.project.references.all()


@extend_schema_view(get=extend_schema(parameters=[LibraryFilterSerializer]))
class LibraryPapers(Listing[Reference]):
    """The project's candidate papers."""

    access = {"GET": CURATORS, "POST": CURATORS}
    serializer_class = LibraryPaperSerializer

    def get_queryset(self) -> QuerySet[Reference]:
        return find_references(
            self.actor, filters(LibraryFilterSerializer, self.request.query_params)
        ).order_by("pk")

    @extend_schema(request=Citation, responses={201: LibraryPaperSerializer})
    def post(self, request: Request, project: str) -> Response:
        """Adds one paper. A duplicate gets a 409."""
        reference = library.save_reference(self.actor, validated(Citation, request.data))
        return Response(LibraryPaperSerializer(reference).data, 201)


class OneLibraryPaper(InLibrary, Detail[Reference]):
    access = {"GET": CURATORS, "PUT": CURATORS, "DELETE": CURATORS}

    @extend_schema(request=CitationChange)
    def put(self, request: Request, project: str, pk: int) -> Response:
        """Replaces the paper's details. Packs keep their own wording of it."""
        fields = validated(CitationChange, request.data).model_dump()
        revision = fields.pop("revision")
        library.save_reference(self.actor, Citation(**fields), self.get_object(), revision=revision)
        return self.get(request)

    @extend_schema(parameters=[OpenApiParameter("revision", int, description="The revision that you read.")])
    def delete(self, request: Request, project: str, pk: int) -> Response:
        """Removes a paper that is in no pack. If it was edited after `revision`, this answers 409."""
        revision = whole_number(request.query_params, "revision") or None
        library.remove_reference(self.actor, self.get_object(), revision=revision)
        return Response(status=204)


class LibraryImport(InLibrary):
    access = {"POST": CURATORS}
    parser_classes = [MultiPartParser]

    @extend_schema(request=BibliographySerializer, responses=LibraryImportResult)
    def post(self, request: Request, project: str) -> Response:
        """Imports RIS, MEDLINE, BibTeX, CSL-JSON, CSV or xlsx, and merges duplicates."""
        sent = parsed(BibliographySerializer, request.data)
        summary = library.import_references(
            self.actor,
            read_bibliography(_file(sent)),
            preview=sent["preview"],
            plan_digest=sent["plan_digest"],
        )
        return Response(asdict(summary))


class Shortlist(InLibrary):
    access = {"POST": CURATORS}

    @extend_schema(request=Shortlisting, responses=Shortlisted)
    def post(self, request: Request, project: str) -> Response:
        """Puts papers on the shortlist, or takes them off."""
        sent = validated(Shortlisting, request.data)
        return Response(
            {"changed": library.shortlist(self.actor, chosen(self.actor, sent), listed=sent.shortlisted)}
        )


class LibraryPdf(InLibrary):
    access = {"GET": CURATORS, "PUT": CURATORS, "DELETE": CURATORS}
    parser_classes = [MultiPartParser]

    @extend_schema(responses=_PDF)
    def get(self, request: Request, project: str, pk: int) -> HttpResponse:
        return send_pdf(self.get_object().pk)

    @extend_schema(request=OneFileSerializer)
    def put(self, request: Request, project: str, pk: int) -> Response:
        """Attaches or replaces the PDF. It is read once the paper is shortlisted: watch `text_state`."""
        pdfs.attach_pdf(self.actor, self.get_object(), _file(parsed(OneFileSerializer, request.data)))
        return Response(LibraryPaperSerializer(self.get_object()).data)

    def delete(self, request: Request, project: str, pk: int) -> Response:
        pdfs.remove_pdf(self.actor, self.get_object())
        return Response(status=204)


class LibraryText(InLibrary):
    access = {"GET": CURATORS}

    @extend_schema(parameters=_QUOTE, responses=TextOfPaper)
    def get(self, request: Request, project: str, pk: int) -> Response:
        reference = self.get_object()
        return _text(request, reference.abstract, reference)


class PackPaperPdf(InLibrary):
    access = {"GET": PEOPLE, "PUT": CURATORS}
    parser_classes = [MultiPartParser]

    @extend_schema(responses=_PDF)
    def get(self, request: Request, project: str, pack: int, pk: int) -> HttpResponse:
        """An annotator gets it once the pack has been handed to them."""
        return send_pdf(find_paper(self.actor, pack, pk).reference_id)

    @extend_schema(request=OneFileSerializer)
    def put(self, request: Request, project: str, pack: int, pk: int) -> Response:
        """Attaches a PDF to a pack's paper, and answers with the paper's entry in the library."""
        file = _file(parsed(OneFileSerializer, request.data))
        reference = pdfs.attach_paper_pdf(self.actor, find_paper(self.actor, pack, pk), file)
        return Response(LibraryPaperSerializer(reference).data)


class PackPaperText(InLibrary):
    access = {"GET": PEOPLE}

    @extend_schema(parameters=_QUOTE, responses=TextOfPaper)
    def get(self, request: Request, project: str, pack: int, pk: int) -> Response:
        """An annotator gets it once the pack has been handed to them."""
        paper = find_paper(self.actor, pack, pk)
        return _text(request, paper.content["abstract"], paper.reference)


urlpatterns = [
    path("library/", LibraryPapers.as_view()),
    path("library/import/", LibraryImport.as_view()),
    path("library/shortlist/", Shortlist.as_view()),
    path("library/<int:pk>/", OneLibraryPaper.as_view()),
    path("library/<int:pk>/pdf/", LibraryPdf.as_view()),
    path("library/<int:pk>/text/", LibraryText.as_view()),
    path("packs/<int:pack>/papers/<int:pk>/pdf/", PackPaperPdf.as_view()),
    path("packs/<int:pack>/papers/<int:pk>/text/", PackPaperText.as_view()),
]
