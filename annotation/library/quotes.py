"""Finds a quotation in a paper, whatever typesetting did to it. Works without Django."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

_IGNORED_CATEGORIES = {"Cc", "Cf", "Mn", "Pd", "Pf", "Pi", "Sk", "Zl", "Zp", "Zs"}
_IGNORED = "'\"‚„−"
# A dash before a digit may be a minus or a range, so unlike a hyphen it has to match.
_SIGN = re.compile(r"[-‐‑‒–—−](?=\s*\d)")
_ELLIPSIS = re.compile(r"\[?(?:…|\. ?\. ?\.)\]?")


class _Folding(dict[int, str]):
    """What is compared of each character: ligatures spelt out, and no case, accent, space or hyphen."""

    def __missing__(self, code: int) -> str:
        parts = unicodedata.normalize("NFKD", chr(code)).casefold()
        kept = (c for c in parts if c not in _IGNORED and unicodedata.category(c) not in _IGNORED_CATEGORIES)
        return self.setdefault(code, "".join(kept))


_FOLDING = _Folding()


def _signed(text: str) -> str:
    return _SIGN.sub("\ue000", text)


def fold(text: str) -> str:
    return _signed(text).translate(_FOLDING)


@dataclass(frozen=True)
class Span:
    """Characters of one page. Page 0 is the abstract."""

    page: int
    start: int
    end: int


class PaperText:
    """An abstract and the pages of the full text, either of which may be empty."""

    def __init__(self, abstract: str = "", pages: Sequence[str] = ()) -> None:
        self.pages = [abstract, *pages]

    @cached_property
    def _folded(self) -> list[str]:
        return [fold(page) for page in self.pages]

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(map(len, self._folded))]

    @cached_property
    def _whole(self) -> str:
        return "".join(self._folded)

    def contains(self, quote: str) -> bool:
        # A passage that was selected in the paper is usually there letter for letter.
        verbatim = fold(quote).strip(".") and any(quote in page for page in self.pages)
        return bool(verbatim or self._ranges(quote, 0))

    def find(self, quote: str, page: int = 0) -> list[Span]:
        """Where it stands, from `page` on if it is there: a span per page and per part around an ellipsis."""
        start = self._starts[page] if page < len(self.pages) else 0
        ranges = self._ranges(quote, start) or self._ranges(quote, 0)
        return [span for low, high in ranges for span in self._spans(low, high)]

    def _ranges(self, quote: str, start: int) -> list[tuple[int, int]]:
        # People end a quotation with a full stop where the sentence went on.
        for parts in ([quote], [part.strip().rstrip(".,;:。，") for part in _ELLIPSIS.split(quote)]):
            ranges, position = [], start
            for part in filter(None, map(fold, parts)):
                position = self._whole.find(part, position)
                if position < 0:
                    break
                ranges.append((position, position := position + len(part)))
            else:
                return ranges
        return []

    def _spans(self, low: int, high: int) -> list[Span]:
        spans = []
        for page in range(bisect_right(self._starts, low) - 1, bisect_left(self._starts, high)):
            if self._folded[page]:
                ends = list(accumulate(len(_FOLDING[ord(c)]) for c in _signed(self.pages[page])))
                first, last = max(low - self._starts[page], 0), min(high - self._starts[page], ends[-1])
                spans.append(Span(page, bisect_right(ends, first), bisect_left(ends, last) + 1))
        return spans
