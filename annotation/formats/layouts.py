"""Reads a JSON or JSONL file of packs or hypothesis sets, in whichever known layout it has."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from accounts.errors import Refused
from annotation.formats.canonical import RELEASE_FORMAT
from annotation.formats.content import SchemeRecord
from annotation.formats.files import InputFile, Problems
from annotation.formats.json_rows import json_rows
from annotation.formats.medevidence import read_medevidence
from annotation.formats.records import Bundle, Entry, PackRecord, SetRecord
from annotation.formats.released import read_release
from annotation.formats.researchbench import read_researchbench

_SECTIONS: dict[str, type[SchemeRecord | PackRecord | SetRecord]] = {
    "schemes": SchemeRecord,
    "packs": PackRecord,
    "hypothesis_sets": SetRecord,
}


def read_bundle(
    file: InputFile, papers: InputFile | None = None, mapping: Mapping[str, str] | None = None
) -> Bundle:
    """`papers` goes with ResearchBench's layout, and `mapping` with MedEvidence's."""
    rows = json_rows(file)
    first = next(rows, None)
    if first is None:
        raise Refused(f"{file.name} is empty.")
    fields = set(first[1]) if isinstance(first[1], dict) else set()
    rows = chain([first], rows)
    is_researchbench = "sample_id" in fields
    is_medevidence = "question_id" in fields
    if papers and not is_researchbench:
        raise Refused(
            f"A papers file goes only with ResearchBench's ranking.jsonl, which {file.name} is not."
        )
    if mapping and not is_medevidence:
        raise Refused(f"A certainty mapping goes only with MedEvidence's layout, which {file.name} lacks.")

    problems = Problems()
    if is_researchbench:
        bundle = read_researchbench(file.name, rows, papers, problems)
    elif is_medevidence:
        bundle = read_medevidence(file.name, rows, mapping or {}, problems)
    elif "format" in fields and first[1]["format"] == RELEASE_FORMAT:
        bundle = read_release(file.name, first[1], problems)
        if next(rows) and next(rows, None):
            raise Refused(f"{file.name} holds more than one release. Import them one at a time.")
    else:
        bundle = _read_goldpack(file.name, rows, problems)
    note_repeated_ids(bundle, problems)
    problems.refuse_if_any()
    return bundle


def note_repeated_ids(bundle: Bundle, problems: Problems) -> None:
    """Identical repeats collapse into one; repeats that differ are problems."""
    first_seen: dict[tuple[type, str], Entry] = {}
    for entry in bundle.entries:
        first = first_seen.setdefault((type(entry.record), entry.record.id), entry)
        if first is not entry and first.record != entry.record:
            problems.add(entry.place, "id", f"{entry.record.id!r} has other content in {first.place}")
    bundle.entries = list(first_seen.values())


def _read_goldpack(name: str, rows: Iterator[tuple[str, Any]], problems: Problems) -> Bundle:
    bundle = Bundle(name, layout="Goldpack")
    schemes: dict[str, SchemeRecord] = {}
    for place, model, data in _records(name, rows, problems):
        record = problems.validate(model, data, place)
        if isinstance(record, SchemeRecord):
            if schemes.setdefault(record.id, record) != record:
                problems.add(place, "id", f"an earlier scheme has the id {record.id!r} and other content")
        elif isinstance(record, PackRecord | SetRecord):
            bundle.entries.append(Entry(place, record))
    bundle.schemes = list(schemes.values())
    return bundle


def _records(
    name: str, rows: Iterator[tuple[str, Any]], problems: Problems
) -> Iterator[tuple[str, type[SchemeRecord | PackRecord | SetRecord], Any]]:
    for place, row in rows:
        if not isinstance(row, dict):
            problems.add(place, "", "should be an object")
        elif row.keys() & _SECTIONS.keys():
            for section, members in row.items():
                if section not in _SECTIONS:
                    problems.add(place, section, f"is not one of {', '.join(_SECTIONS)}")
                elif not isinstance(members, list):
                    problems.add(place, section, "should be a list")
                else:
                    for number, member in enumerate(members, 1):
                        yield f"{name}, {section} row {number}", _SECTIONS[section], member
        elif row.keys() & {"candidates", "background"}:
            yield place, SetRecord, row
        else:
            yield place, SchemeRecord if "subject" in row else PackRecord, row
