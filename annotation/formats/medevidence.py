"""MedEvidence's layout: a question a row, which becomes a pack with one conclusion."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ConfigDict, Field

from accounts.errors import Refused
from annotation.formats.content import Filled, Key, Strict, Text
from annotation.formats.files import Problems
from annotation.formats.presets import CERTAINTY, STRENGTH
from annotation.formats.records import Bundle, Entry, PackRecord, label_token, omit_empty

LEVELS = [label.id for label in CERTAINTY.labels]


class Source(Strict):
    model_config = ConfigDict(extra="ignore")

    title: Filled
    content: Text = ""
    date: Text | None = None


class Row(Strict):
    model_config = ConfigDict(extra="ignore")

    question_id: Key
    question: Filled
    answer: Filled
    evidence_certainty: Text | None
    sources: dict[Key, Source]
    relevant_sources: list[Key] = Field(default_factory=list)
    medical_specialty: Text | None = None
    original_review: Text | None = None
    review_year: Text | None = None
    fulltext_required: Text | None = None
    source_concordance: Text | None = None


def parse_mapping(text: str) -> dict[str, str]:
    """'high=moderate, low=weak' as a dictionary. Nothing after the sign leaves that level without gold."""
    mapping: dict[str, str] = {}
    for pair in filter(str.strip, re.split(r"[,;\n]", text)):
        level, sign, label = pair.partition("=")
        level, label = label_token(level), label.strip()
        if not sign or level not in LEVELS:
            raise Refused(f"{pair.strip()!r} is not a pair like high=moderate. Levels: {', '.join(LEVELS)}.")
        if mapping.setdefault(level, label) != label:
            raise Refused(f"The mapping gives {level} two labels.")
    return mapping


def read_medevidence(
    name: str, rows: Iterable[tuple[str, Any]], mapping: Mapping[str, str], problems: Problems
) -> Bundle:
    """Certainty becomes gold on its own four levels or, through a mapping, on conclusion strength."""
    bundle = Bundle(name, layout="MedEvidence", schemes=[] if mapping else [CERTAINTY])
    unmapped = set()
    for place, data in rows:
        row = problems.validate(Row, data, place)
        if row is None:
            continue
        level = label_token(row.evidence_certainty or "")
        if level and level not in LEVELS:
            problems.add(
                place, "evidence_certainty", f"{row.evidence_certainty!r} is not one of {', '.join(LEVELS)}"
            )
        elif level and mapping and level not in mapping:
            unmapped.add(level)
        for key in row.relevant_sources:
            if key not in row.sources:
                problems.add(place, "relevant_sources", f"{key!r} is not among the sources")
        if record := problems.validate(PackRecord, _as_pack(row, _gold(row, level, mapping)), place):
            bundle.entries.append(Entry(place, record))
    if unmapped:
        raise Refused(
            f"The mapping says nothing of {', '.join(sorted(unmapped))}. Give every level a label, "
            "as in high=moderate, moderate=moderate, low=weak, very low=weak."
        )
    return bundle


def _gold(row: Row, level: str, mapping: Mapping[str, str]) -> dict[str, dict[str, str]]:
    label = mapping.get(level, "") if mapping else level
    if not label:
        return {}
    source = f"MedEvidence, from Cochrane review PMID {row.original_review or 'unknown'}"
    if mapping:
        return {STRENGTH.id: {"label": label, "source": f"{source}: {level} certainty mapped to {label}"}}
    return {CERTAINTY.id: {"label": label, "source": source}}


def _as_pack(row: Row, gold: dict[str, dict[str, str]]) -> dict[str, Any]:
    noted = {"original_review", "review_year", "fulltext_required", "source_concordance"}
    conclusion = {
        "id": "answer",
        "text": f"{row.question} Answer: {row.answer}.",
        "papers": row.relevant_sources,
        "gold": gold,
    }
    fields = {
        "id": f"medevidence-{row.question_id}",
        "question": row.question,
        "discipline": row.medical_specialty or "",
        "details": row.model_dump(include=noted, exclude_none=True),
        "papers": [_as_paper(pmid, source) for pmid, source in row.sources.items()],
        "conclusions": [conclusion],
    }
    return omit_empty(fields)


def _as_paper(pmid: str, source: Source) -> dict[str, Any]:
    year = re.search(r"\b[12]\d{3}\b", source.date or "")
    fields = {
        "id": pmid,
        "title": source.title,
        "abstract": source.content,
        "year": int(year[0]) if year else None,
        "url": f"https://pubmed.ncbi.nlm.nih.gov/{pmid}/" if pmid.isdigit() else "",
    }
    return omit_empty(fields)
