"""How a call can end. Only `ok` carries an answer."""

from dataclasses import dataclass
from typing import Literal, get_args

Outcome = Literal["ok", "invalid", "refused", "filtered", "cut_off", "failed"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)


class Unanswered(Exception):
    """Ends a unit, which then has this outcome."""

    def __init__(self, outcome: Outcome, message: str) -> None:
        super().__init__(message)
        self.outcome = outcome


class Halt(Exception):
    """No call can go on until a person acts: the budget is spent, say, or the key is wrong."""


@dataclass(frozen=True)
class Answer[T]:
    outcome: Outcome
    value: T | None = None
    message: str = ""

    def require(self) -> T:
        if self.value is None:
            raise Unanswered(self.outcome, self.message)
        return self.value
