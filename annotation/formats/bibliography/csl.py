"""CSL-JSON, as Zotero and citation processors write it."""

from collections.abc import Iterator

from accounts.errors import Refused
from annotation.formats.bibliography.draft import Draft, noted_pmid
from annotation.formats.files import InputFile
from annotation.formats.json_rows import json_rows


def read_csl(file: InputFile) -> Iterator[Draft]:
    for place, row in json_rows(file):
        wrapped = row.get("items") if isinstance(row, dict) else None
        if isinstance(wrapped, list):
            yield from (_draft(f"{file.name}, item {n}", item) for n, item in enumerate(wrapped, 1))
        else:
            yield _draft(place, row)


def _draft(place: str, item: object) -> Draft:
    if not isinstance(item, dict):
        raise Refused(f"{place}: a CSL-JSON record should be an object.")
    authors, issued = item.get("author") or [], item.get("issued")
    if isinstance(issued, dict):
        issued = issued.get("date-parts") or issued.get("raw") or issued.get("literal")
    return Draft(
        place,
        title=_text(item.get("title")),
        authors=[_name(author) for author in (authors if isinstance(authors, list) else [authors])],
        date=_text(issued),
        venue=_text(item.get("container-title") or item.get("publisher")),
        doi=_text(item.get("DOI") or item.get("doi")),
        pmid=_text(item.get("PMID")) or noted_pmid(_text(item.get("note"))),
        url=_text(item.get("URL") or item.get("url")),
        abstract=_text(item.get("abstract")),
    )


def _text(value: object) -> str:
    """Some writers wrap a value in a list, and a date is a list of lists."""
    while isinstance(value, list) and value:
        value = value[0]
    return str(value) if isinstance(value, str | int | float) else ""


def _name(author: object) -> str:
    if not isinstance(author, dict):
        return _text(author)
    particle, family, given = (
        _text(author.get(part)) for part in ("non-dropping-particle", "family", "given")
    )
    return _text(author.get("literal") or author.get("name")) or f"{particle} {family}, {given}"
