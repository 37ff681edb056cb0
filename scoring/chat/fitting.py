"""Fitting a pack's papers into a model's context, and saying what was left out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pydantic import BaseModel

from scoring.chat.asking import Ask
from scoring.chat.outcomes import Unanswered
from scoring.chat.prompts import Prompt

ASSUMED_CONTEXT = 100_000  # tokens of prompt, for an endpoint that does not state its context
LEAST = 200  # characters of a text; with fewer, the model could tell nothing from it
MOST_PER_TOKEN = 10  # characters; spares the tokenizer what could never fit
CUT = " […the rest is left out]"


@dataclass(frozen=True)
class Fitted:
    prompt: Prompt
    shortened: dict[str, float]  # for each text that was cut, the share of it that the model is shown


def fit(
    ask: Ask, texts: Mapping[str, str], fill: Callable[[Mapping[str, str]], Prompt], shape: type[BaseModel]
) -> Fitted:
    """Cuts the longest texts, from their ends, to one common length: the greatest at which the prompt fits.

    Every text stays, and the model is told of each cut. The caller must report `shortened`.
    """

    def cut_to(length: int) -> Prompt:
        return fill({key: text[:length] + CUT if len(text) > length else text for key, text in texts.items()})

    def fits(length: int) -> bool:
        prompt = cut_to(length)
        spare = ask.spare_tokens(prompt, shape)
        return ask.count(prompt.text) <= ASSUMED_CONTEXT if spare is None else spare >= 0

    longest = max(map(len, texts.values()), default=0)
    low = high = min(longest, (ask.context_tokens or ASSUMED_CONTEXT) * MOST_PER_TOKEN)
    if not fits(high):
        low = min(LEAST, high)
        if not fits(low):
            raise Unanswered(
                "failed", "This does not fit the model's context, even with every paper shortened."
            )
        while high - low > low // 100 + 1:
            middle = (low + high) // 2
            low, high = (middle, high) if fits(middle) else (low, middle)
    return Fitted(cut_to(low), {key: low / len(text) for key, text in texts.items() if len(text) > low})
