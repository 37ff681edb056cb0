"""ResearchBench's layout: ranking.jsonl, with backgrounds in papers.jsonl."""

import datetime
from collections.abc import Iterable
from typing import Any

from pydantic import ConfigDict, Field

from accounts.errors import Refused
from annotation.formats.content import Filled, Key, Strict, Text
from annotation.formats.files import InputFile, Problems
from annotation.formats.json_rows import json_rows
from annotation.formats.records import Bundle, Entry, SetRecord, omit_empty


class PaperRow(Strict):
    model_config = ConfigDict(extra="ignore")

    sample_id: Key
    background_survey: Text
    title: Text | None = None
    doi: Text | None = None
    discipline: Text | None = None
    date: datetime.date | None = None


class RankingRow(Strict):
    model_config = ConfigDict(extra="ignore")

    sample_id: Key
    research_question: Filled
    gold_hypothesis: Filled
    fake_negative_hypotheses: list[Filled] = Field(default_factory=list)
    model_negative_hypotheses: list[Filled] = Field(default_factory=list)
    discipline: Text | None = None
    doi: Text | None = None
    source_variant: Text | None = None
    date: datetime.date | None = None


def read_researchbench(
    name: str, rows: Iterable[tuple[str, Any]], papers_file: InputFile | None, problems: Problems
) -> Bundle:
    rankings = []
    for place, data in rows:
        if isinstance(data, dict) and "background_survey" in data and "gold_hypothesis" not in data:
            raise Refused(
                f"{name} looks like papers.jsonl. Give ranking.jsonl first, and this as its papers."
            )
        if row := problems.validate(RankingRow, data, place):
            rankings.append((place, row))
    if papers_file is None:
        raise Refused(
            f"{name} has ResearchBench's layout, which keeps the backgrounds in papers.jsonl. "
            "Give that too, as the papers file (--papers on the command line)."
        )
    papers = _read_papers(papers_file, problems)
    problems.refuse_if_any()

    bundle = Bundle(name, layout="ResearchBench")
    for place, row in rankings:
        if row.sample_id not in papers:
            problems.add(place, "sample_id", f"{row.sample_id!r} is not in {papers_file.name}")
        elif record := problems.validate(SetRecord, _as_set(row, papers[row.sample_id]), place):
            bundle.entries.append(Entry(place, record))
    return bundle


def _read_papers(file: InputFile, problems: Problems) -> dict[str, PaperRow]:
    papers: dict[str, PaperRow] = {}
    for place, data in json_rows(file):
        paper = problems.validate(PaperRow, data, place)
        if paper and papers.setdefault(paper.sample_id, paper) != paper:
            problems.add(place, "sample_id", f"{paper.sample_id!r} has other content in an earlier row")
    return papers


def _as_set(row: RankingRow, paper: PaperRow) -> dict[str, Any]:
    false = row.fake_negative_hypotheses + row.model_negative_hypotheses
    # The paper's title gives the true hypothesis away, so it stays among the curators' details.
    details = {"paper_title": paper.title, "source_variant": row.source_variant}
    fields = {
        "id": row.sample_id,
        "question": row.research_question,
        "background": paper.background_survey,
        "discipline": row.discipline or paper.discipline or "",
        "doi": row.doi or paper.doi or "",
        "date": row.date or paper.date,
        "candidates": [{"text": row.gold_hypothesis, "is_gold": True}, *({"text": text} for text in false)],
        "details": {key: value for key, value in details.items() if value},
    }
    return omit_empty(fields)
