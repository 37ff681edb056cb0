"""The differences between two texts, word by word."""

import re
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

# Matching takes quadratic time at worst, so a longer changed stretch is shown as replaced whole.
MAX_WORDS = 4_000


class Piece(NamedTuple):
    change: Literal["same", "removed", "added"]
    text: str


def differences(old: str, new: str) -> list[Piece]:
    before, after = (re.findall(r"\S+|\s+", text) for text in (old, new))
    start = _shared(before, after)
    end = _shared(before[start:][::-1], after[start:][::-1])
    removed, added = before[start : len(before) - end], after[start : len(after) - end]
    pieces = [Piece("same", "".join(before[:start]))]
    if max(len(removed), len(added)) > MAX_WORDS:
        pieces += [Piece("removed", "".join(removed)), Piece("added", "".join(added))]
    else:
        for tag, i, j, k, m in SequenceMatcher(str.isspace, removed, added).get_opcodes():
            if tag == "equal":
                pieces.append(Piece("same", "".join(removed[i:j])))
            else:
                pieces += [Piece("removed", "".join(removed[i:j])), Piece("added", "".join(added[k:m]))]
    pieces.append(Piece("same", "".join(before[len(before) - end :])))
    return [piece for piece in pieces if piece.text]


def _shared(first: list[str], second: list[str]) -> int:
    """The length of the common beginning."""
    unequal = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(unequal, min(len(first), len(second)))
