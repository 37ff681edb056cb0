"""Where a chat model is reached, and with which key."""

import os
import re
from dataclasses import dataclass
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator, model_validator

from scoring.chat.outcomes import Halt
from scoring.chat.schemas import SchemaLimits

ProviderName = Literal["openai", "azure", "anthropic", "gemini", "compatible", "local"]

# OpenAI's documented limit. A compatible server may be a proxy for OpenAI.
OPENAI_SCHEMA_LIMITS = SchemaLimits(enum_values=1000)
# Anthropic and Gemini publish no size. Anthropic is reported to reject grammars from about 3,600 bytes.
GRAMMAR_SCHEMA_LIMITS = SchemaLimits(size_bytes=3000)


@dataclass(frozen=True)
class Provider:
    title: str
    base_url: str = ""
    key_variable: str = ""
    paid: bool = True
    schema_limits: SchemaLimits = OPENAI_SCHEMA_LIMITS


PROVIDERS: dict[str, Provider] = {
    "openai": Provider("OpenAI", "https://api.openai.com/v1", "OPENAI_API_KEY"),
    "azure": Provider("Azure OpenAI"),
    "anthropic": Provider(
        "Anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY", schema_limits=GRAMMAR_SCHEMA_LIMITS
    ),
    "gemini": Provider(
        "Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        schema_limits=GRAMMAR_SCHEMA_LIMITS,
    ),
    "compatible": Provider("OpenAI-compatible server", paid=False),
    "local": Provider("Local model", paid=False, schema_limits=SchemaLimits()),
}
OWN_VARIABLES = re.compile(r"(GOLDPACK|DATABASE|POSTGRES|REDIS|VALKEY|CELERY|DJANGO)_.*|PG[A-Z]+|HF_TOKEN")
OWN_SECRETS = ("GOLDPACK_SECRET_KEY", "GOLDPACK_BROKER_URL", "DATABASE_URL")

Line = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00]*$", max_length=500)]
Price = Annotated[float, Field(ge=0, le=100_000, allow_inf_nan=False)]


class EndpointSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    provider: ProviderName
    model: Line = Field(
        min_length=1,
        description="On Azure, the deployment. For a local model, a Hugging Face name or a folder.",
    )
    base_url: Line = Field(
        default="", description="For Azure and compatible servers, such as http://localhost:8080/v1."
    )
    key_variable: Line = Field(
        default="",
        description="The name of the workers' environment variable that holds the key. Never the key itself.",
    )
    concurrency: int = Field(default=8, ge=1, le=256, description="Calls in flight, over all runs.")
    input_price: Price | None = Field(default=None, description="Dollars for a million prompt tokens.")
    output_price: Price | None = Field(default=None, description="Dollars for a million reply tokens.")
    context_tokens: int | None = Field(
        default=None,
        ge=256,
        le=10**8,
        description="The most that the model reads, prompt and reply together.",
    )
    max_output_tokens: int = Field(
        default=25_000,
        ge=1,
        le=10**6,
        description="The longest reply, hidden reasoning included. Lowered for a model that allows less.",
    )
    temperature: float | None = Field(
        default=None, ge=0, le=2, description="Sent only if set. Reasoning models refuse it."
    )
    reasoning_effort: Annotated[str, StringConstraints(pattern=r"^[a-z]{0,20}$")] = Field(
        default="", description="Such as low or high. Sent only if set."
    )
    send_schema: bool = Field(
        default=True,
        description="Ask the server to enforce the reply's JSON schema. It is checked either way.",
    )
    timeout: int = Field(default=600, ge=1, le=3600, description="Seconds to wait for a reply.")

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        if url and not (re.fullmatch(r"https?://(?!.*[@?#\\])[!-~]+", url) and _has_host(url)):
            raise ValueError("should be an http:// or https:// address, with no password, query or space")
        return url.rstrip("/").removesuffix("/chat/completions")

    @field_validator("key_variable")
    @classmethod
    def _name_of_a_key(cls, name: str) -> str:
        if name and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("should be the name of a variable, in capitals, and not the key itself")
        if OWN_VARIABLES.fullmatch(name):
            raise ValueError("names one of Goldpack's own settings. Put the key in a variable of its own")
        return name

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if self.is_local and (self.base_url or self.key_variable):
            raise ValueError("A local model has no address and no key.")
        if not (self.is_local or self.url):
            raise ValueError(f"{PROVIDERS[self.provider].title} needs a base URL.")
        if self.provider == "azure" and not self.key_variable:
            raise ValueError("Azure OpenAI needs the name of the variable that holds its key.")
        return self

    @property
    def is_local(self) -> bool:
        return self.provider == "local"

    @property
    def has_prices(self) -> bool:
        """Whether a budget in dollars bounds both prompt and reply tokens."""
        return bool(self.input_price and self.output_price)

    @property
    def schema_limits(self) -> SchemaLimits:
        return PROVIDERS[self.provider].schema_limits

    @property
    def limit(self) -> int:
        """In one process, where a local model answers one prompt at a time."""
        return 1 if self.is_local else self.concurrency

    @property
    def url(self) -> str:
        url = self.base_url or PROVIDERS[self.provider].base_url
        if url and self.provider == "azure":
            return f"{url.removesuffix('/v1').removesuffix('/openai')}/openai/v1"
        return url.removesuffix("/v1") if self.provider == "anthropic" else url

    @property
    def key_source(self) -> str:
        """A provider's usual variable serves only its usual address."""
        return self.key_variable or ("" if self.base_url else PROVIDERS[self.provider].key_variable)

    def read_key(self) -> str:
        if not (name := self.key_source):
            return ""
        key = os.environ.get(name, "").strip()
        if not key:
            raise Halt(f"The variable {name} is not set where the calls are made. Set it to the key.")
        if not re.fullmatch(r"[!-~]+", key) or key in map(os.environ.get, OWN_SECRETS):
            raise Halt(f"The variable {name} does not hold an API key. Set it to the key alone.")
        return key

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * (self.input_price or 0) + output_tokens * (self.output_price or 0)) / 1e6


def _has_host(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
