"""A chat model labels each item under any of a release's schemes."""

from collections.abc import Iterable, Sequence

from django import forms
from pydantic import Field

from accounts.errors import Refused
from accounts.models import Member
from annotation.formats.content import SECTIONS, Kind, Slug
from annotation.formats.released import Scheme
from benchmark.rendering import render_scheme
from scoring.calbrief import methods, prompts, reports
from scoring.calbrief.kind import PackKind
from scoring.calbrief.methods import JUDGE, Briefings
from scoring.calbrief.reader import Reader
from scoring.calbrief.scores import Results
from scoring.chat.catalogue import find_endpoint
from scoring.chat.kind import ChatConfig, ChatForm
from scoring.models import Run
from scoring.scope import Scope
from scoring.units import Json, NewUnit, Summary

PROBABILITIES = (
    "Read the answer from a local model's probability for each label, and check their calibration."
)


class StrengthConfig(ChatConfig):
    scheme: Slug | None = Field(
        default=None, description="Defaults to strength, or the first on conclusions."
    )
    probabilities: bool = Field(default=False, description=PROBABILITIES)


class StrengthForm(ChatForm):
    families = (prompts.LABEL,)

    scheme = forms.ChoiceField()
    probabilities = forms.BooleanField(
        label="Use label probabilities", required=False, help_text=PROBABILITIES
    )

    def __init__(self, actor: Member, **options: object) -> None:
        super().__init__(actor, **options)
        schemes = actor.project.schemes.filter(subject__in=list(SECTIONS)).values_list("key", "name")
        choices = [("", "The release's scheme for conclusions"), *schemes]
        self.fields["scheme"] = forms.TypedChoiceField(choices=choices, required=False, empty_value=None)


class Strength(PackKind[StrengthConfig]):
    name = "strength"
    title = "Strength judge"
    description = "A chat model labels each conclusion under a scheme of your choice, as one more rater."
    config = StrengthConfig
    form = StrengthForm
    unit = "pack"
    families = (prompts.LABEL,)
    reply_tokens = 10
    asks_excluded = True

    def describe(self, config: StrengthConfig) -> str:
        options = [config.scheme, "by probability" if config.probabilities else None]
        return ", ".join([super().describe(config), *filter(None, options)])

    def plan(self, actor: Member, config: StrengthConfig, scope: Scope) -> Iterable[NewUnit]:
        if config.probabilities and not find_endpoint(config.endpoint).settings.is_local:
            raise Refused(f"Only a local model gives label probabilities, and {config.endpoint} is not one.")
        return super().plan(actor, config, scope)

    def scheme(self, config: StrengthConfig, scope: Scope) -> Scheme:
        schemes = {each.id: each for each in scope.outline().schemes if each.subject in SECTIONS}
        on_conclusions = (key for key, each in schemes.items() if each.subject == Kind.CONCLUSION)
        wanted = config.scheme or ("strength" if "strength" in schemes else next(on_conclusions, ""))
        if wanted not in schemes:
            advice = f"Choose from {', '.join(schemes)}." if schemes else "Its packs have no gold at all."
            raise Refused(f"This release has no gold under {wanted or 'a scheme for conclusions'}. {advice}")
        return schemes[wanted]

    def instructions(self, scheme: Scheme) -> Json:
        return {"scheme": render_scheme(scheme), "labels": [each.id for each in scheme.labels]}

    def parts(self, config: StrengthConfig) -> Sequence[str]:
        return [JUDGE]

    def systems(self, config: StrengthConfig) -> dict[str, str]:
        return {JUDGE: self.describe(config)}

    def brief(self, reader: Reader, config: StrengthConfig, unit: Json) -> Briefings:
        return methods.judge(reader, tuple(unit["labels"]), config.probabilities)

    def report(self, run: Run, config: StrengthConfig, scope: Scope, results: Results) -> Summary:
        scheme, name = self.scheme(config, scope), self.describe(config)
        labels = [each.id for each in scheme.labels]
        report = {
            "scheme": scheme.id,
            "systems": [{"key": JUDGE, "name": name} | results.key.scored(results.by_item(JUDGE), labels)],
            "calibration": reports.calibration(results, labels),
            "raters": reports.raters(results, scheme, scope.outline().labellers),
        }
        return Summary(report, predictions=[results.predicted(JUDGE, name, cost=None)])


KIND = Strength()
