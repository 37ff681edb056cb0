"""What the kinds of run that label packs share: strength judging, CalBrief and its diagnostic."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

from django import forms
from django.db.models import Q, Sum
from django.http import HttpRequest
from django.utils.safestring import mark_safe
from pydantic import Field

from accounts.errors import Refused, count
from accounts.models import Member
from annotation.formats.presets import STRENGTH
from annotation.formats.released import Scheme
from benchmark.rendering import RENDERING_VERSION
from scoring.calbrief.cases import Case, Dossier, cases_of
from scoring.calbrief.methods import Briefings
from scoring.calbrief.policy import BINARY
from scoring.calbrief.reader import Reader
from scoring.calbrief.reports import REPORT_VERSION, Resample
from scoring.calbrief.scores import Results
from scoring.calbrief.tables import charts, list_notices, tables
from scoring.chat.asking import Ask
from scoring.chat.catalogue import find_endpoint
from scoring.chat.kind import ChatConfig, ChatForm, ChatKind, Prompts
from scoring.chat.store import RunLedger
from scoring.kinds import Forecast
from scoring.leaderboard.keys import get_collisions
from scoring.models import Run
from scoring.scope import Scope
from scoring.units import Done, Json, NewUnit, Result, Summary, Turn

MAX_PACKS_LISTED = 300
NODES, MAX_NODES = 6, 30
NODES_HELP = "The most gaps, benchmarks and mismatches, each, in a pack. Lower it if replies are cut off."


class GraphConfig(ChatConfig):
    max_nodes: int = Field(default=NODES, ge=1, le=MAX_NODES, description=NODES_HELP)


class GraphForm(ChatForm):
    max_nodes = forms.IntegerField(
        label="Longest list", initial=NODES, min_value=1, max_value=MAX_NODES, help_text=NODES_HELP
    )


class PackKind[Config: ChatConfig](ChatKind[Config]):
    """A unit is one part of the work on one pack. If some replies are errors, it keeps the others."""

    group = "On evidence packs"
    template = "scoring/calbrief/report.html"
    unit = "reading"
    reveals = Q(pack__is_set=False)
    asks_excluded: ClassVar[bool] = False

    @abstractmethod
    def parts(self, config: Config) -> Sequence[str]: ...

    @abstractmethod
    def brief(self, reader: Reader, config: Config, unit: Json) -> Briefings: ...

    @abstractmethod
    def systems(self, config: Config) -> dict[str, str]:
        """Names, by key."""

    @abstractmethod
    def report(self, run: Run, config: Config, scope: Scope, results: Results) -> Summary:
        """The report holds `systems`, whose rows are totals over the whole run."""

    def scheme(self, config: Config, scope: Scope) -> Scheme:
        scheme = scope.outline().scheme(STRENGTH.id)
        if scheme is None or {label.id for label in scheme.labels} != set(BINARY):
            raise Refused(
                f"{self.title} needs conclusions whose gold strength is moderate or weak. "
                "For another scheme, use the strength judge."
            )
        return scheme

    def instructions(self, scheme: Scheme) -> Json:
        """More input for every unit."""
        return {}

    def analysis(self, actor: Member, run: Run, resample: Resample) -> Json:
        return dict(run.report or {})

    def cases(self, config: Config, scope: Scope) -> list[Case]:
        assert scope.release is not None
        packs = scope.packs()
        collisions = get_collisions(scope.release, packs)
        return cases_of(packs, self.scheme(config, scope), collisions, with_excluded=self.asks_excluded)

    def keys(self, config: Config, case: Case) -> list[str]:
        return [f"{case.pack.id} · {part}" for part in self.parts(config)]

    def system_name(self, config: Config, title: str) -> str:
        """As the run is named, with its model and any prompt that is not the default."""
        return title + self.describe(config).removeprefix(self.title)

    def cost_of(self, run: Run, part: str) -> float:
        units = run.units.filter(key__endswith=f" · {part}")
        return float(units.aggregate(all=Sum("cost", default=0))["all"])

    def units(self, actor: Member, config: Config, scope: Scope) -> Iterable[NewUnit]:
        more = self.instructions(self.scheme(config, scope)) | {"rendering_version": RENDERING_VERSION}
        for case in self.cases(config, scope):
            dossier = case.dossier(scope.outline()).model_dump()
            # Lists, because the database would put the keys of an object in another order.
            shown = dossier | {name: list(dossier[name].items()) for name in ("papers", "statements")}
            for key, part in zip(self.keys(config, case), self.parts(config), strict=True):
                yield NewUnit(key, {"part": part, **shown, **more})

    def forecast(self, actor: Member, config: Config, units: Sequence[NewUnit]) -> Forecast:
        rehearsed = [NewUnit(unit.key, unit.input | {"rehearsal": True}) for unit in units]
        return super().forecast(actor, config, rehearsed)

    def work(self, ask: Ask, config: Config, prompts: Prompts, unit: Json) -> Json:
        dossier = Dossier(
            question=unit["question"], papers=dict(unit["papers"]), statements=dict(unit["statements"])
        )
        nodes = config.max_nodes if isinstance(config, GraphConfig) else 0
        reader = Reader(ask, prompts, dossier, unit.get("scheme", ""), nodes, unit.get("rehearsal", False))
        return {"briefings": self.brief(reader, config, unit), "kept": reader.kept, "errors": reader.errors}

    def execute(self, run: Run, config: Config, turn: Turn) -> Iterator[Result]:
        for result in super().execute(run, config, turn):
            if errors := (result.output or {}).get("errors"):
                RunLedger(run, find_endpoint(config.endpoint)).forget_errors(result.job.key)
                outcome, first = errors[0]
                message = f"{count(len(errors), 'call')} gave no answer. {first}"
                yield replace(result, outcome=outcome, message=message)
            else:
                yield result

    def summarise(self, run: Run, config: Config, scope: Scope, units: Sequence[Done]) -> Summary:
        outputs, cases = {unit.key: unit.output for unit in units}, self.cases(config, scope)
        by_case = [[outputs[key] for key in self.keys(config, case)] for case in cases]
        results = Results(cases, [merged(each, "briefings") for each in by_case])
        shortened = [
            {"pack": case.pack.id, "paper": case.papers[name].id, "kept": share}
            for case, each in zip(cases, by_case, strict=True)
            for name, share in sorted(merged(each, "kept").items())
        ]
        summary = self.report(run, config, scope, results)
        packs = [{"id": case.pack.id, "title": case.pack.title or case.pack.question} for case in cases]
        public = {"systems": summary.report["systems"], "papers_shortened": len(shortened)} | summary.public
        # A unit keeps the text that it was planned with, even if Goldpack is upgraded during the run.
        rendering_version = run.units.values_list("input__rendering_version", flat=True).first() or 1
        versions = {"report_version": REPORT_VERSION, "rendering_version": rendering_version}
        report = summary.report | {"shortened": shortened, "packs": packs} | versions
        return Summary(report, public, summary.predictions)

    def context(self, request: HttpRequest, actor: Member, run: Run) -> Json:
        resample = resampling(request.GET.get("resample"))
        report = self.analysis(actor, run, resample)
        return {
            "report": report,
            "notices": list_notices(report),
            "resample": resample,
            "tables": tables(report),
            "charts": {name: mark_safe(svg) for name, svg in charts(report).items()},
            "packs": report["packs"][:MAX_PACKS_LISTED],
            "incomplete": any(row["answered"] < row["asked"] for row in report["systems"]),
        }


def merged(outputs: Iterable[Json | None], part: str) -> Json:
    return {key: value for output in outputs if output for key, value in output[part].items()}


def resampling(asked: str | None) -> Resample:
    if asked not in (None, "", "packs", "items"):
        raise Refused("resample is packs or items.")
    return "items" if asked == "items" else "packs"
