"""A circuit breaker: from an endpoint's latest replies, how many calls may go, when, and when to pause."""

import random
import time

from scoring.chat.backend import Reply
from scoring.chat.outcomes import Halt

MAX_BACKOFF_DOUBLINGS = 6
MAX_RATE_LIMITED_SECONDS = 300  # Without one successful call.
# Consecutive failures that pause a run, before and after its first successful call.
MAX_REJECTIONS_UNPROVEN = 3
MAX_REJECTIONS = 20
MAX_TRANSIENT_FAILURES_UNPROVEN = 5
MAX_TRANSIENT_FAILURES = 9
MAX_BILLED_FAILURES = 5  # Timeouts and dropped connections, which are charged in full.


def compute_backoff(first_backoff: float, failure_count: int) -> float:
    """Return the seconds to wait after `failure_count` consecutive failures, with jitter."""
    return first_backoff * 2.0 ** min(failure_count - 1, MAX_BACKOFF_DOUBLINGS) * random.uniform(0.75, 1.25)


class EndpointHealth:
    """All times are from `time.monotonic()`."""

    def __init__(self, first_backoff: float, *, is_proven: bool, failure_count: int) -> None:
        self.first_backoff = first_backoff
        self.is_proven = is_proven  # A call has worked since the run started or resumed.
        self.failure_count = failure_count  # Consecutive. Rate limits do not count.
        self.last_message = ""
        self.last_success_sent_at = float("-inf")
        self._is_degraded = failure_count > 0
        self._last_failure_at = float("-inf")
        self._backoff_until = 0.0
        self._retry_after_until = 0.0
        self._rate_limit_count = 0
        self._rate_limited_since = 0.0

    @property
    def allows_concurrency(self) -> bool:
        """Otherwise calls go one at a time, each as a probe."""
        return self.is_proven and not self._is_degraded

    @property
    def next_call_at(self) -> float:
        return max(self._backoff_until, self._retry_after_until)

    def record_reply(self, reply: Reply, sent_at: float, *, is_isolated: bool) -> None:
        """Update the state from one reply. Raise Halt if the run must pause.

        `is_isolated` means that the request failed before and other calls have worked since. Its failure
        then says nothing about the endpoint.
        """
        if reply.halts:
            raise Halt(reply.message)
        if reply.adapted:
            return
        if reply.transient and reply.retry_after is not None:
            self._retry_after_until = max(self._retry_after_until, time.monotonic() + reply.retry_after)
        # Hidden reasoning that uses up the limit does so on every call, at full price.
        is_wasted = reply.outcome == "cut_off" and not reply.text.strip()
        if reply.outcome != "failed" and not is_wasted:
            self._record_success(sent_at)
        elif reply.rate_limited:
            self._record_rate_limit(reply, sent_at)
        elif reply.transient:
            if not is_isolated:
                self._record_transient_failure(reply, sent_at)
        elif not reply.too_long:
            self._count_failure(reply, MAX_REJECTIONS if self.is_proven else MAX_REJECTIONS_UNPROVEN)

    def create_halt(self) -> Halt:
        return Halt(f"{self.failure_count} calls in a row failed. {self.last_message}".strip())

    def _record_success(self, sent_at: float) -> None:
        self.is_proven = True
        self.failure_count = 0
        self.last_success_sent_at = max(self.last_success_sent_at, sent_at)
        self._is_degraded = False
        self._backoff_until = 0.0
        self._rate_limit_count = 0

    def _record_rate_limit(self, reply: Reply, sent_at: float) -> None:
        if not self._is_new_failure(sent_at):
            return
        if not self._rate_limit_count:
            self._rate_limited_since = time.monotonic()
        self._rate_limit_count += 1
        self._back_off(self._rate_limit_count)
        seconds = time.monotonic() - self._rate_limited_since
        if seconds > MAX_RATE_LIMITED_SECONDS:
            raise Halt(f"No call has passed the rate limit for {seconds:,.0f} seconds. {reply.message}")

    def _record_transient_failure(self, reply: Reply, sent_at: float) -> None:
        if not self._is_new_failure(sent_at):
            return
        self._back_off(self.failure_count + 1)
        if reply.output_tokens is None:
            limit = MAX_BILLED_FAILURES
        else:
            limit = MAX_TRANSIENT_FAILURES if self.is_proven else MAX_TRANSIENT_FAILURES_UNPROVEN
        self._count_failure(reply, limit)

    def _is_new_failure(self, sent_at: float) -> bool:
        """Calls that were in flight together count once, so the limits do not depend on the concurrency."""
        return sent_at >= self._last_failure_at or not self._is_degraded

    def _back_off(self, failure_count: int) -> None:
        self._is_degraded = True
        self._last_failure_at = time.monotonic()
        self._backoff_until = self._last_failure_at + compute_backoff(self.first_backoff, failure_count)

    def _count_failure(self, reply: Reply, limit: int) -> None:
        self.failure_count += 1
        self.last_message = reply.message
        if self.failure_count >= limit:
            raise self.create_halt()
