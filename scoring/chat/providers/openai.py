"""OpenAI's chat completions, which Azure, Gemini and the compatible servers also speak."""

from dataclasses import replace

import httpx2
import openai
from pydantic import BaseModel, Field

from scoring.chat.backend import CUT_OFF, Body, Reply, Request
from scoring.chat.endpoints import EndpointSettings
from scoring.chat.outcomes import Outcome
from scoring.chat.providers.hosted import STAND_IN_KEY, Hosted, Tokens
from scoring.chat.providers.truncation import PADDING, is_truncated, is_truncation_length
from scoring.chat.replies import Schema

PROBE_OUTPUT_TOKENS = 16


class ContentPart(BaseModel):
    type: str = "text"
    text: object = None
    refusal: str | None = None


class Message(BaseModel):
    content: str | list[ContentPart | str] | None = None
    refusal: str | None = None

    def get_text(self) -> str:
        """Return the content, or its text parts joined. Reasoning parts are left out."""
        if not isinstance(self.content, list):
            return self.content or ""
        parts = (ContentPart(text=part) if isinstance(part, str) else part for part in self.content)
        texts = (part.text for part in parts if part.type in ("text", "output_text"))
        return "".join(text for text in texts if isinstance(text, str))

    def get_refusal(self) -> str | None:
        parts = self.content if isinstance(self.content, list) else []
        refusals = (part.refusal for part in parts if isinstance(part, ContentPart) and part.refusal)
        return self.refusal or next(refusals, None)


class Choice(BaseModel):
    message: Message | None = None
    finish_reason: str | None = None


class Usage(BaseModel):
    prompt_tokens: Tokens | None = None
    completion_tokens: Tokens | None = None
    total_tokens: Tokens | None = None


class Completion(BaseModel):
    choices: list[Choice] = Field(min_length=1)
    model: str | None = None
    usage: Usage | None = None


class OpenAIChat(Hosted):
    def __init__(self, endpoint: EndpointSettings) -> None:
        super().__init__(endpoint)
        self.sdk = openai.OpenAI(
            api_key=STAND_IN_KEY,
            base_url=endpoint.url,
            max_retries=0,
            timeout=self.timeout,
            http_client=self.http,
        )
        self._limit_field = (
            "max_completion_tokens" if endpoint.provider in ("openai", "azure") else "max_tokens"
        )

    def headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    def body(self, request: Request) -> Body:
        endpoint = self.endpoint
        body: Body = {
            "model": endpoint.model,
            "messages": [{"role": "user", "content": request.text}],
            self._limit_field: request.max_tokens,
        }
        if endpoint.temperature is not None:
            body["temperature"] = endpoint.temperature
        if endpoint.reasoning_effort:
            body["reasoning_effort"] = endpoint.reasoning_effort
        if request.schema and endpoint.send_schema:
            schema = request.schema if endpoint.provider == "compatible" else _without_lengths(request.schema)
            form = {"name": "reply", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": form}
        return body

    def post(self, body: Body) -> httpx2.Response | BaseException:
        try:
            return self.sdk.post("/chat/completions", body=body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            return error.response
        except openai.APIConnectionError as error:
            return error.__cause__ or error

    def read(self, raw: str, body: Body) -> Reply:
        completion = Completion.model_validate_json(raw)
        choice, usage = completion.choices[0], completion.usage or Usage()
        outcome, message = _ending(choice)
        read, written = usage.prompt_tokens, usage.completion_tokens
        if read and usage.total_tokens:
            written = max(
                written or 0, usage.total_tokens - read
            )  # Gemini counts thinking only in the total.
        return Reply(
            outcome,
            text=choice.message.get_text() if choice.message else "",
            message=message,
            model=completion.model or "",
            input_tokens=read,
            output_tokens=written,
            transient=outcome == "failed",
        )

    def send(self, body: Body) -> Reply:
        """Also fail a call whose prompt was truncated: Ollama drops part of a long one and answers 200."""
        reply = super().send(body)
        is_own_server = self.endpoint.base_url and self.endpoint.provider in ("compatible", "openai")
        if not (is_own_server and reply.input_tokens) or reply.outcome == "failed":
            return reply
        if is_truncated(body["messages"][0]["content"], reply.input_tokens, self.context_tokens):
            return _fail_as_truncated(reply, reply.input_tokens)
        if is_truncation_length(reply.input_tokens, self.context_tokens):
            return self._probe_truncation(body, reply, reply.input_tokens)
        return reply

    def _probe_truncation(self, body: Body, reply: Reply, prompt_tokens: int) -> Reply:
        """Send the prompt again with one more line. A server that truncates reports the same count."""
        messages = [{"role": "user", "content": PADDING + body["messages"][0]["content"]}]
        probe = super().send(body | {"messages": messages, self._limit_field: PROBE_OUTPUT_TOKENS})
        if probe.transient:
            reply = (
                probe if probe.output_tokens is None else replace(probe, output_tokens=reply.output_tokens)
            )
        elif probe.input_tokens == prompt_tokens:
            reply = _fail_as_truncated(reply, prompt_tokens)
        if reply.output_tokens is not None:
            reply = replace(reply, output_tokens=reply.output_tokens + (probe.output_tokens or 0))
        probe_tokens = prompt_tokens if probe.input_tokens is None else probe.input_tokens
        return replace(reply, input_tokens=prompt_tokens + probe_tokens)


def _fail_as_truncated(reply: Reply, prompt_tokens: int) -> Reply:
    message = (
        f"The server read only {prompt_tokens:,} tokens, so it cut the prompt short. "
        "Raise its context length, and enter that length in the endpoint's settings."
    )
    return replace(reply, outcome="failed", message=message, too_long=True)


def _ending(choice: Choice) -> tuple[Outcome, str]:
    reason = (choice.finish_reason or "stop").lower()
    if choice.message and (refusal := choice.message.get_refusal()):
        return "refused", f"The model refused: {refusal[:400]}"
    if reason.startswith("content_filter"):
        return "filtered", "The provider's content filter blocked the reply."
    if reason == "length":
        return "cut_off", CUT_OFF
    if reason in ("error", "abort"):
        return "failed", "The server gave up in the middle of the reply."
    return "ok", ""


def _without_lengths(schema: Schema) -> Schema:
    """The providers' strict mode does not take limits on the length of a text."""
    schema = {key: value for key, value in schema.items() if key not in ("minLength", "maxLength")}
    if "items" in schema:
        schema["items"] = _without_lengths(schema["items"])
    if "anyOf" in schema:
        schema["anyOf"] = [_without_lengths(choice) for choice in schema["anyOf"]]
    if "properties" in schema:
        schema["properties"] = {name: _without_lengths(field) for name, field in schema["properties"].items()}
    return schema
