"""`Ask`, which is all that the code of a unit knows of the model."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from pydantic import BaseModel

from scoring.chat.backend import Reply, Request, Sizer
from scoring.chat.endpoints import EndpointSettings
from scoring.chat.outcomes import Answer
from scoring.chat.prompts import Prompt, escaped
from scoring.chat.replies import CorrectableReplyError, Schema, parse, schema_of
from scoring.chat.schemas import compact_schema, relax_schema

# Raises ValueError on a reply's text that is no answer. Otherwise returns a note of what was trimmed.
Validator = Callable[[str], str]
Exchange = Callable[[Request, Validator], Reply]

TURN_TOKENS = 48  # what a chat template adds around a prompt


class Ask:
    def __init__(self, endpoint: EndpointSettings, sizer: Sizer, exchange: Exchange) -> None:
        self.endpoint = endpoint
        self.context_tokens = sizer.context_tokens
        self.count = sizer.count  # tokens: exact for a local model, else erring high
        self._exchange = exchange

    def __call__[Model: BaseModel](
        self, prompt: Prompt, shape: type[Model], check: Callable[[Model], object] | None = None
    ) -> Answer[Model]:
        """`check` raises ValueError on a reply that has the right shape and is still no answer."""

        def read(text: str, changes: list[str]) -> Model:
            value = parse(text, shape, changes)
            try:
                if check:
                    check(value)
            except ValueError as error:
                raise CorrectableReplyError(str(error)) from None
            return value

        schema = self._get_schema(shape)
        text = _with_schema(prompt, schema)
        enforced_schema = relax_schema(schema, self.endpoint.schema_limits)
        return self._answer(Request(prompt.name, text, self._reply_limit(text), enforced_schema), read)

    def probabilities(self, prompt: Prompt, continuations: Sequence[str]) -> Answer[dict[str, float]]:
        """A local model's chance of starting its reply with each text, if it starts with one of them."""

        def read(text: str, changes: list[str]) -> dict[str, float]:
            logs: dict[str, float] = json.loads(text)
            weights = {label: math.exp(log - max(logs.values())) for label, log in logs.items()}
            return {label: weight / sum(weights.values()) for label, weight in weights.items()}

        if not self.endpoint.is_local:
            return Answer("failed", message="Only a local model gives the probabilities of labels.")
        return self._answer(Request(prompt.name, prompt.text, 0, continuations=tuple(continuations)), read)

    def spare_tokens(self, prompt: Prompt, shape: type[BaseModel]) -> int | None:
        """What could be added to the prompt with room left for a reply. None if the context is not known."""
        if self.context_tokens is None:
            return None
        text = _with_schema(prompt, self._get_schema(shape))
        return self._left(text, self.context_tokens) - self._room(self.context_tokens)

    def _get_schema(self, shape: type[BaseModel]) -> Schema:
        return compact_schema(schema_of(shape), self.endpoint.schema_limits)

    def _left(self, text: str, context: int) -> int:
        return context - self.count(text) - TURN_TOKENS

    def _room(self, context: int) -> int:
        return min(self.endpoint.max_output_tokens, context // 4)

    def _reply_limit(self, text: str) -> int:
        """Some servers refuse a limit that reaches past the context."""
        if (context := self.context_tokens) is None:
            return self.endpoint.max_output_tokens
        return min(self.endpoint.max_output_tokens, max(self._left(text, context), self._room(context)))

    def _answer[T](self, request: Request, read: Callable[[str, list[str]], T]) -> Answer[T]:
        def validate(text: str) -> str:
            changes: list[str] = []
            read(text, changes)
            return " ".join(changes)

        reply = self._exchange(request, validate)
        if reply.outcome != "ok":
            return Answer(reply.outcome, message=reply.message)
        return Answer("ok", read(reply.text, []))


def add_correction(request: Request, error_message: str) -> Request:
    """Return `request` with the reason that its reply was invalid, before the closing schema."""
    prompt_text, _, instruction = request.text.rpartition("\n\n")
    correction = f"An earlier reply to this was rejected. {escaped(error_message)} Avoid that error."
    return replace(request, text=f"{prompt_text}\n\n{correction}\n\n{instruction}")


def _with_schema(prompt: Prompt, schema: Schema) -> str:
    # A server that enforces a schema does not always show it to the model.
    text = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    return f"{prompt.text}\n\nReply with one JSON object and nothing else. Its JSON schema is: {text}"
