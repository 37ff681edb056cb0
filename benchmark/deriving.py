"""Makes an export or a diff from the bytes of releases."""

import io
import zipfile

import orjson
from django.db.models import QuerySet

from accounts.jobs import attempt
from annotation.formats.canonical import sha256
from benchmark import blobs
from benchmark.diff import diff
from benchmark.exports import FORMATS, Files
from benchmark.format import Document
from benchmark.models import Derived, Release


def unfinished() -> QuerySet[Derived]:
    return Derived.objects.filter(sha256="", error="")


def carry_out(pk: int) -> None:
    if refusal := attempt(unfinished(), pk, _derive):
        unfinished().filter(pk=pk).update(error=str(refusal))


def _derive(derived: Derived) -> None:
    def opened(release: Release) -> Document:
        return release.file(public=derived.public and release.hidden).parse()

    release = opened(derived.release)
    if derived.base:
        data = orjson.dumps(diff(opened(derived.base), release))
    else:
        chosen = FORMATS[derived.kind]
        release = release.model_copy(update=derived.parameters.get("attribution"))
        files = chosen.write(release.with_warnings(derived.parameters.get("warnings", [])))
        data = _zipped(files) if chosen.extension == "zip" else next(iter(files.values()))
    blobs.update(Derived, derived.pk, data=data, size=len(data), sha256=sha256(data))


def _zipped(files: Files) -> bytes:
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for path, data in files.items():
            # A ZipInfo has a fixed date, so the same files always give the same bytes.
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED, compresslevel=1)
    return out.getvalue()
