"""A logit run's report."""

from collections.abc import Mapping, Sequence

from benchmark.format import HypothesisSet
from metrics.ranking import TIE_RULES, standing
from scoring.logit.criteria import notices, predictions
from scoring.logit.executing import LogitConfig, reading_order
from scoring.ranking.report import Ranked, ranking_report, totals
from scoring.units import Json, Predicted, Summary

QUESTION_SHOWN = 200


def summarise(
    config: LogitConfig, provenance: Json, sets: Sequence[HypothesisSet], outputs: Mapping[str, Json]
) -> Summary:
    systems = predictions(config, provenance, sets, outputs)
    rankings = {ties: ranking_report(sets, systems, ties) for ties in TIE_RULES}
    report = {
        "rankings": rankings,
        "notices": notices(config, provenance, outputs),
        "cached": sum("cached" in output for output in outputs.values()),
        "sets": _set_rows([each for each in sets if each.id in outputs], systems),
    }
    return Summary(report, totals(rankings["expected"]), systems)


def _set_rows(sets: Sequence[HypothesisSet], systems: Sequence[Predicted]) -> list[Json]:
    """`gold` is the true candidate's place in the unit's input. A rank is a range, because of ties."""
    rows: list[Json] = [
        {
            "id": each.id,
            "question": each.question[:QUESTION_SHOWN],
            "size": len(each.candidates),
            "gold": reading_order(each).index(each.gold_index or 0),
            "ranks": {},
            "near_ties": [],
        }
        for each in sets
    ]
    for system in systems if sets else []:
        ranked = Ranked(sets, system, "expected")
        above, level = (column.tolist() for column in standing(ranked.scores, ranked.gold))
        for row, better, tied, near in zip(rows, above, level, ranked.near_ties, strict=True):
            row["ranks"][system.key] = [better + 1, better + tied]
            row["near_ties"] += [system.key] if near else []
    return rows
