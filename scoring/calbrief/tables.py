"""A report's tables and charts, each written once for the page, the API and the command."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from accounts.exports import Cell, Export
from benchmark.rendering import RENDERING_VERSION
from metrics.resampling import Estimate
from scoring.calbrief.methods import METHODS
from scoring.calbrief.reports import REPORT_VERSION, STEPS
from scoring.charts import interval_chart, line_chart
from scoring.units import Json

NOT_APPLICABLE = "N/A"
FOLDS = ("folded_to_weak", "folded_to_moderate")
INTERVALS = "With 95% intervals that resample packs, on the items that got a valid answer."
OUTDATED_REPORT = (
    "An earlier version of Goldpack computed this report, with other definitions of gap relevance, "
    "unsupported inference, macro-F1's interval and p-values. Summarise the run again to "
    "recompute it. That calls no model."
)
OUTDATED_RENDERING = (
    "This run's prompts had no paper bylines, gap types, claim scopes, or mismatch benchmarks and "
    "capabilities. Start a new run to compare it with later runs or with exports."
)
VERSIONED_TABLES = ("methods", "scores", "policies")

Figure = Cell | Json  # A mapping is an estimate, and None is N/A.


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    header: Sequence[str]  # A page shows a second line in small type.
    rows: Sequence[Sequence[Figure]]
    text_columns: int = 1

    def export(self, flat: bool) -> Export:
        """`flat` gives each bound a column, for a spreadsheet."""
        wide = [
            flat and any(isinstance(each, dict) for each in column) for column in zip(*self.rows, strict=True)
        ]
        header = [
            name.replace("\n", ", ") + part
            for name, spread in zip(self.header, wide, strict=True)
            for part in (("", " low", " high") if spread else ("",))
        ]
        rows = [
            [cell for figure, spread in zip(row, wide, strict=True) for cell in _cells(figure, spread)]
            for row in self.rows
        ]
        return Export(header, rows, self.caption, self.text_columns)


def tables(report: Json) -> dict[str, Table]:
    """Those that the report has rows for, in the order of reading."""
    makers = {
        "split": _split,
        "methods": _methods,
        "scores": _scores,
        "brier": _brier,
        "reliability": _reliability,
        "raters": _raters,
        "policies": _policies,
        "rules": _rules,
        "shortened": _shortened,
    }
    found = {name: table for name, make in makers.items() if (table := make(report)).rows}
    if report.get("report_version", 1) < REPORT_VERSION:
        for name in found.keys() & VERSIONED_TABLES:
            found[name] = replace(found[name], caption=f"{found[name].caption} {OUTDATED_REPORT}")
    return found


def list_notices(report: Json) -> list[str]:
    """Return what distinguishes a stored report from one that this version would produce."""
    notices = []
    if report.get("report_version", 1) < REPORT_VERSION:
        notices.append(OUTDATED_REPORT)
    if report.get("rendering_version", 1) < RENDERING_VERSION:
        notices.append(OUTDATED_RENDERING)
    return notices


def charts(report: Json) -> dict[str, str]:
    drawn = {}
    for prompt in dict.fromkeys(row["prompt"] for row in report.get("splits", [])):
        rows = [
            (f"{row['model']}: {title.lower()}", Estimate(**row[step]["difference"]))
            for row in report["splits"]
            if row["prompt"] == prompt
            for step, title in STEPS.items()
        ]
        title = f"Accuracy lost from direct binary to the pipeline, {prompt}"
        drawn[f"split-{prompt}"] = interval_chart(title, rows, {"No loss": 0})
    if found := report.get("calibration"):
        points = [(each["stated"], each["observed"]["value"]) for each in found["bins"]]
        series = [("The model", points), ("Perfect calibration", [(0.0, 0.0), (1.0, 1.0)])]
        drawn["reliability"] = line_chart(
            "Reliability diagram", series, f"Stated probability of {found['of']}", "Share that gold bears out"
        )
    return drawn


def _split(report: Json) -> Table:
    def figures(step: Json) -> list[Figure]:
        return [step["difference"], step["share"], *_format_p_values(step)]

    rows = [
        [row["model"], row["prompt"], title, _covered(row), *figures(row[step])]
        for row in report.get("splits", [])
        for step, title in STEPS.items()
    ]
    caption = (
        "Strict accuracy, on the conclusions that all four conditions answered. Label space is binary minus "
        "clean, signals is clean minus with signals, and policy is with signals minus the pipeline. "
        f"Intervals are from a paired bootstrap of {report.get('resampled')}, {report.get('resamples', 0):,} "
        f"resamples. p is from a sign-flip test, and corrected p allows for all {len(rows)} rows. "
        "A share is N/A when the whole gap's interval includes zero."
    )
    if any("corrected_p" not in row["gap"] for row in report.get("splits", [])):
        caption = OUTDATED_REPORT
    header = ["Model", "Prompt", "Part", "Answered", "Accuracy lost", "Share of the gap", "p", "Corrected p"]
    return Table("Where the gap comes from", caption, header, rows, 3)


def _methods(report: Json) -> Table:
    figures = ("gap_relevance", "accuracy", "macro_f1", "unsupported_inference")
    rows = [
        [row["name"], _covered(row), (row["roles"] or {}).get("accuracy"), *(row[key] for key in figures)]
        for row in report["systems"]
        if "roles" in row
    ]
    header = ["Role accuracy", "Gap relevance", "Strength exact match", "Macro-F1", "Unsupported inference"]
    caption = (
        f"{INTERVALS} Less unsupported inference is better. N/A: the method has no such output, or there is "
        "nothing to score it on."
    )
    return Table("Methods", caption, ["Method", "Answered", *header], rows)


def _scores(report: Json) -> Table:
    folds = [fold for fold in FOLDS if fold in report["systems"][0]]
    rows = [
        [row["name"], _covered(row)]
        + [way[key] for way in (row, *(row[fold] for fold in folds)) for key in ("accuracy", "macro_f1")]
        for row in report["systems"]
    ]
    if fitted := (report.get("calibration") or {}).get("threshold"):
        name = f"Threshold fitted on the other packs ({fitted['lowest']:.3f} to {fitted['highest']:.3f})"
        rows.append([name, _covered(fitted), fitted["accuracy"], fitted["macro_f1"]])
    ways = ["", *(f"\n{fold.replace('_', ' ')}" for fold in folds)]
    header = ["System", "Answered", *(f"{name}{way}" for way in ways for name in ("Accuracy", "Macro-F1"))]
    strict = " Unless they are folded, uncertain and insufficient evidence count as wrong." if folds else ""
    return Table("Scores", INTERVALS + strict, header, rows)


def _brier(report: Json) -> Table:
    found = report.get("calibration")
    names = {"brier": "The model", "brier_of_base_rates": "Always the labels' shares in gold"}
    rows = [[name, found["n"], found[key]] for key, name in names.items()] if found else []
    return Table("Brier score", f"Lower is better. {INTERVALS}", ["Probabilities", "Items", "Brier"], rows)


def _reliability(report: Json) -> Table:
    bins = (report.get("calibration") or {}).get("bins", [])
    rows = [[f"{each['stated']:.3f}", each["n"], each["observed"]] for each in bins]
    caption = "The diagram's points: ten bins of equal width, with Wilson's 95% intervals."
    return Table("Reliability", caption, ["Mean probability", "Items", "Borne out"], rows)


def _raters(report: Json) -> Table:
    figures = ("n", "agreement", "cohen_kappa", "quadratic_kappa")
    rows = [[*row["raters"], *(row[key] for key in figures)] for row in report.get("raters", [])]
    caption = (
        "Against blind labels, before adjudication, on the items that the judge answered. 95% intervals."
    )
    header = ["Rater", "Against", "Items", "Exact agreement", "Cohen’s κ", "Quadratic κ"]
    return Table("The judge as one more rater", caption, header, rows, 2)


def _policies(report: Json) -> Table:
    rows = [
        [row["scoring"].replace("_", " ").capitalize(), row["n"], row["difference"], *_format_p_values(row)]
        for row in report.get("policies", [])
    ]
    caption = (
        "The calibrated policy's accuracy minus the published one's, on the same graphs, resampling packs. "
        "Corrected p allows for all the rows."
    )
    header = ["The published policy, scored", "Conclusions", "Gain", "p", "Corrected p"]
    return Table("Keeping the calibration rule", caption, header, rows)


def _rules(report: Json) -> Table:
    rows = [
        [
            METHODS[row["policy"]],
            row["rule"],
            row["label"].replace("_", " "),
            *map(row["gold"].get, ("moderate", "weak")),
        ]
        for row in report.get("rules", [])
    ]
    header = ["Policy", "Rule", "Gives", "Gold moderate", "Gold weak"]
    return Table("Which rules fired", "The conclusions that each rule decided.", header, rows, 3)


def _shortened(report: Json) -> Table:
    rows = [[row["pack"], row["paper"], f"{row['kept']:.1%}"] for row in report["shortened"]]
    caption = "These did not fit the context. The model read their beginnings, and was told so."
    return Table("Shortened papers", caption, ["Pack", "Paper", "Share read"], rows, 2)


def _covered(row: Json) -> str:
    return f"{row['answered']:,} of {row['asked']:,}"


def _format_p_values(test: Json) -> list[Figure]:
    # Reports of version 1 have no corrected_p.
    return [_p(test["p"]), _p(test.get("corrected_p"))]


def _p(value: float | None) -> str | None:
    return None if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def _cells(figure: Figure, spread: bool) -> list[Cell]:
    if isinstance(figure, dict):
        if figure["value"] is not None:
            return [figure["value"], figure["low"], figure["high"]] if spread else [str(Estimate(**figure))]
    elif figure is not None:
        return [figure]
    return [NOT_APPLICABLE] * (3 if spread else 1)
