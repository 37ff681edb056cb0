"""Opens releases, and the other files that commands evaluate, without Django."""

from itertools import islice
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from accounts.collector import without_collector
from accounts.errors import Refused, TooLarge
from annotation.formats.canonical import RELEASE_FORMAT, require_intact, version_of
from annotation.formats.content import SECTIONS, Heading, Kind
from annotation.formats.files import MAX_PROBLEMS, InputFile, Problems, explain
from annotation.formats.layouts import read_bundle
from annotation.formats.presets import PRESETS
from annotation.formats.records import Bundle, SetRecord
from annotation.formats.released import Gold, Label
from annotation.importing.vocabulary import Answers, Vocabulary
from benchmark.format import MAX_RELEASE_BYTES, Benchmark, Document, with_ids


def open_benchmark(path: Path, papers: Path | None = None) -> Benchmark:
    """A release, or any file that can be imported. Ids, and the order of sets and candidates, are kept."""
    with without_collector():
        raw = _release_json(path)
        if raw is None:
            return from_bundle(read_bundle(InputFile.open(path), InputFile.open(papers) if papers else None))
        if papers:
            raise Refused(f"{path.name} is a release, which holds its backgrounds. Leave out --papers.")
        return checked(path.name, raw)


def open_release(path: Path) -> Document:
    with without_collector():
        return checked(path.name, release_json(path))


def release_json(path: Path) -> dict[str, Any]:
    raw = _release_json(path)
    if raw is None:
        raise Refused(f"{path.name} is not a Goldpack release, or only part of one. Download it again.")
    return raw


def _release_json(path: Path) -> dict[str, Any] | None:
    """None if the file is something else."""
    if path.stat().st_size > MAX_RELEASE_BYTES:
        raise TooLarge(f"{path.name} is larger than {MAX_RELEASE_BYTES // 2**20} MB.")
    try:
        raw = orjson.loads(InputFile(path.name, path.read_bytes()).text())
    except orjson.JSONDecodeError:
        return None
    return raw if isinstance(raw, dict) and raw.get("format") == RELEASE_FORMAT else None


def checked(name: str, raw: dict[str, Any]) -> Document:
    require_intact(name, raw)
    try:
        return Document.model_validate(raw)
    except ValidationError as error:
        faults = (f"{field}: {message}" for field, message in islice(explain(error), MAX_PROBLEMS))
        raise Refused(f"{name} does not follow the release schema.", faults) from None


def from_bundle(bundle: Bundle) -> Benchmark:
    problems = Problems()
    schemes = {scheme.id: scheme for scheme in [*PRESETS, *bundle.schemes]}
    versions = {key: version_of(scheme) for key, scheme in schemes.items()}
    vocabulary = Vocabulary(schemes, problems)
    packs, sets, used, annotators = [], [], set(), set()
    for entry in bundle.entries:
        record, answers = entry.record, Answers(entry)
        vocabulary.read_answers(answers, bundle.name)
        subjects: dict[tuple[str, str], dict[str, Any]] = {
            (kind, each.id): each.content(kind)
            | {"id": each.id, "origin": each.origin, "gold": {}, "labels": []}
            for kind, each in record.subjects()
        }
        for (kind, key, scheme), gold in answers.gold.items():
            subjects[kind, key]["gold"][scheme] = Gold(gold.label, "imported", source=gold.text)
            used.add(scheme)
        for ((kind, key, scheme), annotator), given in answers.labels.items():
            subjects[kind, key]["labels"].append(Label(scheme, annotator, given.label, versions[scheme]))
            used.add(scheme)
            annotators.add(annotator)
        heading = record.model_dump(include={"id", "origin", *Heading.model_fields})
        if isinstance(record, SetRecord):
            body = subjects[Kind.HYPOTHESIS_SET, record.id]
            sets.append(heading | body | {"candidates": with_ids(record.question, body["candidates"])})
        else:
            for (kind, _), subject in subjects.items():
                heading.setdefault(SECTIONS[Kind(kind)], []).append(subject)
            packs.append(heading)
    problems.refuse_if_any()
    return Benchmark.model_validate(
        {
            "name": bundle.name,
            "schemes": [schemes[key].model_dump() | {"version": versions[key]} for key in sorted(used)],
            "labellers": [{"id": name, "kind": "imported"} for name in sorted(annotators)],
            "packs": packs,
            "hypothesis_sets": sets,
        }
    )
