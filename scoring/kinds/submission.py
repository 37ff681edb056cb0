"""Predictions that were made elsewhere. Scoring them is so quick that the request does it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Annotated, Any

from django import forms
from django.http import HttpRequest
from pydantic import Field, StringConstraints

from accounts.errors import Forbidden, Refused, count
from accounts.models import Member
from annotation.formats.content import ANY_TEXT, Key, Strict
from annotation.formats.files import InputFile
from benchmark.access import require_gold
from scoring.access import COVERED
from scoring.kinds import KindForm, RunKind
from scoring.leaderboard.answer_key import METRICS, RANKING, RANKING_TITLE, AnswerKey
from scoring.leaderboard.keys import answer_key, public_questions
from scoring.leaderboard.predictions import Answer, SubmittedPrediction, match, read_predictions
from scoring.models import Run
from scoring.scope import Scope
from scoring.units import Done, Json, NewUnit, Predicted, Result, Summary, Turn

PARTIAL = "Allow missing ids, which count as wrong. An evaluation token cannot on a hidden split."
MAX_COST = 10**7


class SubmissionConfig(Strict):
    name: Key = Field(description="The system, as the leaderboard names it.")
    task: Annotated[str, StringConstraints(pattern=ANY_TEXT, max_length=50)] = Field(
        default=RANKING, description="A scheme's id, such as strength. Empty for ranking hypotheses."
    )
    cost: float = Field(default=0, ge=0, le=MAX_COST, description="What the predictions cost, in dollars.")
    partial: bool = Field(default=False, description=PARTIAL)
    # Kept in the run's unit, so that lists of runs stay small.
    predictions: list[SubmittedPrediction] = Field(default_factory=list, exclude=True)


class SubmissionForm(KindForm):
    name = forms.CharField(label="System", max_length=200, help_text="Its name on the leaderboard.")
    task = forms.ChoiceField()
    file = forms.FileField(
        label="Predictions",
        help_text='JSON Lines, such as {"id": SET, "scores": {CANDIDATE: 0.7, …}} where higher is better, '
        '{"id": SET, "ranking": [CANDIDATE, …]} or {"id": "PACK/SUBJECT", "label": "weak"}. '
        "Labels may also come as CSV or xlsx, with the columns id and label.",
    )
    cost = forms.FloatField(label="Cost in dollars", min_value=0, max_value=MAX_COST, required=False)
    partial = forms.BooleanField(label="Allow missing ids", required=False, help_text="They count as wrong.")

    def __init__(self, actor: Member, **options: Any) -> None:
        super().__init__(actor, **options)
        schemes = actor.project.schemes.exclude(subject="hypothesis_set").order_by("pk")
        choices = [(RANKING, RANKING_TITLE), *schemes.values_list("key", "name")]
        self.fields["task"] = forms.ChoiceField(choices=choices, required=False)

    def configs(self) -> list[Json]:
        fields = dict(self.cleaned_data)
        file = fields.pop("file")
        rows = read_predictions(InputFile.read(file.name, file))
        return [fields | {"cost": fields["cost"] or 0, "predictions": rows}]


class Submission(RunKind[SubmissionConfig]):
    name = "submission"
    title = "Submission"
    description = (
        "Scores a file of rankings or labels that were made elsewhere, and puts it on the leaderboard."
    )
    config = SubmissionConfig
    form = SubmissionForm
    takes_limit = False
    template = "scoring/leaderboard/submission.html"
    unit = "file"

    def describe(self, config: SubmissionConfig) -> str:
        return config.name

    def queue(self, config: SubmissionConfig) -> str:
        return ""

    def plan(self, actor: Member, config: SubmissionConfig, scope: Scope) -> Iterable[NewUnit]:
        assert scope.release is not None
        require_gold(actor, scope.release)  # Whoever chooses the answers can read the gold off the totals.
        guarded = scope.hidden and not actor.is_curator
        if scope.limit:
            raise Refused("A submission takes no limit. To answer only some items, allow missing ids.")
        if guarded and config.partial:
            raise Forbidden("A hidden split takes complete submissions only.")
        key = answer_key(scope.release, config.task, scope.split)
        if not key.questions:
            raise Refused(f"The {scope.split} split has nothing for “{key.title}”.")
        if not config.predictions:
            raise Refused("There are no predictions.")
        namings = [] if guarded else [{each.id: each for each in key.questions}]
        namings += [public_questions(scope.release, config.task, scope.split)] if scope.hidden else []
        questions = max(namings, key=lambda ids: sum(row.item in ids for row in config.predictions))
        answers = match(key, questions, config.predictions, partial=config.partial)
        if guarded and config.task == RANKING:
            _require_opinions(key, answers)
        return [NewUnit("predictions", answers)]

    def execute(self, run: Run, config: SubmissionConfig, turn: Turn) -> Iterator[Result]:
        return (Result(job, output=job.input) for job in turn)

    def summarise(self, run: Run, config: SubmissionConfig, scope: Scope, units: Sequence[Done]) -> Summary:
        assert scope.release is not None
        key, answers = answer_key(scope.release, config.task, scope.split), units[0].output or {}
        totals = {
            "task": key.task,
            "title": key.title,
            "items": len(key.questions),
            "answered": len(answers),
            "metrics": {name: asdict(estimate) for name, estimate in key.mark(answers).metrics.items()},
            "chance": key.chance(),
        }
        predicted = Predicted(self.name, config.name, answers, len(key.questions), key.task, config.cost)
        return Summary(totals, totals, [predicted])

    def context(self, request: HttpRequest, actor: Member, run: Run) -> Json:
        assert run.report is not None
        return {"metrics": {key: name for key, name in METRICS.items() if key in run.report["metrics"]}}


def _require_opinions(key: AnswerKey, answers: dict[str, Answer]) -> None:
    """A set whose candidates all tie adds a known amount, so many of them would single out the rest."""
    hidden = [answers[each.id] for each in key.questions if each.hidden]
    tied = sum(len(set(scores)) == 1 for scores in hidden)
    if len(hidden) - tied < COVERED * len(hidden):
        raise Refused(
            f"All candidates have the same score in {count(tied, 'hidden set')}. "
            f"A hidden split needs a preference in {COVERED:.0%} of its sets."
        )


KIND = Submission()
