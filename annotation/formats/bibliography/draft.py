"""One record, as its file words it."""

import re
from dataclasses import dataclass

_NOTED_PMID = re.compile(r"\bPMID: ?(\d+)")


@dataclass(frozen=True)
class Draft:
    place: str
    title: str
    authors: list[str]
    date: str
    venue: str
    doi: str
    pmid: str
    url: str
    abstract: str


def noted_pmid(note: str) -> str:
    """Zotero keeps a PMID in a free-text field."""
    found = _NOTED_PMID.search(note)
    return found[1] if found else ""
