"""A ranking report as tables to export, charts and sentences. None of this resamples anything."""

from collections.abc import Callable, Iterable
from functools import partial

from accounts.errors import count
from accounts.exports import Cell, Export
from metrics.ranking import METRICS
from metrics.resampling import Estimate
from scoring.charts import interval_chart, line_chart
from scoring.ranking.report import NOTABLE, TESTED
from scoring.units import Json

INTERVALS = "In brackets: 95% intervals."


def metrics_table(report: Json, numbers: bool = False) -> Export:
    """With `numbers`, each bound has a column of its own, as a spreadsheet wants."""
    rows = list(_rows(report, report, numbers))
    caption = f"{count(report['sets'], 'hypothesis set')}. {report['tie_rule']} {INTERVALS}"
    return Export(["System", *_columns(numbers)], rows, caption)


def slices_table(name: str, report: Json, numbers: bool = False) -> Export:
    rows = [[part["name"], *row] for part in report[name] for row in _rows(report, part, numbers)]
    return Export(["Sets", "System", *_columns(numbers)], rows, f"{report['tie_rule']} {INTERVALS}", 2)


def cutoffs_table(report: Json, numbers: bool = False) -> Export:
    rows = [
        [each["name"], f"{words} {each['cutoff']}", *_cells(each[side], numbers)]
        for each in report["cutoffs"]
        for side, words in [("before", "Up to"), ("after", "After")]
    ]
    return Export(["System", "Published", *_columns(numbers)], rows, f"{report['tie_rule']} {INTERVALS}", 2)


def pairs_table(report: Json, numbers: bool = False) -> Export:
    header = ["First", "Second", "Sets", "Same pick", "Rank correlation"]
    for name in TESTED:
        header += [*_titles(f"Δ {METRICS[name]}", numbers), f"{METRICS[name]} corrected p"]
    rows = []
    for pair in report["pairs"]:
        row = [report["systems"][pair[side]]["name"] for side in ("first", "second")]
        row += [pair["sets"], pair["same_pick"], pair["rho"]]
        for name in TESTED:
            p = pair[name]["corrected_p"]
            row += [*_figures(pair[name], numbers), p if numbers or p >= 0.001 else "<0.001"]
        rows.append(row)
    tests = count(len(rows) * len(TESTED), "test")
    caption = f"First minus second. p is corrected for {tests}. {report['tie_rule']}"
    return Export(header, rows, caption, 2)


TABLES: dict[str, Callable[[Json, bool], Export]] = {
    "metrics": metrics_table,
    "disciplines": partial(slices_table, "disciplines"),
    "lengths": partial(slices_table, "lengths"),
    "cutoffs": cutoffs_table,
    "pairs": pairs_table,
}


def metric_chart(metric: str, report: Json) -> str:
    rows = []
    for system in report["systems"]:
        rows.append((system["name"], _estimate(system["metrics"][metric])))
        if abs((own := system["chance"][metric]) - report["chance"][metric]) >= NOTABLE:
            rows.append((f"Chance for {system['name']}", Estimate(own, None, None)))
    title = f"{METRICS[metric]} on {count(report['sets'], 'set')}, with 95% intervals ({report['ties']} ties)"
    return interval_chart(title, rows, marks={"Chance": report["chance"][metric]}, bounds=(0, 1))


def curve_chart(report: Json) -> str:
    curves = [(system["name"], system["curve"]) for system in report["systems"]]
    series = [
        (name, list(enumerate(curve, 1))) for name, curve in [*curves, ("Chance", report["chance_curve"])]
    ]
    return line_chart("How often the true candidate is among the first k", series, "k", "Hit@k")


def length_chart(report: Json) -> str:
    rows = [
        (each["name"], _estimate(each["length_rho"]))
        for each in report["systems"]
        if each["key"] != "shortest"
    ]
    title = "Correlation of rank with length: below zero, short candidates rank first"
    return interval_chart(title, rows, marks={"None": 0}, bounds=(-1, 1))


CHARTS: dict[str, Callable[[Json], str]] = {
    **{metric.replace("@", ""): partial(metric_chart, metric) for metric in METRICS},
    "curve": curve_chart,
    "length": length_chart,
}


def cautions(report: Json) -> list[str]:
    """What a reader must know before quoting the table."""
    found = list(report.get("notices", []))
    hits = [(each["metrics"]["hit@1"]["value"], each) for each in report["systems"] if each["answered"]]
    tried = [value for value, each in hits if not each["baseline"]]
    value, baseline = max(
        ((value, each) for value, each in hits if each["baseline"]), key=lambda pair: pair[0]
    )
    if tried and value >= max(tried) and baseline["metrics"]["hit@1"]["low"] > report["chance"]["hit@1"]:
        found.append(
            f"No system beats the baseline “{baseline['name']}”, which has a Hit@1 of {value:.3f} without "
            "reading the question. A high score on these sets need not show judgment."
        )
    return found


def remarks(report: Json) -> list[str]:
    found = []
    if best := report["best"]:
        found.append(
            f"{best['name']} is the best of {best['tried']} configurations, with a Hit@1 of "
            f"{best['observed']:.3f} on the {count(best['sets'], 'set')} that all ranked. "
            f"Allowing for that choice, expect {_estimate(best['corrected'])} on new sets."
        )
    if near := [
        f"{each['name']} in {count(each['near_ties'], 'set')}"
        for each in report["systems"]
        if each["near_ties"]
    ]:
        found.append(
            "Near-ties, where rounding on other hardware could move the true candidate: "
            + "; ".join(near)
            + "."
        )
    return found


def _rows(report: Json, part: Json, numbers: bool) -> Iterable[list[Cell]]:
    """The systems and chance, on a slice or on the whole report."""
    for system, results in zip(report["systems"], part["systems"], strict=True):
        yield [system["name"], *_cells(results, numbers)]
        if results["own_chance"]:
            yield [f"Chance for {system['name']}", *_chance(results["chance"], results["answered"], numbers)]
    yield ["Chance", *_chance(part["chance"], part["sets"], numbers)]


def _estimate(figure: Json) -> Estimate:
    return Estimate(figure["value"], figure["low"], figure["high"])


def _titles(title: str, numbers: bool) -> list[str]:
    return [title, f"{title} low", f"{title} high"] if numbers else [title]


def _columns(numbers: bool) -> list[str]:
    titles = (each for title in METRICS.values() for each in _titles(title, numbers))
    return [*(["Ranked", "Of"] if numbers else ["Ranked"]), *titles]


def _figures(figure: Json, numbers: bool) -> list[Cell]:
    if numbers:
        return [figure["value"], figure["low"], figure["high"]]
    return ["n/a" if figure["value"] is None else str(_estimate(figure))]


def _cells(results: Json, numbers: bool) -> Iterable[Cell]:
    answered, asked = results["answered"], results["asked"]
    yield from [answered, asked] if numbers else [f"{answered:,} of {asked:,}"]
    for name in METRICS:
        yield from _figures(results["metrics"][name], numbers)


def _chance(chance: dict[str, float], sets: int, numbers: bool) -> Iterable[Cell]:
    yield from [None, sets] if numbers else [None]
    for name in METRICS:
        yield from [chance[name], None, None] if numbers else [chance[name]]
