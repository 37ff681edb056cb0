"""BibTeX and BibLaTeX."""

import logging
import re
from collections.abc import Iterator
from functools import lru_cache

from bibtexparser.entrypoint import parse_string
from bibtexparser.middlewares.names import split_multiple_persons_names
from bibtexparser.model import Entry
from pylatexenc.latex2text import LatexNodes2Text

from annotation.formats.bibliography.draft import Draft
from annotation.formats.files import InputFile, Problems

# Both libraries log what they cannot read, and the refusal says it better.
for _library in ("bibtexparser", "pylatexenc"):
    logging.getLogger(_library).setLevel(logging.ERROR)

_LATEX = LatexNodes2Text(keep_braced_groups=False)
_ESCAPED = re.compile(r"\\([%&_#$])")
_BRACE = re.compile(r"(?<!\\)[{}]")
_FORMULA = re.compile(r"(?<!\\)\$(?=[^\s$])([^$]{1,200})(?<=[^\s\\])\$(?!\d)")
# A command with its arguments. Only these go through the LaTeX parser, which is slow.
_COMMAND = re.compile(
    r"""\\(?:[`'^"~=.]|[cvuHkr] )(?:[a-zA-Z]|\\[ij]\b ?)"""
    r"""|\\(?:[`'^"~=.]|[a-zA-Z]+ ?)(?:\{[^{}]{0,300}\})?"""
)
# The parser knows neither, and they carry the meaning of "p < 0.05".
_COMPARISONS = {r"\textless": "<", r"\textgreater": ">"}


def read_bibtex(file: InputFile) -> Iterator[Draft]:
    library = parse_string(file.text().replace("\xa0", " "))
    entries, problems = list(library.entries), Problems()
    strings = {string.key: string.value for string in library.strings}
    for failed in library.failed_blocks:
        # Two papers often get the same key. The parser sets the second aside, with its braces still on.
        repeated = failed.ignore_error_block
        if isinstance(repeated, Entry):
            for field in repeated.fields:
                enclosed = field.value.startswith(('"', "{"))
                field.value = field.value[1:-1] if enclosed else strings.get(field.value, field.value)
            entries.append(repeated)
        elif repeated is None:
            place = f"{file.name}, line {(failed.start_line or 0) + 1}"
            problems.add(place, "", "this entry is not valid BibTeX. Look for a missing brace or comma")
    problems.refuse_if_any()
    for entry in sorted(entries, key=lambda entry: entry.start_line or 0):
        yield _draft(f"{file.name}, line {(entry.start_line or 0) + 1}", entry)


def _draft(place: str, entry: Entry) -> Draft:
    # The parser takes a comment between two fields for part of the second one's name.
    fields = {field.key.rpartition("\n")[2].strip().lower(): str(field.value) for field in entry.fields}

    def first(*names: str) -> str:
        return next((fields[name] for name in names if fields.get(name)), "")

    authors = split_multiple_persons_names(first("author"))
    return Draft(
        place,
        title=_plain(first("title")),
        authors=[_plain(author) for author in authors if author != "others"],
        date=first("year", "date"),
        venue=_plain(first("journal", "journaltitle", "booktitle", "school", "publisher")),
        doi=_literal(first("doi")),
        pmid=first("eprint") if first("eprinttype").lower() == "pubmed" else first("pmid"),
        url=_literal(first("url")),
        abstract=_plain(first("abstract")),
    )


def _literal(latex: str) -> str:
    return _ESCAPED.sub(r"\1", _BRACE.sub("", latex))


def _plain(latex: str) -> str:
    text = _FORMULA.sub(r"{\1}", latex)
    for command, sign in _COMPARISONS.items():
        text = text.replace(command, sign)
    text = re.sub(r"(?<=\w)~(?=\w)", " ", text).replace("---", "—").replace("--", "–")
    text = _COMMAND.sub(lambda command: _convert(command[0]), text)
    return _literal(text).replace("``", "“").replace("''", "”")


@lru_cache(maxsize=10_000)
def _convert(command: str) -> str:
    # Exports leave a percent sign bare, where LaTeX would take it for a comment.
    try:
        text = _LATEX.latex_to_text(re.sub(r"(?<!\\)([%&])", r"\\\1", command))
    except LookupError, AttributeError, TypeError, ValueError:  # It lacks an argument.
        text = ""
    # What the parser makes nothing of keeps its argument.
    return str(text) if text and "%s" not in text else command.partition("{")[2].rstrip("}")
