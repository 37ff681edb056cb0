"""One unit's calls, on its own thread: replay, retries, and adapting a request that the server rejected."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from queue import SimpleQueue

import orjson

from scoring.chat.asking import TURN_TOKENS, Validator, add_correction
from scoring.chat.backend import Backend, Reply, Request
from scoring.chat.endpoints import EndpointSettings
from scoring.chat.ledger import Attempt, History
from scoring.chat.replies import CorrectableReplyError

LONGEST_WAIT = 120  # Seconds. A server that asks for more pauses the run.
MIN_OUTPUT_TOKENS = 256  # The lowest limit offered to a server that rejects a higher one.
MIN_BUDGETED_OUTPUT_TOKENS = 4096  # The lowest limit used to fit a call into the rest of a budget.
BUDGET_CUT_OFF = "The budget is reached: what is left did not cover a whole reply. Raise the budget to go on."


class Stopped(BaseException):
    """Unwinds a unit that will be taken up again later, past any `except Exception` in its code."""


class Admission(Enum):
    SEND = auto()
    STOP = auto()
    LOWER_OUTPUT_LIMIT = auto()  # The reservation exceeds what is left of the budget.


@dataclass(eq=False)
class Ticket:
    """An attempt that waits for the dispatcher to admit it. Times are from `time.monotonic()`."""

    attempt: Attempt
    retry_count: int  # Transient failures and rate limits of this request on this thread.
    first_failed_at: float | None
    is_last_attempt: bool
    can_lower_output_limit: bool
    verdict: SimpleQueue[Admission] = field(default_factory=SimpleQueue)
    # The dispatcher sets these.
    not_before: float = 0.0
    sent_at: float = 0.0
    is_isolated: bool = False


class ServerLimits:
    """What the server has rejected, shared by all units so that each does not find it out again."""

    def __init__(self) -> None:
        self._rejected_schemas: set[bytes] = set()
        self._prompt_length_by_output_limit: dict[int, int] = {}  # The shortest prompt that needed it.

    def apply_limits(self, request: Request) -> Request:
        # A limit that a long prompt needed does not apply to a much shorter one, which has more room.
        limits = [
            limit
            for limit, prompt_length in self._prompt_length_by_output_limit.copy().items()
            if len(request.text) >= 0.8 * prompt_length
        ]
        request = replace(request, max_tokens=min([request.max_tokens, *limits]))
        if self._rejected_schemas and orjson.dumps(request.schema) in self._rejected_schemas:
            return replace(request, schema=None)
        return request

    def record_output_limit(self, request: Request) -> None:
        known_length = self._prompt_length_by_output_limit.get(request.max_tokens, len(request.text))
        self._prompt_length_by_output_limit[request.max_tokens] = min(known_length, len(request.text))

    def record_rejected_schema(self, request: Request) -> None:
        self._rejected_schemas.add(orjson.dumps(request.schema))


@dataclass
class _RequestState:
    """A request across its attempts."""

    request: Request
    digest: str
    failure_count: int  # Transient failures, including those in earlier turns.
    first_failed_at: float | None
    retry_count: int = 0
    is_corrected: bool = False
    is_lowered_for_server: bool = False
    is_lowered_for_budget: bool = False


@dataclass
class Line:
    """One unit's calls, made on its own thread."""

    unit: str
    endpoint: EndpointSettings
    backend: Backend
    history: History
    server_limits: ServerLimits
    max_attempts: int
    tell: Callable[[Ticket | Attempt], None]
    request_counts: Counter[str] = field(default_factory=Counter)

    def exchange(self, request: Request, validate: Validator) -> Reply:
        digest = self._compute_digest(request)
        if stored := self.history.replies.get((self.unit, digest)):
            return _validate_reply(stored, validate)
        failure_count = self.history.failure_counts.get((self.unit, digest), 0)
        # Any success of this turn is later than a failure in an earlier turn.
        first_failed_at = 0.0 if failure_count else None
        state = _RequestState(
            self.server_limits.apply_limits(request), digest, failure_count, first_failed_at
        )
        while True:
            ticket = self._wait_for_admission(state)
            attempt = ticket.attempt
            try:
                self._send_attempt(attempt, state.request, validate)
                attempt.final = not self._prepare_retry(state, ticket) and not attempt.reply.halts
                attempt.failure_count = state.failure_count
            finally:
                self.tell(attempt)
            if attempt.final:
                return attempt.reply
            if attempt.reply.halts:
                raise Stopped

    def _compute_digest(self, request: Request) -> str:
        endpoint = self.endpoint
        model = (self.backend.identity, endpoint.temperature, endpoint.reasoning_effort)
        question = hashlib.sha256(orjson.dumps([model, replace(request, max_tokens=0)])).hexdigest()[:32]
        self.request_counts[question] += 1
        return f"{question}-{self.request_counts[question]}"

    def _wait_for_admission(self, state: _RequestState) -> Ticket:
        while True:
            request = state.request
            body = self.backend.body(request)
            max_input_tokens = _count_max_input_tokens(body)
            cost = self.endpoint.cost(max_input_tokens, request.max_tokens)
            token_count = max_input_tokens + request.max_tokens
            ticket = Ticket(
                Attempt(self.unit, state.digest, request.prompt, body, cost, token_count=token_count),
                retry_count=state.retry_count,
                first_failed_at=state.first_failed_at,
                is_last_attempt=state.failure_count >= max(self.max_attempts - 1, 1),
                can_lower_output_limit=request.max_tokens > MIN_BUDGETED_OUTPUT_TOKENS,
            )
            self.tell(ticket)
            match ticket.verdict.get():
                case Admission.SEND:
                    return ticket
                case Admission.STOP:
                    raise Stopped
                case Admission.LOWER_OUTPUT_LIMIT:
                    state.request = _lower_output_limit(request)
                    state.is_lowered_for_budget = True

    def _send_attempt(self, attempt: Attempt, request: Request, validate: Validator) -> None:
        """Make the call, and replace the attempt's reservation with what it used."""
        started = time.monotonic()
        reply = self.backend.send(attempt.body)
        attempt.seconds = time.monotonic() - started
        if reply.transient and (reply.retry_after or 0) > LONGEST_WAIT:
            message = f"The endpoint asks for a wait of {reply.retry_after:,.0f} seconds. Go on after that."
            reply = replace(reply, message=message, halts=True, retry_after=None)
        attempt.reply = _sanitize_reply(reply)
        attempt.reply = _validate_reply(attempt.reply, validate)
        input_tokens = reply.input_tokens
        output_tokens = reply.output_tokens
        if input_tokens is None:
            input_tokens = _count_max_input_tokens(attempt.body)
        if output_tokens is None:
            output_tokens = request.max_tokens
        attempt.cost = self.endpoint.cost(input_tokens, output_tokens)
        attempt.token_count = input_tokens + output_tokens
        if reply.output_tokens is None and reply.text:
            # A server that never reports usage would otherwise reach its token budget after few calls.
            attempt.token_count = self.backend.count(request.text + attempt.reply.raw)

    def _prepare_retry(self, state: _RequestState, ticket: Ticket) -> bool:
        """Update `state` for another attempt, or return False. May amend the attempt's reply."""
        attempt = ticket.attempt
        reply = attempt.reply
        request = state.request
        if reply.output_limit_rejected and request.max_tokens > MIN_OUTPUT_TOKENS:
            state.request = _lower_output_limit(request)
            state.is_lowered_for_server = True
            state.is_lowered_for_budget = False
            message = f"The endpoint rejected a reply limit of {request.max_tokens:,} tokens. {reply.message}"
            attempt.reply = replace(reply, message=message, halts=False, adapted=True)
            return True
        if reply.schema_rejected and request.schema:
            self.server_limits.record_rejected_schema(request)
            state.request = replace(request, schema=None)  # The prompt still shows it.
            attempt.reply = replace(reply, adapted=True)
            return True
        if reply.halts:
            return False
        if reply.transient:
            return self._count_transient_failure(state, ticket)
        if state.is_lowered_for_server and not state.is_lowered_for_budget and reply.outcome != "failed":
            self.server_limits.record_output_limit(request)
        if reply.outcome == "cut_off" and state.is_lowered_for_budget:
            attempt.reply = replace(reply, message=BUDGET_CUT_OFF, halts=True)
        elif reply.correctable and not state.is_corrected:
            state.request = add_correction(request, reply.message)
            state.is_corrected = True
            return True
        return False

    def _count_transient_failure(self, state: _RequestState, ticket: Ticket) -> bool:
        """Return whether the request has an attempt left. A rate limit uses none."""
        reply = ticket.attempt.reply
        state.retry_count += 1
        if reply.rate_limited:
            return True
        state.failure_count += 1
        if state.first_failed_at is None:
            state.first_failed_at = time.monotonic()
        if reply.forbidden:
            # Whether the key or the prompt is at fault shows once another call has been tried.
            state.failure_count = max(state.failure_count, self.max_attempts - 1)
            if ticket.is_isolated:
                ticket.attempt.reply = replace(reply, outcome="filtered", transient=False)
                return False
        return state.failure_count < self.max_attempts


def _count_max_input_tokens(body: object) -> int:
    return len(orjson.dumps(body)) + 8 * TURN_TOKENS  # At most one token per byte.


def _lower_output_limit(request: Request) -> Request:
    """Return `request` with the next lower power of two as its limit, as most servers' own limits are."""
    return replace(request, max_tokens=1 << ((request.max_tokens - 1).bit_length() - 1))


def _validate_reply(reply: Reply, validate: Validator) -> Reply:
    if reply.outcome != "ok":
        return reply
    try:
        changes = validate(reply.text)
    except ValueError as error:
        correctable = isinstance(error, CorrectableReplyError)
        return _sanitize_reply(
            replace(reply, outcome="invalid", message=str(error)[:500], correctable=correctable)
        )
    return replace(reply, message=changes[:500])


def _sanitize_reply(reply: Reply) -> Reply:
    """PostgreSQL takes neither NUL nor a lone surrogate."""

    def clean(text: str) -> str:
        return text.encode(errors="replace").decode().replace("\0", "\ufffd")

    return replace(
        reply,
        text=clean(reply.text),
        message=clean(reply.message),
        raw=clean(reply.raw),
        model=clean(reply.model),
    )
