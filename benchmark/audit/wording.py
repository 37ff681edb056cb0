"""An audit as tables and sentences, for the terminal and the dataset card."""

from accounts.errors import count
from accounts.exports import Cell, Export
from benchmark.audit.results import Audit, SchemeAudit
from metrics.ranking import METRICS


def verdict(report: Audit) -> str:
    if report.alarms:
        return f"The audit raised {count(len(report.alarms), 'alarm')}: this benchmark has shortcuts."
    return "The audit raised no alarm. It tries simple tricks only, and misses more on few items."


def ranking_table(report: Audit) -> Export:
    rows: list[list[Cell]] = [
        [each.name, *(str(each.intervals[metric]) for metric in METRICS), _p(each.p)]
        for each in report.ranked
    ]
    rows.append(["Chance", *(report.chance[metric] for metric in METRICS), None])
    return Export([count(report.sets, "hypothesis set"), *METRICS.values(), "p"], rows, ranking_power(report))


def scheme_table(scheme: SchemeAudit) -> Export:
    rows: list[list[Cell]] = [[one.name, str(one.accuracy), _p(one.p)] for one in scheme.ranked]
    rows.append(["Chance", scheme.chance, None])
    header = [f"{scheme.name}, {count(scheme.items, 'item')}", "Accuracy", "p"]
    return Export(header, rows, f"{balance(scheme)} {scheme_power(scheme)}")


def ranking_power(report: Audit) -> str:
    return f"The smallest difference in Hit@1 that these sets can detect is {report.detectable:.3f}."


def scheme_power(scheme: SchemeAudit) -> str:
    by_items, by_packs = scheme.detectable
    return (
        f"The smallest detectable difference in accuracy is {by_items:.3f} if items are independent, and "
        f"{by_packs:.3f} if only packs are ({scheme.packs:,})."
    )


def balance(scheme: SchemeAudit) -> str:
    return " ".join(
        f"Gold in {split}: {', '.join(f'{label} {number:,}' for label, number in counts.items())}."
        for split, counts in scheme.balance.items()
    )


def card_lines(report: Audit) -> list[str]:
    lines = [verdict(report), *(finding.message for finding in report.findings)]
    for key in ["", *report.schemes]:
        if best := report.best(key):
            scheme = report.schemes.get(key)
            chance = scheme.chance if scheme else report.chance["hit@1"]
            task = f"{scheme.name}, by accuracy" if scheme else "ranking, by Hit@1"
            score = next(iter(best.on("").values()))
            lines.append(f"Best baseline for {task}: “{best.name}”, {score}. Chance is {chance:.3f}.")
            lines.append(scheme_power(scheme) if scheme else ranking_power(report))
    return lines


def _p(p: float | None) -> Cell:
    return "<0.001" if p is not None and p < 0.001 else p
