"""The base of every kind of run that calls a chat model."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any, ClassVar

from django import forms
from pydantic import Field

from accounts.errors import Forbidden, Refused
from accounts.models import Member
from accounts.queues import CALLS, MODELS
from annotation.formats.content import Slug, Strict
from scoring.chat.asking import Ask
from scoring.chat.catalogue import find_endpoint, find_template, versions_of
from scoring.chat.dispatch import Work, converse
from scoring.chat.estimate import estimate
from scoring.chat.ledger import (
    DEFAULT_BUDGET,
    DEFAULT_TOKEN_BUDGET,
    MAX_TOKEN_BUDGET,
    dollars,
    resolve_token_budget,
)
from scoring.chat.outcomes import Halt
from scoring.chat.prompts import Family, Template
from scoring.chat.store import Ceased, RunLedger
from scoring.kinds import Forecast, KindForm, RunKind, all_kinds
from scoring.models import Run
from scoring.models.chat import Endpoint
from scoring.scope import Scope
from scoring.units import Job, Json, NewUnit, Pause, Result, Turn

MAX_BUDGET = 10**6
TOKEN_BUDGET_HELP = (
    "Prompt and reply tokens. The run pauses before it uses more. "
    f"Defaults to {DEFAULT_TOKEN_BUDGET:,} for a model without prices, and otherwise to no limit."
)
CLOSED = "The endpoint {} is not open to evaluation tokens. A site admin can open it."


Prompts = Mapping[str, Template]  # by family


class ChatConfig(Strict):
    endpoint: Slug = Field(description="The name under which a site admin registered the model.")
    prompts: dict[Slug, Slug] = Field(
        default_factory=dict, max_length=20, description="A version for each prompt. Defaults to its first."
    )
    budget: float = Field(
        default=DEFAULT_BUDGET,
        ge=0,
        le=MAX_BUDGET,
        description="Dollars. The run pauses before it spends more.",
    )
    token_budget: int | None = Field(default=None, ge=0, le=MAX_TOKEN_BUDGET, description=TOKEN_BUDGET_HELP)


class ChatForm(KindForm):
    """Starts a run for each endpoint. A subclass adds its config's own fields, and names its `families`."""

    families: ClassVar[Sequence[Family]] = ()

    endpoints = forms.MultipleChoiceField()
    budget = forms.FloatField(
        initial=DEFAULT_BUDGET,
        min_value=0,
        max_value=MAX_BUDGET,
        help_text="Dollars for each run. A run pauses before it spends more.",
    )
    token_budget = forms.IntegerField(
        required=False, min_value=0, max_value=MAX_TOKEN_BUDGET, help_text=TOKEN_BUDGET_HELP
    )

    def __init__(self, actor: Member, **options: Any) -> None:
        super().__init__(actor, **options)
        usable = Endpoint.objects.filter(retired=False).order_by("name")
        self.lacks_models = not usable
        self.fields["endpoints"] = forms.MultipleChoiceField(
            label="Models",
            choices=[
                (each.name, f"{each} ({each.provider_title}, {each.settings.model})") for each in usable
            ],
            widget=forms.CheckboxSelectMultiple,
            initial=[each.name for each in usable] if len(usable) == 1 else [],
        )
        for family in self.families:
            choices = [(version, version) for version in versions_of(actor.project_id, family)]
            self.fields[f"prompt_{family.name}"] = forms.ChoiceField(
                label=f"Prompt: {family.title}",
                choices=choices,
                initial=family.default,
                widget=forms.Select if len(choices) > 1 else forms.HiddenInput,
            )
        for name in ("budget", "token_budget"):
            self.fields[name] = self.fields.pop(name)

    def configs(self) -> list[Json]:
        fields = dict(self.cleaned_data)
        names = fields.pop("endpoints")
        prompts = {family.name: fields.pop(f"prompt_{family.name}") for family in self.families}
        return [fields | {"endpoint": name, "prompts": prompts} for name in names]


class ChatKind[Config: ChatConfig](RunKind[Config]):
    families: ClassVar[Sequence[Family]]
    reply_tokens: ClassVar[int] = 100  # The usual length of a reply, for the estimate.
    adjustable = ("budget", "token_budget")
    forecasts = True
    turn_seconds = 120  # A turn ends by waiting for its slowest call, with the endpoint partly idle.

    @abstractmethod
    def units(self, actor: Member, config: Config, scope: Scope) -> Iterable[NewUnit]: ...

    @abstractmethod
    def work(self, ask: Ask, config: Config, prompts: Prompts, unit: Json) -> Json:
        """Turns a unit's input into its output. It runs on a thread, so it must not use the database.

        Given the same replies it must ask the same things, because a resumed unit is replayed.
        """

    def describe(self, config: Config) -> str:
        defaults = {family.name: family.default for family in self.families}
        chosen = [version for name, version in config.prompts.items() if version != defaults.get(name)]
        return ", ".join([f"{self.title}: {config.endpoint}", *chosen])

    def queue(self, config: Config) -> str:
        return queue_of(find_endpoint(config.endpoint))

    def plan(self, actor: Member, config: Config, scope: Scope) -> Iterable[NewUnit]:
        endpoint = find_endpoint(config.endpoint)
        if not endpoint.admits(actor):
            raise Forbidden(CLOSED.format(endpoint))
        if endpoint.retired:
            raise Refused(f"The endpoint {config.endpoint} is retired. Choose another.")
        if config.budget > DEFAULT_BUDGET and not actor.is_curator:
            raise Forbidden(f"Only a curator can give a run a budget over {dollars(DEFAULT_BUDGET)}.")
        if (config.token_budget or 0) > DEFAULT_TOKEN_BUDGET and not actor.is_curator:
            raise Forbidden(f"Only a curator can give a run a token budget over {DEFAULT_TOKEN_BUDGET:,}.")
        if unknown := sorted(set(config.prompts) - {family.name for family in self.families}):
            raise Refused(f"This kind of run uses no prompt called {unknown[0]!r}.")
        self.templates(actor.project_id, config)
        return self.units(actor, config, scope)

    def templates(self, project_id: int, config: Config) -> Prompts:
        return {
            family.name: find_template(project_id, family, config.prompts.get(family.name, ""))
            for family in self.families
        }

    def forecast(self, actor: Member, config: Config, units: Sequence[NewUnit]) -> Forecast:
        settings, prompts = find_endpoint(config.endpoint).settings, self.templates(actor.project_id, config)
        # In the order planned, a pack's parts take turns, and the sample could hit the same part every time.
        by_part = sorted(units, key=lambda unit: unit.input.get("part", ""))
        works = [partial(self.work, config=config, prompts=prompts, unit=unit.input) for unit in by_part]
        expected = estimate(settings, works, self.reply_tokens)
        return Forecast(expected.describe(settings, config.budget, config.token_budget), expected.cost)

    def get_adjustable_values(self, run: Run) -> Json:
        return get_budgets(run)

    def execute(self, run: Run, config: Config, turn: Turn) -> Iterator[Result]:
        endpoint = find_endpoint(config.endpoint)
        if endpoint.retired:
            raise Pause(f"The endpoint {endpoint} is retired. A site admin can bring it back.")
        if not endpoint.admits(run.creator):
            raise Pause(CLOSED.format(endpoint))
        prompts, ledger = self._recorded_prompts(run, config, turn), RunLedger(run, endpoint)
        jobs: dict[str, Job] = {}

        def hand_out() -> Iterator[Work[Json]]:
            for job in turn:
                jobs[job.key] = job
                yield job.key, partial(self.work, config=config, prompts=prompts, unit=job.input)

        try:
            with closing(converse(endpoint.settings, ledger, hand_out())) as answers:
                for key, answer in answers:
                    # Not before, because an admin may have to correct the endpoint until a call works.
                    if answer.outcome != "failed" and "model" not in turn.provenance:
                        turn.record(_described(endpoint) | {"answered_as": ledger.model})
                    cost = ledger.charge(key)
                    yield Result(jobs.pop(key), answer.outcome, answer.message, answer.value, cost=cost)
                    if answer.outcome != "ok":
                        ledger.forget_errors(key)
        except Ceased:
            return
        except Halt as halt:
            raise Pause(str(halt)) from None

    def _recorded_prompts(self, run: Run, config: Config, turn: Turn) -> Prompts:
        """A run keeps the wording that it started with, even if Goldpack is upgraded under it."""
        templates = {name: each.model_dump() for name, each in self.templates(run.project_id, config).items()}
        return {
            name: Template(**kept) for name, kept in turn.record({"prompts": templates})["prompts"].items()
        }


def get_budgets(run: Run) -> Json:
    """Return the budgets that limit the chat run `run`, by config field."""
    settings = find_endpoint(run.config["endpoint"]).settings
    budgets = {}
    if settings.input_price or settings.output_price:
        budgets["budget"] = run.config["budget"]
    token_budget = resolve_token_budget(settings, run.config.get("token_budget"))
    if token_budget is not None:
        budgets["token_budget"] = token_budget
    return budgets


def _described(endpoint: Endpoint) -> Json:
    sent = {"model", "temperature", "reasoning_effort", "max_output_tokens"}
    return {"provider": endpoint.provider_title, **endpoint.settings.model_dump(include=sent)}


def all_families() -> dict[str, Family]:
    kinds = (kind for kind in all_kinds().values() if isinstance(kind, ChatKind))
    return {family.name: family for kind in kinds for family in kind.families}


def queue_of(endpoint: Endpoint) -> str:
    return MODELS if endpoint.settings.is_local else CALLS
