"""The kinds of run. Each module of this package sets `KIND`, and is found by its presence alone.

A kind is wiring. What it computes lives in a module that needs no Django, where file commands reach it too.
"""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from django import forms
from django.db.models import Q
from django.http import HttpRequest
from pydantic import BaseModel

from accounts.errors import Refused
from accounts.models import EVALUATORS, Access, Member
from accounts.queues import DEFAULT
from benchmark.access import hidden_in
from scoring.models import Run
from scoring.scope import Scope
from scoring.units import Done, Json, NewUnit, Result, Summary, Turn


class KindForm(forms.Form):
    """A kind's own fields on the page that starts it."""

    def __init__(self, actor: Member, **options: Any) -> None:
        super().__init__(**options)
        self.actor = actor

    def configs(self) -> list[Json]:
        """One for each run of the grid."""
        return [self.cleaned_data]


@dataclass(frozen=True)
class Forecast:
    """Shown before a run starts."""

    text: str = ""
    cost: float | None = None


class RunKind[Config: BaseModel](ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    description: ClassVar[str]
    group: ClassVar[str] = "Other"  # Its heading in the list of runs.
    config: type[Config]
    form: ClassVar[type[KindForm] | None] = None  # Without one, the list of runs does not offer the kind.
    template: ClassVar[str]  # Included in a finished run's page, with `run`, `report` and `context()`.
    unit: ClassVar[str] = "item"  # What progress counts.
    access: ClassVar[Access] = EVALUATORS
    uses_release: ClassVar[bool] = True
    takes_limit: ClassVar[bool] = True  # Whether the page offers to run on only the first few items.
    forecasts: ClassVar[bool] = False  # Whether the page shows `forecast()` and asks, before it starts.
    adjustable: ClassVar[Sequence[str]] = ()  # Fields of the config that may change on resuming.
    turn_seconds: ClassVar[float] = 30  # After this a task takes no new job, and lets other tasks in.
    reveals: ClassVar[Q] = Q()  # The items whose labels, suggestions or gold its results can show.

    @abstractmethod
    def describe(self, config: Config) -> str:
        """The run's name."""

    def queue(self, config: Config) -> str:
        """Empty for work so quick that the request itself does it."""
        return DEFAULT

    @abstractmethod
    def plan(self, actor: Member, config: Config, scope: Scope) -> Iterable[NewUnit]:
        """Runs in the request. This is the place to refuse a config that the actor may not use."""

    def forecast(self, actor: Member, config: Config, units: Sequence[NewUnit]) -> Forecast:
        return Forecast()

    def get_adjustable_values(self, run: Run) -> Json:
        """Return the `adjustable` fields that apply to `run`, with their effective values."""
        return {name: run.config.get(name) for name in self.adjustable}

    @abstractmethod
    def execute(self, run: Run, config: Config, turn: Turn) -> Iterator[Result]:
        """Takes jobs from `turn`, as far ahead as it likes, and yields each result once it is ready.

        Results may come in any order. `Pause` pauses the run and `Refused` fails it. Either way, jobs left
        without a result go back unharmed. Any other exception counts against them, as a dead worker does.
        """

    def keep(self, run: Run, result: Result) -> None:
        """For rows of the kind's own. Called in the transaction that accepts an OK result, so only once."""
        return

    @abstractmethod
    def summarise(self, run: Run, config: Config, scope: Scope, units: Sequence[Done]) -> Summary:
        """Runs on a worker once no unit is open. Units come in the order planned, errors included."""

    def hidden(self, actor: Member, run: Run) -> int:
        """How many items its results would show answers on, that the actor may yet label."""
        return hidden_in(actor, run.release).filter(self.reveals).count()

    def context(self, request: HttpRequest, actor: Member, run: Run) -> Json:
        """More for the template."""
        return {}


@cache
def all_kinds() -> dict[str, RunKind[Any]]:
    modules = (
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    )
    return {module.KIND.name: module.KIND for module in modules}


def find_kind(name: str) -> RunKind[Any]:
    if name not in all_kinds():
        raise Refused(f"There is no kind of run called {name!r}. Choose from {', '.join(all_kinds())}.")
    return all_kinds()[name]
