"""Runs many units at once, each on a thread. Only the calling thread touches the ledger's database."""

import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from queue import Empty, SimpleQueue

from scoring.chat.asking import Ask
from scoring.chat.backend import Backend, connect
from scoring.chat.endpoints import EndpointSettings
from scoring.chat.exchange import Admission, Line, ServerLimits, Stopped, Ticket
from scoring.chat.health import MAX_BACKOFF_DOUBLINGS, EndpointHealth, compute_backoff
from scoring.chat.ledger import Attempt, BudgetReachedError, Ledger
from scoring.chat.outcomes import Answer, Halt, Unanswered

type Work[T] = tuple[str, Callable[[Ask], T]]  # A unit's key, and its code.

ATTEMPTS = 4
FIRST_BACKOFF = 0.5  # seconds, doubled at each attempt
TICK = 0.1


@dataclass
class Ended[T]:
    unit: str
    result: Answer[T] | BaseException


def converse[T](
    endpoint: EndpointSettings, ledger: Ledger, jobs: Iterable[Work[T]]
) -> Generator[tuple[str, Answer[T]]]:
    """Yields each unit as it ends. On Halt, calls in flight are first awaited and recorded."""
    with closing(connect(endpoint)) as backend:
        dispatcher: Dispatcher[T] = Dispatcher(endpoint, backend, ledger, iter(jobs))
        try:
            while dispatcher.start_units():
                yield from dispatcher.step()
        except GeneratorExit:
            dispatcher.halt = Halt()
            while dispatcher.active:
                dispatcher.step()
            raise
        finally:
            dispatcher.abandon()
    # A paused run starts afresh when it is resumed.
    ledger.save_failure_count(0 if dispatcher.halt else dispatcher.health.failure_count)
    if dispatcher.halt:
        raise dispatcher.halt


class Dispatcher[T]:
    """A request's last attempt is deferred until another call works, so that an outage fails no unit."""

    def __init__(
        self, endpoint: EndpointSettings, backend: Backend, ledger: Ledger, jobs: Iterator[Work[T]]
    ) -> None:
        self.endpoint, self.backend, self.ledger, self.jobs = endpoint, backend, ledger, jobs
        self.events: SimpleQueue[Ticket | Attempt | Ended[T]] = SimpleQueue()
        self.waiting: list[Ticket] = []
        self.deferred: list[Ticket] = []
        self.in_flight: dict[Attempt, Ticket] = {}
        self.active = 0
        self.has_called = False
        self.has_jobs = True
        self.health = EndpointHealth(
            FIRST_BACKOFF, is_proven=ledger.has_answers(), failure_count=ledger.load_failure_count()
        )
        self.server_limits = ServerLimits()
        self.halt: BaseException | None = None

    def start_units(self) -> bool:
        """Keeps more units going than calls, so that a request is ready whenever a place is."""
        limit = self.endpoint.limit
        width = limit + limit // 2 if self.health.is_proven else 1
        free_count = width - self.active + len(self.deferred)
        if self.has_jobs and not self.halt and free_count > 0:
            jobs = list(islice(self.jobs, free_count))
            self.has_jobs = len(jobs) == free_count
            if jobs:
                self._start_threads(jobs)
        return self.active > 0

    def step(self) -> list[tuple[str, Answer[T]]]:
        done, answers = [], []
        for event in self._next_events():
            if isinstance(event, Ticket):
                self._enqueue(event)
            elif isinstance(event, Attempt):
                done.append(event)
                self._record_reply(self.in_flight.pop(event))
            else:
                self.active -= 1
                if isinstance(event.result, Answer):
                    answers.append((event.unit, event.result))
                elif not isinstance(event.result, Stopped):
                    self.halt = event.result
        self.ledger.record(done)
        if self.deferred:
            self._release_deferred()
        self._admit()
        return answers

    def abandon(self) -> None:
        for tickets in (self.waiting, self.deferred):
            while tickets:
                tickets.pop().verdict.put(Admission.STOP)

    def _start_threads(self, jobs: list[Work[T]]) -> None:
        history = self.ledger.stored([unit for unit, _ in jobs])
        for unit, work in jobs:
            line = Line(
                unit, self.endpoint, self.backend, history, self.server_limits, ATTEMPTS, self.events.put
            )
            threading.Thread(target=self._run_unit, args=(line, work), daemon=True).start()
        self.active += len(jobs)

    def _next_events(self) -> Iterator[Ticket | Attempt | Ended[T]]:
        with suppress(Empty):
            yield self.events.get(timeout=TICK)
            while True:
                yield self.events.get_nowait()

    def _enqueue(self, ticket: Ticket) -> None:
        if ticket.retry_count:
            ticket.not_before = time.monotonic() + compute_backoff(FIRST_BACKOFF, ticket.retry_count)
        (self.deferred if ticket.is_last_attempt else self.waiting).append(ticket)

    def _record_reply(self, ticket: Ticket) -> None:
        try:
            self.health.record_reply(ticket.attempt.reply, ticket.sent_at, is_isolated=ticket.is_isolated)
        except Halt as halt:
            self.halt = self.halt or halt

    def _is_isolated(self, ticket: Ticket) -> bool:
        """Return whether a call sent after the request's first failure has worked."""
        failed_at = ticket.first_failed_at
        return failed_at is not None and failed_at < self.health.last_success_sent_at

    def _release_deferred(self) -> None:
        for ticket in list(filter(self._is_isolated, self.deferred)):
            self.deferred.remove(ticket)
            self.waiting.append(ticket)
        if self.halt or self.has_jobs or not self.deferred or len(self.deferred) < self.active:
            return
        # No other call is left in this turn to show whether the endpoint works.
        if self.has_called and self.ledger.has_unclaimed_units():
            self.abandon()
        elif self.health.failure_count >= ATTEMPTS:
            self.halt = self.health.create_halt()
        else:
            ticket = self.deferred.pop(0)
            if self.health.is_proven:  # It worked before, so this may be a short outage.
                ticket.not_before = time.monotonic() + compute_backoff(FIRST_BACKOFF, MAX_BACKOFF_DOUBLINGS)
            self.waiting.append(ticket)

    def _admit(self) -> None:
        now = time.monotonic()
        free_count = (self.endpoint.limit if self.health.allows_concurrency else 1) - len(self.in_flight)
        ready = [ticket for ticket in self.waiting if ticket.not_before <= now][: max(free_count, 0)]
        if ready and not self.halt and self.health.next_call_at <= now:
            for ticket in ready[: self._reserve(ready)]:
                self.waiting.remove(ticket)
                self.in_flight[ticket.attempt] = ticket
                self.has_called = True
                ticket.sent_at = time.monotonic()
                ticket.is_isolated = self._is_isolated(ticket)
                ticket.verdict.put(Admission.SEND)
        if self.halt:
            self.abandon()

    def _reserve(self, ready: list[Ticket]) -> int:
        """Return how many of `ready` the ledger admits."""
        try:
            return self.ledger.admit([ticket.attempt for ticket in ready])
        except Halt as halt:
            if isinstance(halt, BudgetReachedError) and ready[0].can_lower_output_limit:
                self.waiting.remove(ready[0])
                ready[0].verdict.put(Admission.LOWER_OUTPUT_LIMIT)
            else:
                self.halt = halt
            return 0

    def _run_unit(self, line: Line, work: Callable[[Ask], T]) -> None:
        result: Answer[T] | BaseException
        try:
            result = Answer("ok", work(Ask(self.endpoint, self.backend, line.exchange)))
        except Unanswered as error:
            result = Answer(error.outcome, message=str(error))
        except BaseException as error:  # The calling thread raises it.
            result = error
        self.events.put(Ended(line.unit, result))
