"""Reports' tables and charts as files, for pages and the API. Each carries its release's warnings."""

from collections.abc import Mapping

from django.http import Http404, HttpResponse

from accounts.web import download, table_download
from scoring.calbrief.tables import charts, tables
from scoring.charts import standalone
from scoring.ranking.tables import CHARTS, TABLES
from scoring.release_warnings import add_warnings_to_table
from scoring.units import Json


def ranking_table(report: Json, name: str, style: str, *, for_excel: bool = False) -> HttpResponse:
    table = add_warnings_to_table(_named(TABLES, name, "tables")(report, style == "csv"), report, style)
    return table_download(table, style, f"{name}-{report['ties']}-ties", for_excel=for_excel)


def ranking_chart(report: Json, name: str) -> HttpResponse:
    return _chart_file(_named(CHARTS, name, "charts")(report), name, report)


def briefing_table(report: Json, name: str, style: str, *, for_excel: bool = False) -> HttpResponse:
    table = _named(tables(report), name, "tables").export(flat=style == "csv")
    return table_download(add_warnings_to_table(table, report, style), style, name, for_excel=for_excel)


def briefing_chart(report: Json, name: str) -> HttpResponse:
    return _chart_file(_named(charts(report), name, "charts"), name, report)


def _chart_file(svg: str, name: str, report: Json) -> HttpResponse:
    return download(standalone(svg, report.get("release_warnings", [])), f"{name}.svg", "image/svg+xml")


def _named[T](options: Mapping[str, T], name: str, what: str) -> T:
    if name not in options:
        raise Http404(f"The {what} are: {', '.join(options) or 'none'}.")
    return options[name]
