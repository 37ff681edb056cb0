"""Exports from reference managers and literature databases. The format is told from the content."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from accounts.collector import without_collector
from accounts.errors import Refused, TooLarge
from annotation.formats.bibliography.bibtex import read_bibtex
from annotation.formats.bibliography.csl import read_csl
from annotation.formats.bibliography.draft import Draft
from annotation.formats.bibliography.spreadsheet import read_rows
from annotation.formats.bibliography.tagged import read_medline, read_ris
from annotation.formats.files import InputFile, Problems
from annotation.formats.tables import plain_number
from annotation.formats.workbooks import is_workbook
from annotation.library.identity import Citation, bare_doi

MAX_RECORDS = 100_000

Reader = Callable[[InputFile], Iterator[Draft]]

_SIGNS: list[tuple[str, re.Pattern[str], Reader]] = [
    ("CSL-JSON", re.compile(r'\A\s*(\[\s*[{\]]|\{\s*")'), read_csl),
    ("MEDLINE", re.compile(r"(\A|[\r\n])PMID- "), read_medline),
    ("RIS", re.compile(r"(\A|[\r\n])[ \t]*TY {1,2}- "), read_ris),
    ("BibTeX", re.compile(r"(\A|[\r\n])[ \t]*@\w+ ?[{(]"), read_bibtex),
]
_MARKUP = re.compile(r"</?(?:i|b|em|strong|su[bp]|inf|sc|span|jats:\w+)(?: [\w-]+=\"[^<>\"]*\")*>")
_ENTITY = re.compile(r"&#?\w{2,8};")
_YEAR = re.compile(r"(?<!\d)(1[5-9]\d\d|20\d\d)(?=(?:\d{4})?(?!\d))")
_NO_ABSTRACT = "[no abstract available]"


@dataclass
class Bibliography:
    name: str
    format: str
    citations: list[Citation] = field(default_factory=list)
    untitled: list[str] = field(default_factory=list)  # Where the records without a title stand.


@without_collector()
def read_bibliography(file: InputFile) -> Bibliography:
    name, reader = _recognise(file)
    found, problems = Bibliography(file.name, name), Problems()
    for number, draft in enumerate(reader(file), 1):
        if number > MAX_RECORDS:
            raise TooLarge(f"{file.name} has more than {MAX_RECORDS:,} records. Export it in parts.")
        fields = _tidy(draft)
        if not fields["title"]:
            found.untitled.append(draft.place)
        elif citation := problems.validate(Citation, fields, draft.place):
            found.citations.append(citation)
    problems.refuse_if_any()
    if not found.citations:
        raise Refused(f"{file.name} was read as {name}, and has no record with a title.")
    return found


def _recognise(file: InputFile) -> tuple[str, Reader]:
    if is_workbook(file):
        return "xlsx", read_rows
    head = file.text()[:20_000]
    # The earliest sign wins, since an abstract or a note may hold a line of another format.
    signs = [(found.start(), name, reader) for name, sign, reader in _SIGNS if (found := sign.search(head))]
    if not signs or head.count('"', 0, min(signs)[0]) % 2:
        return "CSV", read_rows
    return min(signs)[1:]


def _tidy(draft: Draft) -> dict[str, object]:
    year = _YEAR.search(draft.date)
    abstract = _text(draft.abstract)
    linked = bare_doi(draft.url) if "doi.org/" in draft.url else ""
    return {
        "title": _text(draft.title),
        "authors": [name for author in draft.authors if (name := _text(author).strip(" ,;"))],
        "year": int(year[1]) if year else None,
        "venue": _text(draft.venue),
        # A short DOI, 10/abc, is kept only if the link does not give the full one.
        "doi": bare_doi(draft.doi) or linked or (draft.doi.strip() if draft.doi.startswith("10/") else ""),
        "pmid": _pmid(draft.pmid),
        "url": draft.url.strip(),
        "abstract": "" if abstract.lower() == _NO_ABSTRACT else abstract,
    }


def _pmid(cell: str) -> str:
    """A spreadsheet takes it for a quantity, and may group its digits. One that was rounded is no use."""
    text = plain_number(unicodedata.normalize("NFKC", cell).strip())
    found = re.fullmatch(r"(?:pmid:? *)?([0-9]{1,12}|[0-9]{1,3}(?:[,. '][0-9]{3}){1,3})", text.lower())
    return re.sub(r"\D", "", found[1]).lstrip("0") if found else ""


def _text(value: str) -> str:
    unmarked = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _MARKUP.sub("", value))
    return " ".join(unicodedata.normalize("NFC", unmarked).split())
