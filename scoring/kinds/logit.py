"""Ranking hypotheses by a local model's logits."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from django import forms
from django.db.models import Q
from django.http import HttpRequest

from accounts.errors import Forbidden, Refused
from accounts.forms import prose
from accounts.models import Member
from accounts.queues import MODELS
from scoring.kinds import KindForm, RunKind
from scoring.logit.executing import LogitConfig, plan_unit, score_jobs
from scoring.logit.hub import may_download
from scoring.logit.summary import summarise
from scoring.models import Run
from scoring.ranking.comparing import among_others, ranking_context, tie_rule
from scoring.scope import Scope
from scoring.units import Done, Json, NewUnit, Result, Summary, Turn

HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
MODEL_LINE = re.compile(r"(?P<model>.+?)(?:[\s,;]+(?P<cutoff>\d{4}-\d\d-\d\d))?")


def _option(name: str, label: str) -> forms.BooleanField:
    return forms.BooleanField(
        label=label, required=False, help_text=LogitConfig.model_fields[name].description or ""
    )


class LogitForm(KindForm):
    models = prose(
        4,
        initial="HuggingFaceTB/SmolLM2-135M",
        help_text="A Hugging Face name on each line; each gets a run. To check for memorisation, follow a "
        "name with its training cut-off, as in “meta-llama/Llama-3.2-1B 2023-12-31”.",
    )
    dtype = forms.ChoiceField(
        label="Precision",
        choices=[("auto", "Automatic"), *((name, name) for name in ("float32", "bfloat16", "float16"))],
        help_text="Automatic takes half precision on a GPU only if its measured error is within 0.03.",
    )
    context_free = forms.BooleanField(
        label="Add a pass without the context",
        required=False,
        help_text="Gives a question-blind baseline and PMI, which tell plausibility from fluent writing.",
    )
    raw_only = _option("raw_only", "Raw energy only")
    include_label = _option("include_label", "Include the label")
    cut_background = _option("cut_background", "Cut long backgrounds")

    def __init__(self, actor: Member, **options: Any) -> None:
        super().__init__(actor, **options)
        if not actor.user.is_superuser:
            note = " A model that the worker does not have yet needs a site admin's permission."
            self.fields["models"].help_text = f"{self.fields['models'].help_text}{note}"

    def configs(self) -> list[Json]:
        options = {name: value for name, value in self.cleaned_data.items() if name != "models"}
        lines = (MODEL_LINE.fullmatch(line.strip()) for line in self.cleaned_data["models"].splitlines())
        return [options | line.groupdict() for line in lines if line]


class Logit(RunKind[LogitConfig]):
    name = "logit"
    title = "Logit scoring"
    group = "On hypothesis sets"
    description = (
        "A local model reads each candidate hypothesis, and its logits rank them by NLL and raw energy."
    )
    config = LogitConfig
    form = LogitForm
    template = "scoring/logit.html"
    unit = "set"
    reveals = Q(pack__is_set=True)

    def describe(self, config: LogitConfig) -> str:
        return config.describe()

    def queue(self, config: LogitConfig) -> str:
        return MODELS

    def plan(self, actor: Member, config: LogitConfig, scope: Scope) -> Iterable[NewUnit]:
        if config.is_folder and not actor.user.is_superuser:
            raise Forbidden("Only a site admin can name a folder on the server. Give a Hugging Face name.")
        if not (config.model.startswith("/") or HUB_NAME.fullmatch(config.model)):
            raise Refused(
                f"{config.model!r} is not a Hugging Face name, such as HuggingFaceTB/SmolLM2-135M. "
                "A site admin may give a folder's whole path instead."
            )
        return map(plan_unit, scope.sets())

    def execute(self, run: Run, config: LogitConfig, turn: Turn) -> Iterator[Result]:
        # The engine prefers a folder to the hub, and a hub name is also a relative path.
        if not config.is_folder and Path(config.model).exists():
            raise Refused(
                f"The worker's directory holds a {config.model} of its own. Start the worker elsewhere."
            )
        download = may_download(config.model, by_site_admin=run.creator.user.is_superuser)
        return score_jobs(config, turn, download=download)

    def summarise(self, run: Run, config: LogitConfig, scope: Scope, units: Sequence[Done]) -> Summary:
        return summarise(
            config, run.provenance, scope.sets(), {unit.key: unit.output for unit in units if unit.output}
        )

    def context(self, request: HttpRequest, actor: Member, run: Run) -> Json:
        assert run.report is not None
        report = run.report["rankings"][tie_rule(request.GET)]
        return ranking_context(
            request.GET, report | {"notices": run.report["notices"]} | among_others(actor, [run])
        )


KIND = Logit()
