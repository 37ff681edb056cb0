"""CalBrief's pipeline, beside the methods and references that its paper compares it with."""

from collections.abc import Sequence
from typing import Literal, get_args

from django import forms
from pydantic import Field, field_validator

from annotation.formats.presets import ROLE
from scoring.calbrief import methods, prompts, reports, scores
from scoring.calbrief.kind import GraphConfig, GraphForm, PackKind
from scoring.calbrief.methods import METHODS, PIPELINE, STAGED, Briefings
from scoring.calbrief.policy import MODERATE
from scoring.calbrief.reader import Reader
from scoring.calbrief.scores import Results
from scoring.models import Run
from scoring.scope import Scope
from scoring.units import Json, Predicted, Summary

Method = Literal["structured", "role_agnostic", "role_aware", "role_aware_graph", "calbrief", "direct"]
CHOSEN: tuple[Method, ...] = get_args(Method)
FREE = "The calibrated policy comes with CalBrief, and always-moderate with any. Neither makes a call."
FAMILIES = (
    *(prompts.ROLES, prompts.GRAPH, prompts.REWORD),
    *(prompts.STRUCTURED, prompts.BRIEFING, prompts.FROM_GRAPH, prompts.DIRECT),
)


class BriefingConfig(GraphConfig):
    methods: list[Method] = Field(default=list(CHOSEN), min_length=1, max_length=20, description=FREE)

    @field_validator("methods")
    @classmethod
    def in_order(cls, given: list[Method]) -> list[Method]:
        return [method for method in CHOSEN if method in given]


class BriefingForm(GraphForm):
    families = FAMILIES
    field_order = ["endpoints", "methods"]

    methods = forms.MultipleChoiceField(
        choices=[(method, METHODS[method]) for method in CHOSEN],
        initial=list(CHOSEN),
        widget=forms.CheckboxSelectMultiple,
        help_text=FREE,
    )


class Briefing(PackKind[BriefingConfig]):
    name = "briefing"
    title = "CalBrief"
    description = (
        "Roles, an evidence graph and a fixed policy give each conclusion a strength, beside rival methods."
    )
    config = BriefingConfig
    form = BriefingForm
    families = FAMILIES
    reply_tokens = 500

    def parts(self, config: BriefingConfig) -> Sequence[str]:
        return list(dict.fromkeys(PIPELINE if method in STAGED else method for method in config.methods))

    def systems(self, config: BriefingConfig) -> dict[str, str]:
        free = ["always_moderate", *(["calibrated"] if "calbrief" in config.methods else [])]
        return {key: name for key, name in METHODS.items() if key in (*config.methods, *free)}

    def brief(self, reader: Reader, config: BriefingConfig, unit: Json) -> Briefings:
        if unit["part"] == PIPELINE:
            return methods.staged(reader, config.methods)
        return methods.one_call(reader, unit["part"])

    def report(self, run: Run, config: BriefingConfig, scope: Scope, results: Results) -> Summary:
        made = [
            {**each, "always_moderate": {"strengths": dict.fromkeys(case.subjects, MODERATE)}}
            for case, each in zip(results.cases, results.made, strict=True)
        ]
        results, systems, predictions = Results(results.cases, made), self.systems(config), []
        for key, title in systems.items():
            baseline = key == "always_moderate"
            name = title if baseline else self.system_name(config, title)
            cost = 0 if baseline else self.cost_of(run, PIPELINE if key in (*STAGED, "calibrated") else key)
            predictions.append(results.predicted(key, name, cost, baseline))
            roles, given = scores.role_answers(results, key)
            if key in ("structured", "calbrief") and roles.gold:  # The other methods' roles are CalBrief's.
                predictions.append(Predicted(key, name, given, len(roles.gold), ROLE.id, cost))
        compared = scores.policies_compared(results) if "calbrief" in systems else {}
        return Summary({"systems": reports.method_rows(results, list(systems)), **compared}, {}, predictions)


KIND = Briefing()
