"""The conservatism diagnostic: three conditions under each prompt, and the pipeline. A run for each model."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from django import forms
from pydantic import Field, field_validator

from accounts.errors import Refused
from accounts.models import Member
from annotation.formats.content import Slug
from scoring.access import runs_of
from scoring.calbrief import methods, reports, scores
from scoring.calbrief.kind import GraphConfig, GraphForm, PackKind
from scoring.calbrief.methods import PIPELINE, Briefings, cell
from scoring.calbrief.prompts import DIAGNOSTIC, GRAPH, ROLES
from scoring.calbrief.reader import Reader
from scoring.calbrief.reports import Resample
from scoring.calbrief.scores import Answers, Key, Results
from scoring.chat.catalogue import find_template, versions_of
from scoring.chat.kind import Prompts
from scoring.models import Run
from scoring.scope import Scope, scope_of
from scoring.units import Json, Summary

VERSIONS = "The versions of the diagnostic's prompt. Each is asked under all three conditions."


class DiagnosticConfig(GraphConfig):
    versions: list[Slug] = Field(
        default=[*DIAGNOSTIC.versions], min_length=1, max_length=6, description=VERSIONS
    )

    @field_validator("versions")
    @classmethod
    def once_each(cls, given: list[str]) -> list[str]:
        return list(dict.fromkeys(given))


class DiagnosticForm(GraphForm):
    families = (ROLES, GRAPH)
    field_order = ["endpoints", "versions"]

    versions = forms.MultipleChoiceField()

    def __init__(self, actor: Member, **options: object) -> None:
        super().__init__(actor, **options)
        self.fields["versions"] = forms.MultipleChoiceField(
            label="Prompts",
            choices=[(version, version) for version in versions_of(actor.project_id, DIAGNOSTIC)],
            initial=[*DIAGNOSTIC.versions],
            widget=forms.CheckboxSelectMultiple,
            help_text=VERSIONS,
        )


class Diagnostic(PackKind[DiagnosticConfig]):
    name = "diagnostic"
    title = "Conservatism diagnostic"
    description = "Splits the pipeline's loss against a direct judge into label space, signals and policy."
    config = DiagnosticConfig
    form = DiagnosticForm
    families = (ROLES, GRAPH, DIAGNOSTIC)

    def templates(self, project_id: int, config: DiagnosticConfig) -> Prompts:
        if DIAGNOSTIC.name in config.prompts:
            raise Refused("Name the diagnostic's own prompts under versions, not under prompts.")
        stages = {
            name: each
            for name, each in super().templates(project_id, config).items()
            if name != DIAGNOSTIC.name
        }
        return stages | {
            cell(DIAGNOSTIC.name, each): find_template(project_id, DIAGNOSTIC, each)
            for each in config.versions
        }

    def parts(self, config: DiagnosticConfig) -> Sequence[str]:
        return [PIPELINE, *(cell(name, each) for each in config.versions for name in ("binary", "clean"))]

    def systems(self, config: DiagnosticConfig) -> dict[str, str]:
        return reports.diagnostic_systems(config.versions)

    def brief(self, reader: Reader, config: DiagnosticConfig, unit: Json) -> Briefings:
        if unit["part"] == PIPELINE:
            return methods.pipeline_and_signals(reader, config.versions)
        name, _, version = unit["part"].partition(":")
        return methods.condition(reader, name, version)

    def report(self, run: Run, config: DiagnosticConfig, scope: Scope, results: Results) -> Summary:
        names = {key: self.system_name(config, title) for key, title in self.systems(config).items()}
        answers = {key: results.by_item(key) for key in names}
        rows = [{"key": key, "name": names[key]} | results.key.three_ways(answers[key]) for key in names]
        split = reports.splits(results.key, {config.endpoint: answers}, config.versions, "packs")
        parts = self.parts(config)
        predictions = [
            results.predicted(key, name, self.cost_of(run, key if key in parts else PIPELINE))
            for key, name in names.items()
        ]
        # A split covers only what every condition answered. Set against the totals, it could tell gold.
        public = {} if scope.hidden else split
        return Summary({"systems": rows, **split, **scores.policies_compared(results)}, public, predictions)

    def analysis(self, actor: Member, run: Run, resample: Resample) -> Json:
        """The split and the scores of all the models that were started together, and have finished."""
        together = list(
            runs_of(actor).filter(grid=run.grid_id).order_by("pk").prefetch_related("predictions")
        )
        runs = [each for each in together if each.report]
        repeats = Counter(each.config["endpoint"] for each in runs)
        models: dict[str, dict[str, Answers]] = defaultdict(dict)
        for each in runs:
            name = each.config["endpoint"]
            for prediction in each.predictions.all():
                models[f"{name} (run {each.pk})" if repeats[name] > 1 else name][prediction.key] = (
                    prediction.answers
                )
        config = DiagnosticConfig(**run.config)
        key = Key.of(self.cases(config, scope_of(run)))
        systems = [row for each in runs for row in (each.report or {})["systems"]]
        wider = {"systems": systems, "unfinished": len(together) - len(runs)}
        return (
            super().analysis(actor, run, resample)
            | wider
            | reports.splits(key, models, config.versions, resample)
        )


KIND = Diagnostic()
