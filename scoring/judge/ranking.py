"""Asking a model to rank one set. Neither the order nor the ids that it sees say which candidate is true."""

import random
from collections.abc import Sequence
from functools import cache
from typing import TypedDict

from pydantic import BaseModel

from scoring.chat.asking import Ask
from scoring.chat.prompts import Family, Plain, Template
from scoring.chat.replies import list_of, one_of, with_fields

TOP = 5
MAX_SHUFFLES = 10
REPLY_TOKENS = 30

PROMPT = Family(
    name="judge",
    title="Hypothesis judge",
    fields={
        "background": "What was known before the study.",
        "question": "The research question.",
        "candidates": "Every candidate, shuffled, each under an id such as H3.",
        "top": "How many to rank: five, or all of a smaller set.",
    },
    optional=frozenset({"background", "top"}),
    versions={
        "v1": """You are judging scientific hypotheses. One of the candidates below is the hypothesis that \
researchers went on to confirm. The others are not.

Background:
{{background}}

Research question:
{{question}}

Candidates:
{{candidates}}

Rank the {{top}} candidates that are most likely to be the confirmed hypothesis, the most likely first. \
Judge the science. The order of the candidates is random. Give {{top}} different ids."""
    },
)


class Showing(TypedDict):
    """A set as the judge is shown it."""

    background: str
    question: str
    candidates: list[str]


class Ranking(BaseModel):
    ranking: list[str]


def shuffled(set_id: str, texts: Sequence[str], seed: int, shuffle: int) -> list[int]:
    """The candidates' indexes, in the order shown. It depends on their wording, not on their stored order."""
    # Python keeps random() the same across its versions, and makes no such promise for shuffle().
    chance = random.Random(f"{seed} {shuffle} {set_id}")
    by_wording = sorted(range(len(texts)), key=texts.__getitem__)
    return sorted(by_wording, key=lambda _: chance.random())


def rank(ask: Ask, template: Template, showing: Showing) -> list[int]:
    """The places of the judge's top candidates in the order shown, best first."""
    ids = _ids(len(showing["candidates"]))
    prompt = template.fill(
        background=showing["background"],
        question=showing["question"],
        candidates=dict(zip(ids, showing["candidates"], strict=True)),
        top=Plain(min(TOP, len(ids))),
    )
    return [ids.index(name) for name in ask(prompt, _shape(len(ids)), _all_different).require().ranking]


def _ids(size: int) -> tuple[str, ...]:
    return tuple(f"H{number}" for number in range(1, size + 1))


@cache
def _shape(size: int) -> type[Ranking]:
    top = min(TOP, size)
    return with_fields(Ranking, ranking=list_of(one_of(_ids(size)), top, least=top))


def _all_different(reply: Ranking) -> None:
    if len(set(reply.ranking)) < len(reply.ranking):
        raise ValueError("The ranking names a candidate twice.")
