"""What the templates need to draw a report."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from annotation.agreement.tables import (
    advice_sentence,
    coefficients,
    get_kappa_name,
    is_scale,
    sample_sentence,
)
from metrics.agreement.results import Pair, Report

SHADES = 5
MAX_PAIRS_SHOWN = 100


@dataclass(frozen=True)
class Cell:
    count: int
    shade: int
    agrees: bool
    column: str
    link: str


def report_context(
    report: Report,
    link: Callable[[int, int], str] | None = None,
    pair_link: Callable[[Pair], str] | None = None,
) -> dict[str, object]:
    """For agreement/report.html. `link` gives the address of the items in a row and column."""
    most = max(1, *(count for row in report.confusion for count in row))

    def cell(row: int, column: int, count: int) -> Cell:
        # The square root keeps small disputes visible beside a heavy diagonal.
        shade = math.ceil(SHADES * math.sqrt(count / most))
        return Cell(
            count, shade, row == column, report.labels[column], link(row, column) if link and count else ""
        )

    return {
        "pairs": [
            (pair, pair_link(pair) if pair_link else "")
            for pair in sorted(report.pairs, key=lambda pair: -pair.n)[:MAX_PAIRS_SHOWN]
        ],
        "report": report,
        "weighted": is_scale(report),
        "kappa_name": get_kappa_name(report),
        "coefficients": coefficients(report),
        "sample": sample_sentence(report),
        "advice": advice_sentence(report),
        "heat_map": [
            (report.per_label[row], [cell(row, column, count) for column, count in enumerate(counts)])
            for row, counts in enumerate(report.confusion)
        ],
    }
