"""A project's agreement: the paper's table, each label type, its packs, and the items behind a cell."""

from dataclasses import replace

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import path, reverse

from accounts.exports import FORMATS
from accounts.models import CURATORS, Member
from accounts.web import page, paginate, table_download, whole_number
from annotation.agreement import project
from annotation.agreement.display import report_context
from annotation.agreement.project import Scope, find_scheme
from annotation.agreement.tables import advice_sentence, build_paper_rows, qualify_unweighted


def _query(scope: Scope) -> str:
    query = QueryDict(mutable=True)
    query.update({name: str(row.pk) for name, row in [("round", scope.round), ("pack", scope.pack)] if row})
    query.setlist("annotator", list(map(str, scope.annotators)))
    return query.urlencode()


def _render(request: HttpRequest, template: str, scope: Scope, **context: object) -> HttpResponse:
    """Adds what the filters need, and the query strings that carry them from page to page."""
    context |= {
        "scope": scope,
        "query": _query(scope),
        "without_pack": _query(replace(scope, pack=None)),
        "without_annotators": _query(replace(scope, annotators=())),
        "rounds": scope.actor.project.rounds.all(),
        "names": project.annotator_names(scope.actor.project),
        "labellers": project.labellers(scope.actor.project),
        "reveal_pack": scope.pack,
        "formats": FORMATS,
    }
    return render(request, f"agreement/{template}.html", context)


@page(CURATORS)
def overview(request: HttpRequest, actor: Member) -> HttpResponse:
    scope = Scope.from_query(actor, request.GET)
    found = project.overview(scope)
    rows = [(scheme, report, advice_sentence(report)) for scheme, report in found.reports]
    table_rows = [(found.reports[row.report_index][0], row) for row in build_paper_rows(found.named_reports)]
    context = {"rows": rows, "table_rows": table_rows, "overall": found.overall, "hidden": found.hidden}
    return _render(request, "overview", scope, table=found.table("html"), **context)


@page(CURATORS)
def export(request: HttpRequest, actor: Member, format: str) -> HttpResponse:
    scope = Scope.from_query(actor, request.GET)
    table = project.overview(scope).table(format)
    return table_download(table, format, scope.build_filename(f"{actor.project.slug}-agreement"))


@page(CURATORS)
def label_type(request: HttpRequest, actor: Member, key: str) -> HttpResponse:
    scope, scheme = Scope.from_query(actor, request.GET), find_scheme(actor, key)
    report = project.scheme_report(scope, scheme)
    ids = {name: pk for pk, name in project.annotator_names(actor.project).items()}
    values = list(scheme.names)
    address = f"{reverse('agreement-items', args=[actor.project.slug, key])}?{_query(scope)}"
    if len(report.annotators) == 2:
        address += f"&first={ids[report.annotators[0]]}"
    context = report_context(
        report,
        lambda row, column: f"{address}&row={values[row]}&column={values[column]}",
        lambda pair: "?" + _query(replace(scope, annotators=[ids[name] for name in pair.annotators])),
    )
    return _render(request, "scheme", scope, scheme=scheme, hidden=scope.hidden(scheme), **context)


@page(CURATORS)
def export_pairs(request: HttpRequest, actor: Member, key: str, format: str) -> HttpResponse:
    scope = Scope.from_query(actor, request.GET)
    table = project.build_pairs_table(scope, find_scheme(actor, key), format)
    return table_download(table, format, scope.build_filename(f"{actor.project.slug}-{key}-pairs"))


@page(CURATORS)
def packs(request: HttpRequest, actor: Member, key: str) -> HttpResponse:
    scope, scheme = Scope.from_query(actor, request.GET), find_scheme(actor, key)
    shown = paginate(request, project.labelled_packs(scope, scheme))
    rows = project.pack_reports(scope, scheme, shown.rows)
    kappa_name = qualify_unweighted("κ", rows[0][1]) if rows else ""
    return _render(request, "packs", scope, scheme=scheme, page=shown, rows=rows, kappa_name=kappa_name)


@page(CURATORS)
def items(request: HttpRequest, actor: Member, key: str) -> HttpResponse:
    scope, scheme = Scope.from_query(actor, request.GET), find_scheme(actor, key)
    row, column = request.GET.get("row", ""), request.GET.get("column", "")
    first = whole_number(request.GET, "first")
    shown = paginate(request, project.cell_items(scope, scheme, row, column, first))
    return _render(request, "items", scope, scheme=scheme, page=shown, row=row, column=column, first=first)


urlpatterns = [
    path("agreement/", overview, name="agreement"),
    path("agreement/table/<slug:format>/", export, name="agreement-export"),
    path("agreement/schemes/<slug:key>/", label_type, name="agreement-scheme"),
    path("agreement/schemes/<slug:key>/pairs/<slug:format>/", export_pairs, name="agreement-pairs-export"),
    path("agreement/schemes/<slug:key>/packs/", packs, name="agreement-packs"),
    path("agreement/schemes/<slug:key>/items/", items, name="agreement-items"),
]
