"""Hypothesis sets: a row for each set, or a row for each candidate."""

import datetime
import re
from collections.abc import Iterator
from contextlib import suppress

from annotation.formats.files import Problems
from annotation.formats.records import Entry, SetRecord
from annotation.formats.tables import fold, plain_number
from annotation.importing.spreadsheets.sheet import HEADING_COLUMNS, Row, Sheet, shared_cells
from annotation.library.identity import digest

COLUMNS = HEADING_COLUMNS | {
    "id": ["set", "set id", "id", "sample id"],
    "title": ["title"],
    "background": ["background", "background survey"],
    "doi": ["doi"],
    "date": ["date", "published", "publication date"],
    "gold_source": ["gold source"],
    "true": ["true hypothesis", "gold hypothesis", "correct hypothesis"],
    "candidate": ["candidate", "hypothesis"],
    "mark": ["is true", "is gold", "is correct", "true", "gold", "correct"],
}

_SHARED = ("id", "question", "title", "discipline", "origin", "background", "doi", "date", "gold_source")
_FALSE_COLUMN = re.compile(r"(false|negative|fake|distractor)(hypothesis|candidate)?#?(\d{0,4})")
_YES = {"1", "true", "yes", "y", "x", "t", "✓", "wahr", "vrai", "是"}
_NO = {"", "0", "false", "no", "n", "f", "falsch", "faux", "否"}
_DATES = ("%Y %m %d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")


def read(sheet: Sheet, problems: Problems) -> Iterator[Entry]:
    sheet.table.column(*COLUMNS["question"])
    wide = "true" in sheet.columns
    if wide:
        named = (_FALSE_COLUMN.fullmatch(fold(title)) for title in sheet.table.header)
        false = [at for _, at in sorted((int(name[3] or 0), at) for at, name in enumerate(named) if name)]
        false = false or [sheet.table.column("false hypothesis 1")]
        sheet.used.update(false)
    else:
        sheet.table.column(*COLUMNS["mark"])
    for rows in ([row] for row in sheet.rows()) if wide else _by_set(sheet):
        place = rows[0].place
        fields: dict[str, object] = {**shared_cells(rows, _SHARED, problems)}
        fields.setdefault("id", f"set-{digest(str([fields.get('question'), fields.get('background')]))[:10]}")
        if "date" in fields:
            fields["date"] = _date(str(fields["date"]), place, problems)
        if wide:
            texts = filter(None, (rows[0].cells[at] for at in false))
            candidates = [{"text": rows[0]["true"], "is_gold": True}, *({"text": text} for text in texts)]
        else:
            marked = dict.fromkeys((row["candidate"], _is_true(row, problems)) for row in rows)
            candidates = [{"text": text, "is_gold": true} for text, true in marked]
        gold = {scheme: label for row in rows for scheme, label in row.gold.items()}
        if record := problems.validate(SetRecord, fields | {"candidates": candidates, "gold": gold}, place):
            yield Entry(place, record)


def _by_set(sheet: Sheet) -> list[list[Row]]:
    """A row that names no set continues the one above, as under a merged cell."""
    groups: dict[str, list[Row]] = {}
    key = question = ""
    for row in sheet.rows():
        if row["id"] or row["question"] not in ("", question):
            key, question = row["id"] or row["question"], row["question"]
        groups.setdefault(key, []).append(row)
    return list(groups.values())


def _is_true(row: Row, problems: Problems) -> bool:
    mark = plain_number(row["mark"]).casefold()
    if mark not in _YES | _NO:
        problems.add(row.place, "is true", f"should be yes or no, not {row['mark'][:50]!r}")
    return mark in _YES


def _date(cell: str, place: str, problems: Problems) -> datetime.date | None:
    day = re.split(r"[T ]\d{1,2}:", cell[:60])[0]
    text = " ".join(re.split(r"[\s,./年月日-]+", day)).strip()
    numeric = ("%d %m %Y",) if "." in day else ("%d %m %Y", "%m %d %Y")
    readings = set()
    for spelling in _DATES + numeric:
        with suppress(ValueError):
            if spelling != "%Y%m%d" or len(text) == 8:
                readings.add(datetime.datetime.strptime(text, spelling).date())
    if len(readings) == 1:
        return readings.pop()
    fault = "could be day or month first" if readings else "is not a whole date"
    problems.add(place, "date", f"{cell[:60]!r} {fault}. Write it as year-month-day, such as 2024-03-01")
    return None
