"""Classification of a provider's error responses, and the wait that they request."""

import datetime
import math
import re
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx2
import orjson

from scoring.chat.backend import Reply

MODERATION = re.compile(r"flagged_input|requires moderation|input was flagged|content_policy_violation")
FILTER = re.compile(r"content_filter|ResponsibleAIPolicyViolation|moderation|flagged", re.IGNORECASE)
QUOTA = re.compile(r"insufficient_quota|billing_(error|not_active)|spend_limit_exceeded|credit balance")
BAD_KEY = re.compile(r"API[ _]key[ _](not valid|invalid|expired)|valid API key", re.IGNORECASE)
NO_PERMISSION = re.compile(
    r"API[ _]key|permission_(error|denied)|unsupported_country|model_not_found", re.IGNORECASE
)
TOO_LONG = re.compile(r"context[ _](length|size|window|limit)|prompt is too long|token count.{0,40}exceeds")
# One request exceeds the account's whole allowance of tokens per minute, so waiting cannot help.
OVER_RATE_ALLOWANCE = re.compile(r"Request too large for")
OUTPUT_LIMIT_NAME = re.compile(r"max_?(completion_|output_?|new_)?tokens|you requested", re.IGNORECASE)
EXCESS = re.compile(r"too large|range|less than|exceed|at most|maximum|<=", re.IGNORECASE)
SCHEMA_TOO_LARGE = re.compile(
    r"grammar is too large|schema is too (complex|large)|too many states|(at most|more than).{0,40}enum val",
    re.IGNORECASE,
)
# For an error inside a 200 that has no numeric code.
STATUS_BY_ERROR_TYPE = {
    429: re.compile(r"rate[ _-]?limit|RESOURCE_EXHAUSTED|too many requests", re.IGNORECASE),
    401: re.compile(r"authentication_error|invalid_api_key"),
    400: re.compile(r"invalid_request|BadRequest|INVALID_ARGUMENT|content_filter"),
}

SECONDS_PER_UNIT = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
DURATION_PART = re.compile(r"(\d{1,9}(?:\.\d{1,12})?) ?(ms|s|m|h)")
DURATION = rf"(?:{DURATION_PART.pattern})+"
# Gemini's RetryInfo, which a proxy may quote inside a JSON string, and then a wait in the message.
BODY_WAITS = (
    re.compile(rf'retryDelay\\*": ?\\*"(?P<duration>{DURATION})'),
    re.compile(rf"(?:try again|retry) (?:in|after) (?P<duration>{DURATION})", re.IGNORECASE),
)


def classify_connection_error(error: BaseException) -> Reply:
    """Return the reply for a request that got no response. One that was sent may have been billed."""
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        message = f"The endpoint could not be reached ({type(error).__name__}). Check that it is running."
        return Reply("failed", message=message, transient=True)
    if isinstance(error, httpx2.TimeoutException):
        message = "No reply came within the endpoint's timeout."
    else:
        message = "The connection broke during the call."
    return Reply("failed", message=message, transient=True, input_tokens=None, output_tokens=None)


def classify_error(status: int, raw: str) -> Reply:
    """Return the reply for the error body `raw` with the HTTP status `status`."""
    detail = f"It said ({status}): {_extract_message(raw)}"
    blocked = Reply("filtered", message=f"The provider's content filter blocked the prompt. {detail}")
    # First, because a moderation error quotes the prompt, which could match any later pattern.
    if status in (400, 403) and MODERATION.search(raw):
        return blocked
    if status == 402 or QUOTA.search(raw):
        return Reply("failed", message=f"The provider's quota or credit is used up. {detail}", halts=True)
    if status in (413, 429) and OVER_RATE_ALLOWANCE.search(raw):
        message = f"One request exceeds the account's rate limit. Lower the context length. {detail}"
        return Reply("failed", message=message, halts=True, output_limit_rejected=True)
    if status == 429:
        message = f"The endpoint's rate limit is reached. {detail}"
        return Reply("failed", message=message, transient=True, rate_limited=True)
    if status in (408, 409) or (status >= 500 and not TOO_LONG.search(raw)):
        return Reply("failed", message=f"The endpoint is busy or unwell. {detail}", transient=True)
    if status == 401 or BAD_KEY.search(raw) or (status == 403 and NO_PERMISSION.search(raw)):
        return Reply("failed", message=f"The endpoint did not accept the key. {detail}", halts=True)
    if status in (404, 405):
        return Reply("failed", message=f"The endpoint has no such model or address. {detail}", halts=True)
    if status < 400:
        message = (
            "The endpoint redirects, and Goldpack takes no key to another address. Correct the base URL."
        )
        return Reply("failed", message=message, halts=True)
    if FILTER.search(raw):
        return blocked
    if status == 403:
        message = f"The endpoint did not accept the key, or blocked this prompt. {detail}"
        return Reply("failed", message=message, transient=True, forbidden=True)
    if SCHEMA_TOO_LARGE.search(raw):
        return Reply("failed", message=f"The endpoint rejected the schema. {detail}", schema_rejected=True)
    too_long = status == 413 or bool(TOO_LONG.search(raw))
    cause = "The prompt is too long for the model." if too_long else "The endpoint rejected the request."
    return Reply(
        "failed",
        message=f"{cause} {detail}",
        too_long=too_long,
        output_limit_rejected=bool(OUTPUT_LIMIT_NAME.search(raw) and EXCESS.search(raw)),
    )


def classify_embedded_error(raw: str) -> Reply | None:
    """Return the reply for an error inside the 200 response `raw`, or None if it holds none."""
    match _parse_body(raw):
        case {"error": error} if error:
            pass
        case {"choices": [{"error": error}, *_]} if error:
            pass
        case {"object": "error"} as error:  # vLLM
            pass
        case _:
            return None
    try:
        text = orjson.dumps(error).decode()
    except orjson.JSONEncodeError:  # Nested too deeply.
        text = raw
    code = str(error.get("code")) if isinstance(error, dict) else ""
    if re.fullmatch(r"[45]\d\d", code):
        return classify_error(int(code), text)
    status = next((status for status, pattern in STATUS_BY_ERROR_TYPE.items() if pattern.search(text)), 502)
    return classify_error(status, text)


def parse_retry_after(headers: httpx2.Headers, raw: str) -> float | None:
    """Return the longest wait, in seconds, that the headers or the body `raw` request."""
    waits = [_parse_header_wait(headers)]
    for pattern in BODY_WAITS:
        if match := pattern.search(raw):
            waits.append(_parse_duration(match["duration"]))
    return max((max(wait, 0) for wait in waits if wait is not None), default=None)


def _parse_header_wait(headers: httpx2.Headers) -> float | None:
    for name, unit in (("retry-after-ms", "ms"), ("x-ms-retry-after-ms", "ms"), ("retry-after", "s")):
        with suppress(KeyError, ValueError):
            seconds = float(headers[name]) * SECONDS_PER_UNIT[unit]
            if math.isfinite(seconds):
                return seconds
    value = headers.get("retry-after", "")
    if re.fullmatch(DURATION, value):
        return _parse_duration(value)
    if retry_at := _parse_http_date(value):
        # Relative to the server's clock, which may differ from this one.
        now = _parse_http_date(headers.get("date", "")) or datetime.datetime.now(datetime.UTC)
        return (retry_at - now).total_seconds()
    return None


def _parse_duration(text: str) -> float:
    """Return the seconds in a duration such as "6s", "250ms" or "7m12.5s"."""
    parts = DURATION_PART.findall(text.lower())
    return sum(float(number) * SECONDS_PER_UNIT[unit] for number, unit in parts)


def _parse_http_date(text: str) -> datetime.datetime | None:
    try:
        date = parsedate_to_datetime(text)
    except ValueError, OverflowError:
        return None
    return date if date.tzinfo else date.replace(tzinfo=datetime.UTC)  # The asctime form names no zone.


def _parse_body(raw: str) -> object:
    body: object = raw
    with suppress(orjson.JSONDecodeError):  # Unlike json, it refuses nesting too deep to print.
        body = orjson.loads(raw)
    return body[0] if isinstance(body, list) and body else body  # Gemini wraps an error in a list.


def _extract_message(raw: str) -> str:
    value = _parse_body(raw)
    for field in ("error", "message"):
        if isinstance(value, dict):
            value = value.get(field, value)
    return " ".join(str(value)[:2000].split())[:400] or "nothing"
