"""One report over several runs of any kinds that ranked the same sets."""

import datetime
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from django.http import QueryDict
from django.utils.http import urlencode
from django.utils.safestring import mark_safe

from accounts.errors import Refused
from accounts.models import Member
from accounts.web import whole_number
from metrics.ranking import METRICS, TIE_RULES, Ties
from scoring.access import require_details, runs_of
from scoring.logit.criteria import CRITERIA
from scoring.models import Prediction, Run
from scoring.ranking.report import TESTED, ranking_report
from scoring.ranking.tables import CHARTS, cautions, remarks
from scoring.release_warnings import add_warnings_to_report
from scoring.scope import scope_of
from scoring.units import Json

MAX_SYSTEMS = 60


def compare(actor: Member, runs: Sequence[Run], ties: Ties, cutoff: datetime.date | None = None) -> Json:
    """On the sets that all the runs cover. `cutoff` serves the systems that have none of their own."""
    if not runs:
        raise Refused("Choose at least one finished run to compare.")
    if len({run.release_id for run in runs}) > 1:
        raise Refused("These runs are on different releases. Compare runs on the same one.")
    for run in {(run.kind, run.hidden): run for run in runs}.values():
        require_details(actor, run)
    ids = sorted({run.pk for run in runs})
    found = dict(Prediction.objects.filter(scheme="", run__in=ids).values_list("pk", "run"))
    if lacking := [run for run in runs if run.pk not in found.values()]:
        raise Refused(f"{lacking[0]} has not finished, or does not rank hypothesis sets.")
    if len(found) > MAX_SYSTEMS:
        raise Refused(f"A report holds at most {MAX_SYSTEMS} systems. Choose fewer runs.")
    report = _report(tuple(sorted(found)), ties, cutoff) | among_others(actor, runs)
    return add_warnings_to_report(report, *runs)


def among_others(actor: Member, runs: Sequence[Run]) -> Json:
    """Which runs a report holds, and what else was tried on the same sets."""
    ids, first = sorted({run.pk for run in runs}), runs[0]
    alike = runs_of(actor).filter(release=first.release_id, split=first.split, limit=first.limit)
    tried = Prediction.objects.filter(scheme="", baseline=False, run__in=alike.exclude(pk__in=ids))
    others = list(tried.values_list("run", flat=True))
    return {"runs": ids, "others": {"configurations": len(others), "runs": sorted(set(others))}}


def requested(actor: Member, query: QueryDict) -> tuple[list[Run], Json]:
    """The runs that `?run=1&run=2` names, and their report under `ties` and `cutoff`."""
    ids = {whole_number({"run": each}, "run") for each in query.getlist("run")}
    runs = list(runs_of(actor).filter(pk__in=ids).defer("report", "public").order_by("pk"))
    if len(runs) < len(ids):
        raise Refused("One of these runs does not exist.")
    try:
        cutoff = datetime.date.fromisoformat(str(query["cutoff"])) if query.get("cutoff") else None
    except ValueError:
        raise Refused("Write the cut-off as a date, such as 2023-12-31.") from None
    return runs, compare(actor, runs, tie_rule(query), cutoff)


def tie_rule(query: Mapping[str, Any]) -> Ties:
    for rule in TIE_RULES:
        if (query.get("ties") or TIE_RULES[0]) == rule:
            return rule
    raise Refused(f"ties is {' or '.join(TIE_RULES)}.")


def ranking_context(query: Mapping[str, Any], report: Json) -> Json:
    """What scoring/ranking.html needs."""
    metric = query.get("metric") if query.get("metric") in METRICS else "hit@1"
    charts = {"metric": str(metric).replace("@", ""), "curve": "curve", "length": "length"}
    names = [system["name"] for system in report["systems"]]
    asked = {"run": report["runs"], "ties": report["ties"], "cutoff": query.get("cutoff", "")}
    return {
        "ranking": report,
        "cautions": cautions(report),
        "remarks": remarks(report),
        "criteria": CRITERIA,
        "tests": len(report["pairs"]) * len(TESTED),
        "metrics": METRICS,
        "metric": metric,
        "tested": {name: METRICS[name] for name in TESTED},
        "names": dict(enumerate(names)),
        "slices": {name: _by_system(report[name], names) for name in ("disciplines", "lengths")},
        "charts": {
            place: {"name": name, "svg": mark_safe(CHARTS[name](report))} for place, name in charts.items()
        },
        "report_query": urlencode(asked, doseq=True),
    }


def _by_system(parts: Sequence[Json], names: Sequence[str]) -> Json:
    rows = [(name, [part["systems"][index] for part in parts]) for index, name in enumerate(names)]
    return {"parts": parts, "rows": rows}


@lru_cache(maxsize=32)
def _report(prediction_ids: tuple[int, ...], ties: Ties, cutoff: datetime.date | None) -> Json:
    """Predictions never change, so their ids decide the report."""
    rows = list(Prediction.objects.filter(pk__in=prediction_ids).order_by("run", "pk"))
    runs = Run.objects.filter(pk__in={row.run_id for row in rows}).order_by("pk")
    scopes = [scope_of(run) for run in runs.select_related("release").defer("report", "public")]
    common = set.intersection(*({each.id for each in scope.sets()} for scope in scopes))
    if len(rows) < len(prediction_ids) or not common:
        raise Refused("These runs have no finished set in common.")
    repeats = Counter(row.name for row in rows)
    systems = [
        replace(
            row.predicted(),
            name=f"{row.name} (run {row.run_id})" if repeats[row.name] > 1 else row.name,
            cutoff=row.cutoff or cutoff,
        )
        for row in rows
    ]
    notices = (each for listed in runs.values_list("report__notices", flat=True) for each in listed or [])
    sets = [each for each in scopes[0].sets() if each.id in common]
    return ranking_report(sets, systems, ties) | {"notices": list(dict.fromkeys(notices))}
