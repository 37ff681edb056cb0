"""What passes between the run mechanism and a kind of run. Free of Django, so file commands use it too."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

Json = dict[str, Any]

OK = "ok"


@dataclass(frozen=True)
class NewUnit:
    """`key` names the unit to people and is unique in its run. `input` never holds gold."""

    key: str
    input: Json


@dataclass(frozen=True)
class Job:
    """A unit in a worker's hands."""

    id: int
    key: str
    input: Json
    attempt: int = 1


@dataclass(frozen=True)
class Result:
    """How a job ended. Any outcome but OK is an error, which a user can have retried."""

    job: Job
    outcome: str = OK
    message: str = ""
    output: Json | None = None  # Read for every summary, so it should be small.
    detail: bytes = b""  # Read only when someone opens the unit.
    cost: float = 0.0  # In dollars. Added to what earlier attempts cost.
    fingerprint: str = ""  # Lets `Turn.recall` find this result, if it is OK.


@dataclass(frozen=True)
class Done:
    """A unit as a summary sees it."""

    key: str
    outcome: str
    message: str
    output: Json | None


class Pause(Exception):
    """Raised by an execution to stop its run until someone resumes it. The message says why."""


class Turn(Protocol):
    """One stretch of work on a run. Use it on the calling thread only."""

    def __iter__(self) -> Iterator[Job]:
        """Claims jobs as they are asked for, and never waits. Every call gives the same iterator."""

    @property
    def provenance(self) -> Json:
        """What the run has recorded so far."""

    def record(self, provenance: Json) -> Json:
        """Keeps the keys that the run lacks, and returns the whole record. The first worker wins."""

    def recall(self, job: Job, fingerprint: str) -> Result | None:
        """An earlier success with this fingerprint, as the job's result."""


@dataclass(frozen=True)
class Predicted:
    """One system's answers on one task. An item without a valid answer is left out.

    Ranking (`scheme` is empty): set id -> a score per candidate, in the release's order. Higher is better,
    and equal scores tie. Classification: item id -> label id.
    """

    key: str  # Tells a run's systems apart, as 'nll' and 'raw' do.
    name: str
    answers: Mapping[str, Sequence[float] | str]
    asked: int
    scheme: str = ""
    cost: float | None = None  # Defaults to the cost of the whole run.
    baseline: bool = False  # Stands beside the systems, and is not one of those tried.
    cutoff: datetime.date | None = None  # The end of the model's training data.
    tolerance: float = 0.0  # Scores closer than this are a near-tie.


@dataclass(frozen=True)
class Summary:
    report: Json  # Shown only to those who may see gold.
    public: Json = field(default_factory=dict)  # Totals over the whole run: no item, and no slice.
    predictions: Sequence[Predicted] = ()
