"""What a backend is asked and what it answers, whichever provider is behind it."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

from accounts.errors import Refused
from scoring.chat.endpoints import EndpointSettings
from scoring.chat.outcomes import Halt, Outcome
from scoring.chat.replies import Schema
from scoring.extra import how_to_add_scoring_extra

Body = dict[str, Any]

CUT_OFF = "The reply reached its token limit, which hidden reasoning also uses. Raise the longest reply."


@dataclass(frozen=True)
class Request:
    prompt: str  # the template's family and version
    text: str
    max_tokens: int
    schema: Schema | None = None
    continuations: tuple[str, ...] = ()  # to be weighed, instead of writing a reply


@dataclass(frozen=True)
class Reply:
    outcome: Outcome
    text: str = ""
    message: str = ""
    raw: str = ""  # the provider's whole answer
    model: str = ""  # as the provider names it
    # None: not reported. The call is then charged the most that it could have cost.
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    transient: bool = False
    retry_after: float | None = None
    too_long: bool = False
    halts: bool = False
    rate_limited: bool = False
    forbidden: bool = False  # A 403 that names neither the key nor moderation.
    output_limit_rejected: bool = False
    schema_rejected: bool = False
    adapted: bool = False  # The request is repeated without what the server rejected.
    correctable: bool = False  # Invalid, but in the right form, so asking again can fix it.


class Sizer(Protocol):
    @property
    def context_tokens(self) -> int | None: ...

    def count(self, text: str) -> int: ...


class Backend(Sizer, Protocol):
    identity: str  # which model answers, as exactly as can be known beforehand

    def body(self, request: Request) -> Body: ...

    def send(self, body: Body) -> Reply:
        """Safe on several threads. Whatever goes wrong with the call is in the reply."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class RoughSizer:
    """For a model whose tokenizer is not at hand. Prose takes about four bytes a token, so this errs high."""

    context_tokens: int | None

    def count(self, text: str) -> int:
        return math.ceil(len(text.encode()) / 3)


def connect(endpoint: EndpointSettings) -> Backend:
    # Imported here, because an SDK takes a second to import and torch takes several.
    if endpoint.is_local:
        try:
            from scoring.engine.chat import LocalChat

            return LocalChat(endpoint)
        except ImportError as error:
            raise Halt(f"{error.name} is missing. {how_to_add_scoring_extra()}") from None
        except Refused as refusal:
            raise Halt(str(refusal)) from None
    if endpoint.provider == "anthropic":
        from scoring.chat.providers.anthropic import AnthropicChat

        return AnthropicChat(endpoint)
    from scoring.chat.providers.openai import OpenAIChat

    return OpenAIChat(endpoint)
