"""Scores token by token: stored compactly, and laid over a candidate's text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoring.logit_types import CandidateScore

_TOKEN = np.dtype([("start", "<u4"), ("end", "<u4"), ("nll", "<f4"), ("raw", "<f4")])


@dataclass(frozen=True)
class Piece:
    """A stretch of a candidate's text, with the mean scores of its tokens. None where it has no score."""

    text: str
    nll: float | None = None
    raw: float | None = None


def pack_tokens(candidates: Sequence[CandidateScore]) -> bytes:
    tokens = np.empty(sum(each.tokens for each in candidates), _TOKEN)
    for field, source in [("start", "starts"), ("end", "ends"), ("nll", "nll"), ("raw", "raw")]:
        lists = (getattr(each.per_token, source) or [np.nan] * each.tokens for each in candidates)
        tokens[field] = np.fromiter(chain.from_iterable(lists), _TOKEN[field])
    return tokens.tobytes()


def unpack_pieces(data: bytes, texts: Sequence[str], counts: Sequence[int]) -> list[list[Piece]]:
    """For each candidate, pieces that join to exactly its text. `counts` are their numbers of tokens."""
    parts: list[NDArray[Any]] = np.split(np.frombuffer(data, _TOKEN), np.cumsum(counts)[:-1])
    return [list(_pieces(text, tokens.tolist())) for text, tokens in zip(texts, parts, strict=True)]


def _pieces(text: str, tokens: list[tuple[int, int, float, float]]) -> Iterator[Piece]:
    # Tokens that share a character, as the bytes of a Chinese one do, make one piece.
    groups: list[list[tuple[int, int, float, float]]] = []
    for token in tokens:
        if groups and token[0] < groups[-1][-1][1]:
            groups[-1].append(token)
        elif token[1] > token[0]:
            groups.append([token])
    place = 0
    for group in groups:
        starts, ends, nll, raw = zip(*group, strict=True)
        if starts[0] > place:
            yield Piece(text[place : starts[0]])
        mean_nll = sum(nll) / len(group)
        yield Piece(
            text[max(place, starts[0]) : max(ends)],
            None if np.isnan(mean_nll) else mean_nll,
            sum(raw) / len(group),
        )
        place = max(place, *ends)
    if place < len(text):
        yield Piece(text[place:])
