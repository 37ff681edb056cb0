"""A report as the tables that a paper prints. Works without Django."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from accounts.errors import Refused, count
from accounts.exports import Cell, Export
from metrics.agreement.results import Report
from metrics.resampling import Estimate

NamedReports = Sequence[tuple[str, Report]]


@dataclass(frozen=True)
class Row:
    name: str
    n: int
    estimates: Sequence[Estimate | None]
    report_index: int = 0  # The position of the row's report, in a table of several.


def read_margin(given: str | float) -> float:
    with suppress(ValueError):
        if 0.01 <= float(given) <= 0.5:
            return float(given)
    raise Refused("The margin should be a number from 0.01 to 0.5.")


def is_scale(report: Report) -> bool:
    """With two labels, weights change nothing."""
    return report.ordered and len(report.labels) > 2


def qualify_unweighted(name: str, report: Report) -> str:
    """Return a nominal coefficient's `name`, marked as unweighted if the report's labels form a scale."""
    return f"{name} (unweighted)" if is_scale(report) else name


def get_kappa_name(report: Report) -> str:
    return qualify_unweighted(report.kappa_name, report)


def coefficients(report: Report) -> list[tuple[str, Estimate]]:
    """Each coefficient that applies, with its name."""
    pair = report.pairs[0] if len(report.annotators) == 2 else None
    weighted = get_weighted_figures(report)
    named = [
        ("Exact agreement", report.exact_agreement),
        (qualify_unweighted("Cohen’s κ", report), pair and pair.cohen_kappa),
        ("Linear weighted κ", weighted["Linear weighted κ"]),
        ("Quadratic weighted κ", weighted["Quadratic weighted κ"]),
        (qualify_unweighted("Fleiss’ κ", report), report.fleiss_kappa),
        (qualify_unweighted("Krippendorff’s α", report), report.krippendorff_alpha),
        ("Ordinal α", weighted["Ordinal α"]),
        (qualify_unweighted("Gwet’s AC1", report), report.gwet_ac1),
    ]
    return [(name, estimate) for name, estimate in named if estimate]


def sample_sentence(report: Report) -> str:
    packs = f" from {count(report.packs, 'pack')}" if report.packs < report.n else ""
    people = f"two or more of {len(report.annotators):,}" if len(report.annotators) > 2 else "two"
    once = f" Left out {count(report.labelled_once, 'item')} with one label." if report.labelled_once else ""
    return (
        f"{count(report.n, 'item')}{packs}, labelled by {people} annotators."
        f"{once} The 95% intervals come from {report.resamples:,} resamples of {report.resampled}."
    )


def advice_sentence(report: Report) -> str:
    if report.items_needed is None:
        return ""
    if not report.items_needed:
        return f"The interval of {get_kappa_name(report)} is within ±{report.margin:g}."
    more, where = count(report.items_needed, "more item"), ", in new packs" if report.packs < report.n else ""
    return f"To narrow {get_kappa_name(report)} to ±{report.margin:g}, label about {more} twice{where}."


def get_weighted_figures(report: Report) -> dict[str, Estimate | None]:
    """Return the coefficients that use the labels' order. Weighted κ needs exactly two annotators."""
    pair = report.pairs[0] if is_scale(report) and len(report.annotators) == 2 else None
    return {
        "Linear weighted κ": pair.linear_kappa if pair else None,
        "Quadratic weighted κ": pair.quadratic_kappa if pair else None,
        "Ordinal α": report.krippendorff_alpha_ordinal if is_scale(report) else None,
    }


def build_paper_rows(reports: NamedReports, *, weighted_rows: bool = True) -> list[Row]:
    """Build a row per report. A scale's weighted figures go in a second row, or else in more columns."""
    is_mixed = len({report.kappa_name for _, report in reports}) > 1
    has_scale = any(is_scale(report) for _, report in reports)
    rows = []
    for index, (name, report) in enumerate(reports):
        marker = "†" if is_mixed and len(report.annotators) > 2 else ""
        estimates: list[Estimate | None]
        estimates = [report.exact_agreement, report.kappa, report.krippendorff_alpha, report.gwet_ac1]
        weighted = get_weighted_figures(report)
        if not weighted_rows:
            estimates += weighted.values() if has_scale else []
            rows.append(Row(name + marker, report.n, estimates, index))
            continue
        rows.append(Row(qualify_unweighted(name, report) + marker, report.n, estimates, index))
        if is_scale(report):
            estimates = [None, weighted["Quadratic weighted κ"], weighted["Ordinal α"], None]
            rows.append(Row(f"{name} (weighted)", report.n, estimates, index))
    return rows


def paper_table(
    reports: NamedReports, overall: tuple[int, Estimate] | None, format: str, scope: str = ""
) -> Export:
    """A row per label type. With more than two annotators, κ is Fleiss'.

    `scope` says which labels were counted, if not all. CSV keeps one row per report, for programs.
    """
    names = {report.kappa_name for _, report in reports}
    mixed = len(names) > 1
    figures = ["Exact agreement", names.pop() if len(names) == 1 else "κ", "Krippendorff’s α", "Gwet’s AC1"]
    scales = [report for _, report in reports if is_scale(report)]
    rows = build_paper_rows(reports, weighted_rows=format != "csv")
    if scales and format == "csv":
        figures += get_weighted_figures(scales[0])
    if overall:
        rows.append(Row("Overall", overall[0], [overall[1], *[None] * (len(figures) - 1)]))
    if format == "csv":
        weighting = "Coefficients are unweighted, except in the weighted κ and ordinal α columns."
        return _export_csv("Label type", figures, rows, _join_sentences(scope, weighting if scales else ""))

    by_item = [name for name, report in reports if report.resampled == "items"]
    resampled = "items" if len(by_item) == len(reports) else "packs"
    if 0 < len(by_item) < len(reports):
        resampled += f" (items, for {', '.join(by_item)})"
    caption = _join_sentences(
        "Agreement between annotators, before adjudication.",
        scope,
        f"n counts items with two or more labels. Figures have 95% intervals that resample {resampled}.",
        "κ is Cohen’s, or Fleiss’ (†) where there are more than two annotators." if mixed else "",
        _describe_weights(scales),
    )
    return _export_text("Label type", figures, rows, caption)


def _describe_weights(scales: Sequence[Report]) -> str:
    if not scales:
        return "Coefficients are unweighted."
    has_many_annotators = any(len(report.annotators) > 2 for report in scales)
    return _join_sentences(
        "On an ordered scale, the unweighted row counts every disagreement alike.",
        "In the weighted row, κ has quadratic weights and α is ordinal.",
        "Weighted κ is given only for two annotators." if has_many_annotators else "",
    )


def pairs_table(report: Report, format: str, scope: str = "") -> Export:
    """A row per pair of annotators. `scope` says which labels were counted, if not all."""
    # Programs read CSV columns by name, so there the note says that κ is unweighted.
    kappa_name = "Cohen’s κ" if format == "csv" else qualify_unweighted("Cohen’s κ", report)
    figures = ["Exact agreement", kappa_name, *(["Linear κ", "Quadratic κ"] if is_scale(report) else [])]
    rows = [
        Row(
            " and ".join(pair.annotators),
            pair.n,
            [pair.exact_agreement, pair.cohen_kappa, pair.linear_kappa, pair.quadratic_kappa][: len(figures)],
        )
        for pair in report.pairs
    ]
    if format == "csv":
        note = _join_sentences(scope, "Cohen’s κ is unweighted." if is_scale(report) else "")
        return _export_csv("Annotators", figures, rows, note)
    caption = f"Agreement by pair, with 95% intervals that resample {report.resampled}"
    caption += ", or items where a pair shares one pack." if report.resampled == "packs" else "."
    return _export_text("Annotators", figures, rows, _join_sentences(caption, scope))


def _join_sentences(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _export_text(name_column: str, figures: list[str], rows: list[Row], caption: str) -> Export:
    cells: list[list[Cell]]
    cells = [[row.name, row.n, *(str(each) if each else "–" for each in row.estimates)] for row in rows]
    return Export([name_column, "n", *figures], cells, caption)


def _export_csv(name_column: str, figures: list[str], rows: list[Row], note: str) -> Export:
    """CSV is for programs and has no caption, so each bound gets a column of its own, as does `note`."""
    header = [name_column, "n", *(name + part for name in figures for part in ("", " low", " high"))]
    cells: list[list[Cell]]
    cells = [
        [row.name, row.n, *(cell for each in row.estimates for cell in _split_estimate(each))] for row in rows
    ]
    return Export([*header, "Note"], [[*row, note] for row in cells]) if note else Export(header, cells)


def _split_estimate(estimate: Estimate | None) -> list[Cell]:
    return [estimate.value, estimate.low, estimate.high] if estimate else [None] * 3
