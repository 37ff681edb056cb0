"""Attaches a release's warnings to the reports and tables of runs on it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from accounts.exports import Export
from scoring.units import Json

if TYPE_CHECKING:
    from scoring.models import Run


def get_run_warnings(runs: Iterable[Run]) -> list[str]:
    """Return the distinct warnings for the releases and splits that `runs` cover."""
    from benchmark.notices import get_release_warnings  # File commands import this module without Django.

    runs_by_scope = {(run.release_id, run.split): run for run in runs}
    warnings = (
        text for run in runs_by_scope.values() for text in get_release_warnings(run.release, run.split)
    )
    return list(dict.fromkeys(warnings))


def add_warnings_to_report(report: Json, *runs: Run) -> Json:
    """Return `report` with `release_warnings`, if any. They change over time, so they are never stored."""
    warnings = get_run_warnings(runs)
    return report | {"release_warnings": warnings} if warnings else report


def add_warnings_to_table(table: Export, report: Json, style: str | None) -> Export:
    """Put the warnings of `report` in the caption or, since CSV has none, in an extra last column."""
    text = " ".join(report.get("release_warnings", []))
    if not text:
        return table
    if style == "csv":
        return replace(table, header=[*table.header, "Warning"], rows=[[*row, text] for row in table.rows])
    return replace(table, caption=f"{text} {table.caption}".rstrip())
