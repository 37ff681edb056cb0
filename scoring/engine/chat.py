"""A local model as a chat backend. Decoding is held to the reply's schema, and is greedy by default."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
import torch
from llguidance import LLMatcher, LLTokenizer
from tokenizers import Tokenizer
from torch import Tensor
from transformers import AutoTokenizer

from accounts.errors import Refused
from scoring.chat.backend import CUT_OFF, Body, Reply, Request
from scoring.chat.endpoints import EndpointSettings
from scoring.engine.encoding import Prompt
from scoring.engine.loading import supports_bfloat16
from scoring.engine.reader import out_of_memory
from scoring.engine.scorer import Engine, load
from scoring.logit_types import Dtype, LogitSettings

if TYPE_CHECKING:
    from llguidance._lib import JsonCompileOptions

# With free white space, a small model can write blanks until its limit.
ONE_LINE: JsonCompileOptions = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False}
SHORTEST_REPLY = 16
NO_MEMORY = Reply("failed", message="Memory ran out on this prompt. Use a smaller model.", too_long=True)


class Vocabulary:
    """The model's tokenizer, as a conversation needs it."""

    def __init__(self, engine: Engine) -> None:
        # A copy of its own, because the engine's reads no control tokens.
        self._tokenizer = tokenizer = AutoTokenizer.from_pretrained(
            engine.reader.model.name_or_path, revision=engine.source.revision, trust_remote_code=False
        )
        if not tokenizer.chat_template:
            raise Refused(f"{engine.source.name} has no chat template. Choose an instruction-tuned model.")
        self._encoder: Tokenizer = tokenizer.backend_tokenizer
        self._encoder.no_truncation()
        self._encoder.no_padding()
        controls = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._controls = re.compile("|".join(map(re.escape, controls)) or "(?!)")
        listed = engine.reader.model.generation_config.eos_token_id
        ends = [tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])]
        self.ends = [end for end in dict.fromkeys(ends) if end is not None]
        size = max(len(engine.reader.head.layer.weight), len(tokenizer))
        self.guide = LLTokenizer(self._encoder.to_str(), n_vocab=size, eos_token=self.ends or None)

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self._encoder.encode(text, add_special_tokens=False).ids
        return ids

    def decode(self, ids: list[int]) -> str:
        text: str = self._encoder.decode(ids)
        return text

    def turn(self, text: str) -> str:
        """The user's turn and the start of the model's. A control token's name in the text stays text."""
        text = self._controls.sub(lambda found: f"&#{ord(found[0][0])};{found[0][1:]}", text)
        messages = [{"role": "user", "content": text}]
        return str(
            self._tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        )


_vocabularies: WeakKeyDictionary[Engine, Vocabulary] = WeakKeyDictionary()


class LocalChat:
    def __init__(self, endpoint: EndpointSettings) -> None:
        self.endpoint = endpoint
        # Not `auto`, whose limit on rounding is for logit scores and could rule out a model that fits.
        dtype: Dtype = "bfloat16" if supports_bfloat16() else "float32"
        engine = load(LogitSettings(model=endpoint.model, dtype=dtype)).engine
        if engine not in _vocabularies:
            _vocabularies[engine] = Vocabulary(engine)
        self.vocabulary, self.reader = _vocabularies[engine], engine.reader
        self.identity = f"{endpoint.model}@{engine.source.revision} ({dtype})"
        limits = (endpoint.context_tokens, engine.encoder.max_tokens)
        self.context_tokens = min(filter(None, limits), default=None)

    def count(self, text: str) -> int:
        return len(self.vocabulary.encode(text))

    def body(self, request: Request) -> Body:
        body: Body = {"model": self.endpoint.model, "messages": [{"role": "user", "content": request.text}]}
        if request.continuations:
            return body | {"continuations": list(request.continuations)}
        schema = request.schema if self.endpoint.send_schema else None
        temperature = self.endpoint.temperature or 0
        return body | {"max_tokens": request.max_tokens, "temperature": temperature, "schema": schema}

    def send(self, body: Body) -> Reply:
        turn = self.vocabulary.turn(body["messages"][0]["content"])
        try:
            return (
                self._weigh(turn, body["continuations"])
                if "continuations" in body
                else self._write(turn, body)
            )
        except (RuntimeError, MemoryError) as error:
            if not out_of_memory(error):
                raise
            return NO_MEMORY

    def close(self) -> None:
        """The engine keeps the model for the next run."""

    def _weigh(self, turn: str, continuations: list[str]) -> Reply:
        rows = [self.vocabulary.encode(turn + text) for text in continuations]
        if refusal := self._too_long(max(map(len, rows)), 0):
            return refusal
        # The tokens that all rows share have the same probability in each, which cancels.
        shared = next((i for i, ids in enumerate(zip(*rows, strict=False)) if len(set(ids)) > 1), None)
        start = min(map(len, rows)) - 1 if shared is None else shared
        prompts = [Prompt(np.array(row, dtype=np.int64), start) for row in rows]
        readings = self.reader.read(prompts, raw_only=False)
        losses = [readings[prompt].nll for prompt in prompts if prompt in readings]
        logs = [-float(loss.sum()) for loss in losses if loss is not None]
        if len(logs) < len(prompts):
            return NO_MEMORY
        if not np.isfinite(logs).all():
            return Reply("failed", message="The model's logits are not finite numbers.")
        text = json.dumps(dict(zip(continuations, logs, strict=True)), ensure_ascii=False)
        return Reply("ok", text=text, model=self.identity, input_tokens=start)

    def _write(self, turn: str, body: Body) -> Reply:
        ids = self.vocabulary.encode(turn)
        if refusal := self._too_long(len(ids), SHORTEST_REPLY):
            return refusal
        limit = body["max_tokens"]
        if self.context_tokens:
            limit = min(limit, self.context_tokens - len(ids))
        matcher = None
        if body["schema"]:
            grammar = LLMatcher.grammar_from_json_schema(body["schema"], defaults=ONE_LINE)
            matcher = LLMatcher(self.vocabulary.guide, grammar, log_level=0)
        with torch.inference_mode(), self._own_attention():
            written, finished = self._decode(ids, limit, matcher, body["temperature"])
        if matcher and matcher.is_error():
            return Reply(
                "failed", message=f"The reply could not be held to its schema: {matcher.get_error():.200}"
            )
        return Reply(
            "ok" if finished else "cut_off",
            text=self.vocabulary.decode(written),
            message="" if finished else CUT_OFF,
            model=self.identity,
            input_tokens=len(ids),
            output_tokens=len(written),
        )

    def _decode(
        self, ids: list[int], limit: int, matcher: LLMatcher | None, temperature: float
    ) -> tuple[list[int], bool]:
        written: list[int] = []
        unread, cache = list(ids), None
        while len(written) < limit:
            # Tokens that the schema leaves no choice about are read in one pass, not chosen one by one.
            new = matcher.compute_ff_tokens()[: limit - len(written)] if matcher else []
            if not new:
                row = torch.tensor([unread], device=self.reader.model.device)
                output = self.reader.model(input_ids=row, cache=cache, use_cache=True, logits_to_keep=1)
                unread, cache = [], output.cache
                new = [_choose(output.logits[0, -1].float().cpu(), matcher, temperature)]
                if new[0] in self.vocabulary.ends:
                    return written, True
            written += new
            unread += new
            if matcher and (not matcher.consume_tokens(new) or matcher.is_accepting()):
                return written, True
        return written, False

    def _too_long(self, tokens: int, reply: int) -> Reply | None:
        if self.context_tokens is None or tokens + reply <= self.context_tokens:
            return None
        message = (
            f"The prompt has {tokens:,} tokens, and the model reads {self.context_tokens:,} with its reply."
        )
        return Reply("failed", message=message, too_long=True)

    @contextmanager
    def _own_attention(self) -> Iterator[None]:
        """The engine's packed attention keeps no cache."""
        model = self.reader.model
        before = model.config._attn_implementation
        self.reader.use_own_attention()
        try:
            yield
        finally:
            model.set_attn_implementation(before)


def _choose(logits: Tensor, matcher: LLMatcher | None, temperature: float) -> int:
    if matcher:
        allowed = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)
        logits = logits.masked_fill(allowed[: len(logits)] == 0, -torch.inf)
    if temperature:
        return int((logits / temperature).softmax(0).multinomial(1))
    return int(logits.argmax())
