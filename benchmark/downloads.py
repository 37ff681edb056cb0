"""A release's file, exports and diffs, each as much of it as the actor may see."""

from collections.abc import Mapping
from typing import Any

import orjson
from django.http import Http404, HttpRequest, HttpResponseBase, StreamingHttpResponse
from django.utils.cache import get_conditional_response
from django.utils.http import content_disposition_header

from accounts.errors import Conflict, Refused
from accounts.models import Member
from accounts.queues import enqueue
from annotation.formats.canonical import canonical, sha256
from benchmark import deriving, tasks
from benchmark.access import gets_public_view, require_gold
from benchmark.exports import FORMATS, WRITER_VERSION, Format
from benchmark.exports.attribution import resolve_attribution
from benchmark.models import Derived, Release, ReleaseFile
from benchmark.notices import get_release_warnings

# From a file up to this size, making an export is quicker than waking a worker.
SMALL = 1_000_000
# Stored exports of one release and format that differ only in the attribution supplied.
MAX_VARIANTS = 4

_TYPES = {
    "json": "application/json",
    "zip": "application/zip",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def file_for(actor: Member, release: Release, *, public: bool = False) -> ReleaseFile:
    require_gold(actor, release)
    if public and not release.hidden:
        raise Refused(f"{release} has no hidden split, so its only file holds all the gold.")
    return release.file(public=public or gets_public_view(actor, release))


def get_format(kind: str) -> Format:
    if kind not in FORMATS:
        raise Http404(f"The formats are {', '.join(FORMATS)}.")
    return FORMATS[kind]


def export_for(
    actor: Member, release: Release, kind: str, attribution: Mapping[str, Any] | None = None
) -> Derived | None:
    """None while a worker is making it. `attribution` supplies a missing licence, url or creator."""
    export_format = get_format(kind)
    require_gold(actor, release)
    parameters = {
        "writer_version": WRITER_VERSION,
        "warnings": get_release_warnings(release),
        "attribution": resolve_attribution(
            release, attribution or {}, required=export_format.requires_attribution
        ),
    }
    return _derived(actor, release, kind, None, parameters)


def diff_for(actor: Member, old: Release, new: Release) -> dict[str, Any] | None:
    """A `Diff` as JSON, or None while a worker is making it."""
    derived = _derived(actor, new, Derived.DIFF, old, {})
    return dict(orjson.loads(derived.read())) if derived else None


def send(request: HttpRequest, release: Release, file: ReleaseFile | Derived) -> HttpResponseBase:
    kind, extension = (
        (f"-{file.kind}", FORMATS[file.kind].extension) if isinstance(file, Derived) else ("", "json")
    )
    marks = ("-withdrawn" if release.withdrawn else "") + ("-public" if file.public else "")
    name = release.filename(f"{marks}{kind}.{extension}")
    etag = f'"{file.sha256}"'
    response: HttpResponseBase | None = get_conditional_response(request, etag=etag)
    if response is None:
        response = StreamingHttpResponse(file.stream(), content_type=_TYPES[extension])
        response["Content-Disposition"] = str(content_disposition_header(as_attachment=True, filename=name))
        response["Content-Length"] = file.size
    response["ETag"], response["Cache-Control"] = etag, "private, no-cache"
    return response


def _derived(
    actor: Member, release: Release, kind: str, base: Release | None, parameters: dict[str, Any]
) -> Derived | None:
    sources = [file_for(actor, each) for each in (release, base) if each]
    rows = Derived.objects.defer("data")
    derived, new = rows.get_or_create(
        release=release,
        kind=kind,
        base=base,
        public=any(file.public for file in sources),
        parameters_hash=sha256(canonical(parameters)),
        defaults={"parameters": parameters},
    )
    if new:
        _delete_outdated_variants(derived)
    # Not only if new: the process that began it may have been killed.
    if not derived.sha256 and max(file.size for file in sources) <= SMALL:
        deriving.carry_out(derived.pk)
        derived = rows.get(pk=derived.pk)
    elif new:
        enqueue(tasks.derive, derived.pk)
    if derived.error:
        rows.filter(pk=derived.pk).delete()  # Asking again tries again.
        raise Conflict(derived.error)
    return derived if derived.sha256 else None


def _delete_outdated_variants(derived: Derived) -> None:
    """Keep the newest results that differ from `derived` only in attribution, and any that are unfinished."""
    variants = Derived.objects.filter(
        release=derived.release_id, kind=derived.kind, base=derived.base_id, public=derived.public
    ).defer("data")
    finished = variants.exclude(pk=derived.pk).exclude(sha256="")
    current = [
        pk
        for pk, parameters in finished.order_by("-pk").values_list("pk", "parameters")
        if "attribution" in parameters
        and parameters == derived.parameters | {"attribution": parameters["attribution"]}
    ]
    finished.exclude(pk__in=current[: MAX_VARIANTS - 1]).delete()
