"""Whether two records are the same paper. Works without Django."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated
from urllib.parse import unquote

from pydantic import StringConstraints

from annotation.formats.content import Paper

# A title shorter than this, such as "Editorial", is shared by many papers.
DISTINCTIVE_TITLE = 25
# Only so many records that share a key are compared, which keeps a file of lookalikes from taking hours.
MAX_LOOKALIKES = 50

_DOI = re.compile(r"\b10\.\d{4,9}/\S+")
_ACCENT = re.compile("[\u0300-\u036f]")
_WORD = re.compile(r"[^\W_]+[+#]*")


class Citation(Paper):
    """A paper as the library describes it."""

    pmid: Annotated[str, StringConstraints(pattern=r"^[0-9]{0,12}$")] = ""


def plain(text: str) -> str:
    """Without letter case, accents or ligatures."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text))).casefold()


def bare_doi(text: str) -> str:
    """The DOI in a field or a link, or nothing."""
    found = _DOI.search(unquote(text) if "%" in text else text)
    return found[0].rstrip(".,;") if found else ""


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]


def title_key(title: str) -> str:
    return "".join(_WORD.findall(plain(title))) or title


class Identity:
    """What tells one paper from another."""

    def __init__(self, paper: Paper) -> None:
        self.paper = paper
        self.doi = bare_doi(paper.doi).lower()
        self.pmid = paper.pmid if isinstance(paper, Citation) else ""
        self.title = title_key(paper.title)

    @cached_property
    def keys(self) -> list[str]:
        """Two records of one paper share at least one."""
        facts = {"doi": self.doi, "pmid": self.pmid, "title": self.title}
        return [digest(f"{name} {value}") for name, value in facts.items() if value]

    @cached_property
    def surnames(self) -> set[str]:
        names = " ".join(author.split(",")[0] for author in self.paper.authors)
        return {word for word in _WORD.findall(plain(names)) if len(word) > 1}

    def matches(self, other: Identity) -> bool:
        if _differ(self.doi, other.doi) or _differ(self.pmid, other.pmid):
            return False
        strangers = bool(self.surnames and other.surnames and self.surnames.isdisjoint(other.surnames))
        if self.pmid and other.pmid:
            return True
        if self.doi and other.doi:
            # A book's chapters, or a meeting's abstracts, can share one DOI.
            return self.title == other.title or not strangers
        if self.title != other.title or _differ(self.paper.year, other.paper.year) or strangers:
            return False
        if len(self.title.encode()) >= DISTINCTIVE_TITLE:
            return True
        same_venue = not _differ(title_key(self.paper.venue), title_key(other.paper.venue))
        return same_venue and bool(self.surnames) == bool(other.surnames)


def _differ(one: object, other: object) -> bool:
    return bool(one and other and one != other)


class Catalogue:
    """Distinct papers, numbered from 0 in the order in which they came."""

    def __init__(self, citations: Iterable[Citation] = ()) -> None:
        self.citations: list[Citation] = []
        self.identities: list[Identity] = []
        self._by_key: dict[str, list[int]] = defaultdict(list)
        self._seen: dict[str, int] = {}
        for citation in citations:
            self._put(len(self.citations), citation, Identity(citation))

    def add(self, citation: Citation, identity: Identity) -> int:
        """The paper's number. A duplicate fills in what the first record lacked, and overwrites nothing."""
        number = self.find(identity)
        if number is None:
            return self._put(len(self.citations), citation, identity)
        known = self.citations[number]
        if lacking := {name: value for name, value in citation if value and not getattr(known, name)}:
            merged = known.model_copy(update=lacking)
            self._put(number, merged, Identity(merged))
        return number

    def find(self, identity: Identity) -> int | None:
        near = [number for key in identity.keys for number in self._by_key[key][:MAX_LOOKALIKES]]
        if (twin := self._seen.get(_signature(identity))) is not None:
            near.append(twin)
        return next((number for number in near if identity.matches(self.identities[number])), None)

    def _put(self, number: int, citation: Citation, identity: Identity) -> int:
        had = self.identities[number].keys if number < len(self.identities) else []
        self.citations[number : number + 1] = [citation]
        self.identities[number : number + 1] = [identity]
        self._seen[_signature(identity)] = number
        for key in set(identity.keys).difference(had):
            self._by_key[key].append(number)
        return number


def _signature(identity: Identity) -> str:
    return repr((identity.keys, identity.paper.year, identity.paper.authors[:1], identity.paper.venue))
