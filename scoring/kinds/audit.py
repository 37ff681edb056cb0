"""The shortcut audit of what a release made now would hold."""

from collections.abc import Iterable, Iterator, Sequence

from django.http import HttpRequest
from pydantic import Field

from accounts.collector import without_collector
from accounts.models import CURATORS, Member
from annotation.formats.content import Strict
from benchmark.access import require_gold
from benchmark.actions.publishing import usual_options
from benchmark.audit.results import Audit
from benchmark.snapshot import one_snapshot, read_project
from scoring.audits import blind_models
from scoring.kinds import KindForm, RunKind
from scoring.models import Run
from scoring.scope import Scope
from scoring.units import Done, Json, NewUnit, Result, Summary, Turn


class AuditConfig(Strict):
    dev_percent: int | None = Field(
        default=None, ge=0, le=99, description="Defaults to the latest release's."
    )
    seed: int | None = Field(default=None, ge=0, lt=2**31, description="Defaults to the latest release's.")


class ShortcutAudit(RunKind[AuditConfig]):
    name = "audit"
    title = "Shortcut audit"
    description = "Tries simple tricks on what would be published now, while the wording can still change."
    config = AuditConfig
    form = KindForm
    template = "scoring/audit/report.html"
    unit = "audit"
    access = CURATORS
    uses_release = False

    def describe(self, config: AuditConfig) -> str:
        return "Audit before publishing"

    def plan(self, actor: Member, config: AuditConfig, scope: Scope) -> Iterable[NewUnit]:
        require_gold(actor, None)
        return [NewUnit("audit", {})]

    def execute(self, run: Run, config: AuditConfig, turn: Turn) -> Iterator[Result]:
        from benchmark.audit.report import audit, with_blind_models  # They load SciPy, which is slow.

        splits = usual_options(run.project).splits().model_copy(update=config.model_dump(exclude_none=True))
        for job in turn:
            with without_collector():
                with one_snapshot():
                    content, _ = read_project(run.project, splits)
                report = audit(content)
            # A candidate's id is made from its wording, so earlier scores hold for unchanged sets.
            if latest := run.project.releases.filter(runs__predictions__key="blind").first():
                report = with_blind_models(report, content.hypothesis_sets, blind_models(latest))
            yield Result(job, output=report.model_dump(mode="json"))

    def summarise(self, run: Run, config: AuditConfig, scope: Scope, units: Sequence[Done]) -> Summary:
        if (report := units[0].output) is None:
            return Summary({})
        return Summary(report, {"alarms": [each.message for each in Audit.model_validate(report).alarms]})

    def context(self, request: HttpRequest, actor: Member, run: Run) -> Json:
        return {"audit": Audit.model_validate(run.report) if run.report else None}


KIND = ShortcutAudit()
