"""A release's audit, with what runs have added to it, and its best baselines."""

from functools import lru_cache

from pydantic import BaseModel

from accounts.errors import Conflict, Forbidden
from accounts.models import Member
from benchmark.access import gets_public_view, require_gold
from benchmark.audit.results import Audit, BlindScores
from benchmark.models import Release
from metrics.resampling import Estimate
from scoring.access import is_blinded
from scoring.allowance import coarse
from scoring.leaderboard.answer_key import RANKING_TITLE
from scoring.logit.criteria import CRITERIA
from scoring.models import Prediction, Run


class BestBaseline(BaseModel):
    task: str
    title: str
    name: str
    metrics: dict[str, Estimate]

    @property
    def headline(self) -> Estimate:
        return self.metrics["accuracy" if self.task else "hit@1"]


def release_audit(actor: Member, release: Release) -> Audit:
    require_gold(actor, release)
    if gets_public_view(actor, release):
        raise Forbidden(
            "The audit would give hidden gold away. The leaderboard has its best baseline's totals."
        )
    if (report := _stored(release)) is None:
        raise Conflict(f"{release} was published without an audit. Run `goldpack audit` on its file.")
    from benchmark.audit.report import with_blind_models  # It loads SciPy, which would slow every start.

    models = blind_models(release)
    return with_blind_models(report, release.outline().hypothesis_sets, models) if models else report


def blind_models(release: Release) -> dict[str, BlindScores]:
    """Each model's question-blind scores, from its fullest run on the release."""
    rows = Prediction.objects.filter(run__release=release, scheme="", key="blind")
    fullest = list(rows.order_by("name", "-answered", "-pk").distinct("name").values_list("name", "answers"))
    sets = release.outline().hypothesis_sets if fullest else []
    return {
        name.removesuffix(f", {CRITERIA['blind']}"): {
            each.id: {one.id: score for one, score in zip(each.candidates, answers[each.id], strict=True)}
            for each in sets
            if each.id in answers
        }
        for name, answers in fullest
    }


def best_baseline(actor: Member, release: Release, task: str, split: str) -> BestBaseline | None:
    report = _stored(release)
    if report is None or (best := report.best(task, split)) is None:
        return None
    title = report.schemes[task].name if task else RANKING_TITLE
    found = BestBaseline(task=task, title=title, name=best.name, metrics=best.on(split))
    if gets_public_view(actor, release):
        # Its name is a recipe: 'Shortest first' at 0.98 would tell nearly all the gold.
        return BestBaseline.model_validate(coarse(found.model_dump()) | {"name": "The audit's best baseline"})
    return found


def run_baselines(actor: Member, run: Run) -> list[BestBaseline]:
    """One for each task that the run answered, on the whole of its split."""
    if run.release is None or is_blinded(actor, run):
        return []
    tasks = run.predictions.order_by("scheme").values_list("scheme", flat=True).distinct()
    return [found for task in tasks if (found := best_baseline(actor, run.release, task, run.split))]


@lru_cache(maxsize=8)
def _stored(release: Release) -> Audit | None:
    stored = release.summary.get("audit")
    return Audit.model_validate(stored) if stored else None
