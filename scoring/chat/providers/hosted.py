"""What the providers share: the connection, the key, and the handling of a response."""

import json
import re
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import httpx2
from pydantic import Field, ValidationError

from scoring.chat.backend import Body, Reply, Request, RoughSizer
from scoring.chat.endpoints import EndpointSettings
from scoring.chat.providers.errors import (
    classify_connection_error,
    classify_embedded_error,
    classify_error,
    parse_retry_after,
)

# An SDK given no key looks for one in the environment. It gets this one, which is never sent.
STAND_IN_KEY = "unused"
KEPT_HEADERS = ("host", "content-length")
MASKED_KEY = re.compile(r"[\w-]{0,40}\*{4,}[\w-]{0,40}")

Tokens = Annotated[int, Field(ge=0, le=10**9)]


class Hosted(ABC):
    def __init__(self, endpoint: EndpointSettings) -> None:
        self.endpoint = endpoint
        self.identity = f"{endpoint.model} at {endpoint.url}"
        self.context_tokens = endpoint.context_tokens
        self._key = endpoint.read_key()
        self.timeout = httpx2.Timeout(endpoint.timeout, connect=min(10, endpoint.timeout))
        self.http = httpx2.Client(
            follow_redirects=False,
            # A proxy named in the environment could read the key of a plain HTTP request.
            trust_env=endpoint.url.startswith("https:"),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            event_hooks={"request": [self._set_headers]},
        )

    @abstractmethod
    def body(self, request: Request) -> Body: ...

    @abstractmethod
    def headers(self, key: str) -> dict[str, str]: ...

    @abstractmethod
    def post(self, body: Body) -> httpx2.Response | BaseException:
        """The response, whatever its status, or the reason that there was none."""

    @abstractmethod
    def read(self, raw: str, body: Body) -> Reply: ...

    def count(self, text: str) -> int:
        return RoughSizer(self.context_tokens).count(text)

    def send(self, body: Body) -> Reply:
        response = self.post(body)
        if isinstance(response, BaseException):
            return classify_connection_error(response)
        raw = self._scrubbed(response.text)
        masked = MASKED_KEY.sub("[key]", raw) if "****" in raw else raw
        reply = None
        if response.is_success:
            error = classify_embedded_error(masked)
            with suppress(ValidationError):
                reply = replace(self.read(raw, body), raw=raw)
        else:
            error = classify_error(response.status_code, masked)
        if error:
            if reply:  # The error interrupted a reply, which is billed.
                error = replace(error, input_tokens=reply.input_tokens, output_tokens=reply.output_tokens)
            return replace(error, raw=masked, retry_after=parse_retry_after(response.headers, masked))
        message = "The server's answer is not a chat reply. Check the base URL."
        return reply or Reply("failed", message=message, raw=raw, input_tokens=None, output_tokens=None)

    def close(self) -> None:
        self.http.close()

    def _set_headers(self, request: httpx2.Request) -> None:
        """Replaces them all, because the SDKs add tokens and other headers from the environment."""
        kept = {name: request.headers[name] for name in KEPT_HEADERS}
        plain = {"content-type": "application/json", "accept": "application/json", "user-agent": "goldpack"}
        request.headers = httpx2.Headers(kept | plain | self.headers(self._key))

    def _scrubbed(self, text: str) -> str:
        # Something as short as "x" or "none" is a stand-in for a key, and would match ordinary text.
        if len(self._key) < 8:
            return text
        in_json = json.dumps(self._key)[1:-1]
        for form in (self._key, in_json, in_json.replace("/", "\\/")):
            text = text.replace(form, "[key]")
        return text
