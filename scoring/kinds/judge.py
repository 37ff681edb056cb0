"""Ranking hypotheses by asking a chat model for its top five."""

from collections.abc import Iterable, Sequence
from typing import cast

from django import forms
from django.db.models import Q, Sum
from django.http import HttpRequest
from pydantic import Field

from accounts.models import Member
from scoring.access import runs_of
from scoring.chat.asking import Ask
from scoring.chat.kind import ChatConfig, ChatForm, ChatKind, Prompts
from scoring.judge.ranking import MAX_SHUFFLES, PROMPT, REPLY_TOKENS, Showing, rank
from scoring.judge.report import diagnostics, notices, predictions
from scoring.judge.trials import plan_trials
from scoring.models import Run
from scoring.ranking.comparing import compare, ranking_context, tie_rule
from scoring.ranking.report import ranking_report, totals
from scoring.scope import Scope
from scoring.units import Done, Json, NewUnit, Summary

SHUFFLES = "How often each set is asked, each time in another order. Stability needs two or more."
MAX_SEED = 10**9
BESIDE = 4  # logit runs in the judge's own table


class JudgeConfig(ChatConfig):
    shuffles: int = Field(default=3, ge=1, le=MAX_SHUFFLES, description=SHUFFLES)
    seed: int = Field(default=0, ge=0, le=MAX_SEED, description="Decides the orders.")


class JudgeForm(ChatForm):
    families = (PROMPT,)

    shuffles = forms.IntegerField(initial=3, min_value=1, max_value=MAX_SHUFFLES, help_text=SHUFFLES)
    seed = forms.IntegerField(initial=0, min_value=0, max_value=MAX_SEED)


class Judge(ChatKind[JudgeConfig]):
    name = "judge"
    title = "Hypothesis judge"
    group = "On hypothesis sets"
    description = "A chat model sees all of a set's candidates, shuffled, and names its top five."
    config = JudgeConfig
    form = JudgeForm
    template = "scoring/judge.html"
    unit = "ranking"
    reveals = Q(pack__is_set=True)
    families = (PROMPT,)
    reply_tokens = REPLY_TOKENS

    def units(self, actor: Member, config: JudgeConfig, scope: Scope) -> Iterable[NewUnit]:
        trials = plan_trials(scope.sets(), config.shuffles, config.seed)
        return (NewUnit(trial.key, dict(trial.showing())) for trial in trials)

    def work(self, ask: Ask, config: JudgeConfig, prompts: Prompts, unit: Json) -> Json:
        return {"places": rank(ask, prompts[PROMPT.name], cast(Showing, unit))}

    def summarise(self, run: Run, config: JudgeConfig, scope: Scope, units: Sequence[Done]) -> Summary:
        trials = plan_trials(scope.sets(), config.shuffles, config.seed)
        verdicts = [
            trial.verdict(unit.outcome, unit.message, unit.output["places"] if unit.output else None)
            for trial, unit in zip(trials, units, strict=True)
        ]
        version = config.prompts.get(PROMPT.name, PROMPT.default)
        name = config.endpoint if version == PROMPT.default else f"{config.endpoint} ({version})"
        systems = predictions(name, verdicts, run.calls.aggregate(all=Sum("cost", default=0))["all"])
        ranking = ranking_report(scope.sets(), systems)
        report = {"ranking": ranking, "notices": notices(name, verdicts), **diagnostics(verdicts)}
        return Summary(report, totals(ranking), systems)

    def context(self, request: HttpRequest, actor: Member, run: Run) -> Json:
        """The table also holds the latest logit runs that cover the same sets."""
        logit = runs_of(actor).filter(kind="logit", report__isnull=False, release=run.release_id)
        covering = Q(split=run.split, limit=run.limit) | Q(split__in=["", run.split], limit=None)
        latest = logit.filter(covering).order_by("name", "-pk").distinct("name").defer("report", "public")
        beside = sorted(latest, key=lambda each: each.pk)[-BESIDE:]
        return ranking_context(request.GET, compare(actor, [run, *beside], tie_rule(request.GET)))


KIND = Judge()
