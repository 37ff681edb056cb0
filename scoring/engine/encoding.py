"""Each candidate is tokenised once, in its whole prompt, and found by character offsets."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tokenizers import Encoding, Tokenizer
from transformers import TokenizersBackend

from scoring.logit_types import LABEL, TEMPLATE, Failure, LogitSettings, SetInput

Ids = NDArray[np.int64]


class Unscorable(Exception):
    """One set cannot be scored. The others go on."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


@dataclass(frozen=True, eq=False)
class Prompt:
    """The tokens of a whole text, of which those from `start` on are scored."""

    ids: Ids
    start: int

    @property
    def targets(self) -> Ids:
        return self.ids[self.start :]


@dataclass(frozen=True)
class EncodedSet:
    """The prompts of a set's distinct candidates."""

    texts: list[str]
    prompts: list[Prompt]
    spans: list[Ids]  # for each prompt, [scored tokens, 2], in characters of the candidate
    context_free: list[Prompt]
    background_cut: int

    @property
    def all_prompts(self) -> list[Prompt]:
        return self.prompts + self.context_free


class Encoder:
    def __init__(self, tokenizer: TokenizersBackend, max_tokens: int | None) -> None:
        self.max_tokens = max_tokens
        self.leading = _leading_ids(tokenizer)
        self.bos = "".join(tokenizer.convert_ids_to_tokens(self.leading)) or None
        self._tokenizer: Tokenizer = tokenizer.backend_tokenizer
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        # "<s>" in a hypothesis is three characters, not a control token.
        self._tokenizer.encode_special_tokens = True

    def encode(self, item: SetInput, settings: LogitSettings) -> EncodedSet:
        texts = list(dict.fromkeys(item.candidates))
        # The longest text goes first, so that refusing an oversized set costs one tokenisation.
        background = self._fitted(item.background, item.question, max(texts, key=len), settings)
        encodings = self._tokenise(background, item.question, texts)
        while not self._fits(longest := max(encodings, key=len)):
            background = self._fitted(background, item.question, texts[encodings.index(longest)], settings)
            encodings = self._tokenise(background, item.question, texts)
        prompts, spans = self._prompts(encodings, len(_render(background, item.question, "")), settings)
        blind: list[Prompt] = []
        if settings.context_free:
            blind, _ = self._prompts(self._tokenise("", "", texts), len(_render("", "", "")), settings)
        return EncodedSet(texts, prompts, spans, blind, len(item.background) - len(background))

    def _tokenise(self, background: str, question: str, texts: list[str]) -> list[Encoding]:
        rendered = [_render(background, question, text) for text in texts]
        return list(self._tokenizer.encode_batch(rendered, add_special_tokens=False))

    def _prompts(
        self, encodings: list[Encoding], join: int, settings: LogitSettings
    ) -> tuple[list[Prompt], list[Ids]]:
        begin = join - len(LABEL) if settings.include_label else join
        prompts, spans = [], []
        for encoding in encodings:
            offsets = encoding.offsets
            # A token that straddles the join belongs to the candidate.
            first = bisect_left(offsets, True, key=lambda offset: offset[1] > begin)
            if not offsets or offsets[-1][1] <= join:
                message = "A candidate has no tokens for this model. Give it some text."
                raise Unscorable(Failure(code="no_tokens", message=message))
            prompts.append(Prompt(np.array(self.leading + encoding.ids), len(self.leading) + first))
            spans.append((np.array(offsets[first:]) - join).clip(min=0))
        return prompts, spans

    def _fits(self, encoding: Encoding) -> bool:
        return self.max_tokens is None or len(self.leading) + len(encoding) <= self.max_tokens

    def _fitted(self, background: str, question: str, text: str, settings: LogitSettings) -> str:
        """The background, or if cutting is allowed, as much of its beginning as leaves room for this text."""

        def tokenised(length: int) -> Encoding:
            return self._tokenise(background[:length], question, [text])[0]

        if self._fits(whole := tokenised(len(background))):
            return background
        if not self._fits(least := tokenised(0) if settings.cut_background else whole):
            raise Unscorable(self._too_long(least, settings))
        overflowing = bisect_left(range(len(background)), True, key=lambda n: not self._fits(tokenised(n)))
        return background[: overflowing - 1]

    def _too_long(self, longest: Encoding, settings: LogitSettings) -> Failure:
        size = f"{len(self.leading) + len(longest):,} tokens, and this model reads {self.max_tokens:,}"
        if settings.cut_background:
            message = (
                f"Even with no background, the longest candidate makes {size}. Use a model that reads more."
            )
        else:
            message = (
                f"With its longest candidate the set has {size}. "
                "Use a model that reads more, or allow cutting the background."
            )
        return Failure(code="too_long", message=message)


def _render(background: str, question: str, candidate: str) -> str:
    return TEMPLATE.format(background=background, question=question, candidate=candidate)


def _leading_ids(tokenizer: TokenizersBackend) -> list[int]:
    """What the tokenizer itself puts before a text, at most once. What it puts after is never wanted."""
    encoding = tokenizer.backend_tokenizer.encode("Background")
    return list(dict.fromkeys(encoding.ids[: encoding.special_tokens_mask.index(0)]))
