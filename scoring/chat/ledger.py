"""Where calls are admitted and recorded. `store.RunLedger` uses the database, `FileLedger` a file."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import orjson

from scoring.chat.backend import Body, Reply
from scoring.chat.endpoints import EndpointSettings
from scoring.chat.outcomes import Halt

DEFAULT_BUDGET = 10.0
DEFAULT_TOKEN_BUDGET = 5_000_000
MAX_TOKEN_BUDGET = 10**12


class BudgetReachedError(Halt):
    """The first waiting attempt does not fit the budget, and no call in flight can free any of it."""


@dataclass(eq=False)
class Attempt:
    """One request, sent once."""

    unit: str
    digest: str  # of the question, and of how often the unit has already asked it
    prompt: str
    body: Body
    cost: float  # the most that it can be, until there is a reply
    reply: Reply = Reply("failed")  # noqa: RUF009 (frozen)
    final: bool = False  # the unit was given this reply, and would be again if it resumed
    seconds: float = 0
    token_count: int = 0  # Prompt and reply. Like `cost`, an upper bound until there is a reply.
    failure_count: int = 0  # The request's transient failures so far, this one included.

    @property
    def usage(self) -> Usage:
        return Usage(self.cost, self.token_count)


@dataclass(frozen=True)
class History:
    """What earlier turns left, by unit and digest."""

    replies: dict[tuple[str, str], Reply] = field(default_factory=dict)  # To give again.
    failure_counts: dict[tuple[str, str], int] = field(default_factory=dict)  # Of requests still open.


@dataclass(frozen=True)
class Usage:
    cost: float = 0
    token_count: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(self.cost + other.cost, self.token_count + other.token_count)


class Ledger(Protocol):
    """Only the thread that runs the dispatcher calls these."""

    def stored(self, units: Sequence[str]) -> History: ...

    def has_answers(self) -> bool: ...

    def has_unclaimed_units(self) -> bool:
        """Return whether units remain for a later turn."""

    def load_failure_count(self) -> int:
        """Return the consecutive failures with which the previous turn ended."""

    def save_failure_count(self, failure_count: int) -> None: ...

    def admit(self, waiting: Sequence[Attempt]) -> int:
        """Reserves a place and the cost for as many as may go now, from the front. May raise Halt."""

    def record(self, done: Sequence[Attempt]) -> None:
        """Called at least every second, with or without attempts."""


def resolve_token_budget(endpoint: EndpointSettings, token_budget: int | None) -> int | None:
    """Return `token_budget` if it is set, else the default for an endpoint without prices, else None."""
    if token_budget is None and not endpoint.has_prices:
        return DEFAULT_TOKEN_BUDGET
    return token_budget


def count_affordable(
    waiting: Sequence[Attempt],
    committed: Usage,
    *,
    budget: float | None,
    token_budget: int | None,
    in_flight: int,
) -> int:
    """Return how many of `waiting` fit both budgets. `committed` includes the calls in flight in full."""
    total = committed
    for index, attempt in enumerate(waiting):
        total += attempt.usage
        if budget is not None and attempt.cost and total.cost > budget:
            message = (
                f"The budget of {dollars(budget)} is reached: the next call could cost "
                f"{dollars(attempt.cost)}, which is more than is left. Raise the budget to go on."
            )
        elif token_budget is not None and total.token_count > token_budget:
            message = (
                f"The token budget of {token_budget:,} is reached: the next call could use "
                f"{attempt.token_count:,} tokens, more than is left. Raise the token budget to go on."
            )
        else:
            continue
        if index or in_flight:
            return index
        raise BudgetReachedError(message)
    return len(waiting)


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


class FileLedger:
    """A line of JSON a call. Valid replies in the file are used again. With no path, nothing is kept."""

    def __init__(
        self,
        path: Path | None = None,
        budget: float | None = None,
        replay: bool = True,
        token_budget: int | None = None,
    ) -> None:
        self.path, self.budget = path, budget
        self.token_budget = token_budget
        self.calls = self.answers = self.input_tokens = self.output_tokens = 0
        self.spent = 0.0
        self._token_count = 0
        self._reserved: dict[Attempt, Usage] = {}
        self._history = History()
        if path:
            self._open(path, replay)

    def stored(self, units: Sequence[str]) -> History:
        return self._history

    def has_answers(self) -> bool:
        return False

    def has_unclaimed_units(self) -> bool:
        return False

    def load_failure_count(self) -> int:
        return 0

    def save_failure_count(self, failure_count: int) -> None:
        """A command has one turn, so there is nothing to carry over."""

    def admit(self, waiting: Sequence[Attempt]) -> int:
        committed = sum(self._reserved.values(), Usage(self.spent, self._token_count))
        admitted = count_affordable(
            waiting,
            committed,
            budget=self.budget,
            token_budget=self.token_budget,
            in_flight=len(self._reserved),
        )
        self._reserved |= {attempt: attempt.usage for attempt in waiting[:admitted]}
        return admitted

    def record(self, done: Sequence[Attempt]) -> None:
        for attempt in done:
            del self._reserved[attempt]
            self.calls += 1
            self.answers += attempt.reply.outcome == "ok"
            self.spent += attempt.cost
            self._token_count += attempt.token_count
            self.input_tokens += attempt.reply.input_tokens or 0
            self.output_tokens += attempt.reply.output_tokens or 0
        if self.path and done:
            with self.path.open("ab") as file:
                file.writelines(orjson.dumps(attempt) + b"\n" for attempt in done)

    def _open(self, path: Path, replay: bool) -> None:
        """Before any call, so that a file that cannot be written wastes none."""
        with path.open("ab+") as file:
            file.seek(0)
            line = b"\n"
            for line in file:
                with suppress(ValueError, LookupError, TypeError):  # A killed process can leave half a line.
                    if replay:
                        self._load_call(orjson.loads(line))
            if not line.endswith(b"\n"):
                file.write(b"\n")

    def _load_call(self, call: dict[str, Any]) -> None:
        key = (call["unit"], call["digest"])
        if call["reply"]["outcome"] == "ok":
            self._history.replies[key] = Reply("ok", text=call["reply"]["text"])
        self._history.failure_counts[key] = 0 if call["final"] else int(call["failure_count"])
