"""Anthropic's messages."""

import anthropic
import httpx2
from pydantic import BaseModel

from scoring.chat.backend import CUT_OFF, Body, Reply, Request
from scoring.chat.endpoints import EndpointSettings
from scoring.chat.outcomes import Outcome
from scoring.chat.providers.hosted import STAND_IN_KEY, Hosted, Tokens

VERSION = "2023-06-01"
ENDINGS: dict[str | None, tuple[Outcome, str]] = {
    "end_turn": ("ok", ""),
    "refusal": ("refused", "The model refused."),
    "max_tokens": ("cut_off", CUT_OFF),
    "model_context_window_exceeded": ("cut_off", "The reply reached the end of the model's context."),
}


class Block(BaseModel):
    type: str
    text: str = ""


class Usage(BaseModel):
    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None


class Message(BaseModel):
    content: list[Block]
    stop_reason: str | None
    model: str = ""
    usage: Usage = Usage()


class AnthropicChat(Hosted):
    def __init__(self, endpoint: EndpointSettings) -> None:
        super().__init__(endpoint)
        self.sdk = anthropic.Anthropic(
            api_key=STAND_IN_KEY,
            base_url=endpoint.url,
            max_retries=0,
            timeout=self.timeout,
            http_client=self.http,
            open_telemetry=False,
        )

    def headers(self, key: str) -> dict[str, str]:
        return {"anthropic-version": VERSION} | ({"x-api-key": key} if key else {})

    def body(self, request: Request) -> Body:
        endpoint = self.endpoint
        body: Body = {
            "model": endpoint.model,
            "messages": [{"role": "user", "content": request.text}],
            "max_tokens": request.max_tokens,
        }
        if endpoint.temperature is not None:
            body["temperature"] = endpoint.temperature
        if endpoint.reasoning_effort:
            body["output_config"] = {"effort": endpoint.reasoning_effort}
        if request.schema and endpoint.send_schema:
            form = {"type": "json_schema", "schema": anthropic.transform_schema(request.schema)}
            body.setdefault("output_config", {})["format"] = form
        return body

    def post(self, body: Body) -> httpx2.Response | BaseException:
        try:
            return self.sdk.post("/v1/messages", body=body, cast_to=httpx2.Response)
        except anthropic.APIStatusError as error:
            return error.response
        except anthropic.APIConnectionError as error:
            return error.__cause__ or error

    def read(self, raw: str, body: Body) -> Reply:
        reply = Message.model_validate_json(raw)
        unfinished: tuple[Outcome, str] = ("invalid", f"The reply ended on {reply.stop_reason}.")
        outcome, message = ENDINGS.get(reply.stop_reason, unfinished)
        return Reply(
            outcome,
            text="".join(block.text for block in reply.content if block.type == "text"),
            message=message,
            model=reply.model,
            input_tokens=reply.usage.input_tokens,
            output_tokens=reply.usage.output_tokens,
        )
