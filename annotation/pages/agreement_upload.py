"""Agreement in uploaded tables, and importing them as labels.

The browser sends the files again with each step, so nothing is stored until they are imported.
"""

from dataclasses import replace

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django_htmx.http import HttpResponseClientRedirect

from accounts.errors import Refused, count
from accounts.exports import FORMATS
from accounts.models import CURATORS, Member
from accounts.web import page, table_download
from annotation.actions.importing import import_bundle
from annotation.agreement.bundles import Destination, label_bundle
from annotation.agreement.display import report_context
from annotation.agreement.forms import ColumnsForm, DestinationForm, ScaleForm, read_uploads
from annotation.agreement.tables import paper_table
from annotation.formats.label_tables import Columns, LabelTable, open_tables, read_labels

Context = dict[str, object]


@page(CURATORS, "GET POST")
def upload(request: HttpRequest, actor: Member) -> HttpResponse:
    if request.method == "GET":
        return render(request, "agreement/upload.html")
    context: Context = {"formats": FORMATS}
    try:
        if finished := _take_steps(request, actor, context):
            return finished
    except Refused as refusal:
        context["refusal"] = refusal
    return render(
        request, f"agreement/{'steps' if 'HX-Request' in request.headers else 'upload'}.html", context
    )


def _take_steps(request: HttpRequest, actor: Member, context: Context) -> HttpResponse | None:
    """Goes as far as the choices allow. Each step leaves in `context` what shows it."""
    data, step = request.POST, request.POST.get("step", "")
    fresh = step == "files" or "layout" not in data
    picked = [name for field in ("raters", "item", "annotator", "label") for name in data.getlist(field)]
    tables, known = open_tables(
        read_uploads(request.FILES.getlist("files")), Columns(), [] if fresh else picked
    )
    context["tables"] = tables
    context["columns"] = pickers = ColumnsForm(tables, known, None if fresh else data)
    if not pickers.is_valid():
        return None

    columns = pickers.columns()
    labels = read_labels(tables, columns)
    context["scale"] = scale = ScaleForm(labels.labels, data)
    if scale.missing():
        columns = replace(columns, missing=scale.missing())
        labels = read_labels(tables, columns)
    order = scale.order()
    context["destination"] = destination = DestinationForm(actor.project, tables, labels.labels, data)
    try:
        report = labels.report(order)
    except Refused as refusal:  # One person's labels have no agreement yet, but can be imported.
        context["refusal"] = refusal
    else:
        if step in FORMATS:
            return table_download(
                paper_table([(columns.label or "Labels", report)], None, step), step, "agreement"
            )
        context |= report_context(report)

    if step in ("preview", "import") and destination.is_valid():
        try:
            return _import(request, actor, context, labels, columns, destination.destination(order))
        except Refused as refusal:
            context["import_refusal"] = refusal
    return None


def _import(
    request: HttpRequest,
    actor: Member,
    context: Context,
    labels: LabelTable,
    columns: Columns,
    to: Destination,
) -> HttpResponse | None:
    bundle = label_bundle(actor.project, labels, columns, to)
    preview = import_bundle(actor, bundle, preview=True)
    context |= {"summary": preview, "previewed": preview.plan_digest}
    # A change to the choices, the files or the project since the preview gets a preview of its own.
    if request.POST["step"] != "import" or request.POST.get("previewed") != preview.plan_digest:
        return None
    summary = import_bundle(actor, bundle, plan_digest=preview.plan_digest)
    messages.success(request, f"Imported {count(summary.labels, 'label')} from {bundle.name}.")
    return HttpResponseClientRedirect(reverse("agreement", args=[actor.project.slug]))


urlpatterns = [path("agreement/upload/", upload, name="agreement-upload")]
