"""From a draft to the bytes of a release: agreement, hashes and canonical JSON."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import orjson

from annotation.formats.canonical import RELEASE_FORMAT, RELEASE_FORMAT_VERSION, canonical, checksum, sha256
from benchmark.format import Draft
from metrics.agreement.ratings import Row
from metrics.agreement.report import agreement_report
from metrics.agreement.results import Report


class Sealed(NamedTuple):
    data: bytes
    content_hash: str
    agreement: dict[str, Report]


def seal(draft: Draft) -> Sealed:
    agreement = agreement_of(draft)
    raw = draft.model_dump(mode="json")
    raw["format"], raw["format_version"] = RELEASE_FORMAT, RELEASE_FORMAT_VERSION
    # orjson does not sort a dataclass's fields.
    raw["agreement"] = orjson.loads(orjson.dumps(agreement))
    raw["content_hash"] = content_hash(raw)
    raw["checksum"] = checksum(raw)
    return Sealed(canonical(raw), raw["content_hash"], agreement)


def content_hash(raw: Mapping[str, Any]) -> str:
    """Of the data alone, so it is the same whoever publishes it, whenever and with whatever splits."""
    content = {section: raw.get(section, []) for section in ("schemes", "labellers")}
    for section in ("packs", "hypothesis_sets"):
        content[section] = [
            {key: value for key, value in entry.items() if key != "split"} for entry in raw.get(section, [])
        ]
    return sha256(canonical(content))


def agreement_of(draft: Draft) -> dict[str, Report]:
    """A report for each scheme that has an item with two labels. Gold plays no part."""
    groups = [[subject.labels for _, subject in entry.subjects()] for entry in draft.entries()]
    groups += [[rejected.labels] for rejected in draft.left_out.rejected_sets]
    rows: dict[str, list[Row]] = defaultdict(list)
    item = 0
    for pack, group in enumerate(groups):
        for labels in group:
            item += 1
            for label in labels:
                if label.label is not None:
                    rows[label.scheme].append((item, pack, label.annotator, label.label))
    schemes = {scheme.id: scheme for scheme in [*draft.left_out.schemes, *draft.schemes]}
    reports = {
        key: agreement_report(rows[key], [label.id for label in scheme.labels], scheme.ordered)
        for key, scheme in schemes.items()
        if key in rows
    }
    return {key: report for key, report in reports.items() if report.n}
