"""Reads an outside system's predictions, and matches them to a task's questions. It needs no Django."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, StringConstraints

from accounts.errors import Refused
from annotation.formats.content import SOME_TEXT, Key
from annotation.formats.files import MAX_PROBLEMS, InputFile
from annotation.formats.json_rows import json_rows
from annotation.formats.records import label_token
from annotation.formats.tables import read_table
from benchmark.item_ids import MAX_ITEM_ID_LENGTH, escape_item_id, join_item_id
from scoring.leaderboard.answer_key import AnswerKey, Question

ItemId = Annotated[
    str, StringConstraints(strip_whitespace=True, pattern=SOME_TEXT, max_length=MAX_ITEM_ID_LENGTH)
]
Answer = list[float] | str


class SubmittedPrediction(BaseModel):
    """Give `scores` or `ranking` for a hypothesis set, and `label` for an item. Other fields are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: ItemId = Field(description="A set's id, or PACK/SUBJECT. With `pack`, the subject's id alone.")
    pack: Key | None = None
    label: Key | None = None
    scores: dict[Key, FiniteFloat] | None = Field(
        None, description="For every candidate id. Higher is better."
    )
    ranking: list[Key] | None = Field(None, description="Candidate ids, best first. The rest tie for last.")

    @property
    def item(self) -> str:
        return join_item_id(self.pack, self.id) if self.pack else self.id


def read_predictions(file: InputFile) -> list[Any]:
    """JSON or JSON Lines. Labels may also come as a table, with the columns id, label and perhaps pack."""
    if file.name.lower().endswith((".json", ".jsonl", ".ndjson")):
        return [row for _, row in json_rows(file)]
    table = read_table(file, ("pack", "id", "label"))
    label_column = table.column("label")
    cells = {
        "id": table.get_displayed_cells(table.column("id")),
        "label": [row[label_column] for row in table.rows],
    }
    if (pack_column := table.find("pack")) is not None:
        cells["pack"] = table.get_displayed_cells(pack_column)
    return [
        {name: cell for name, cell in zip(cells, row, strict=True) if cell}
        for row in zip(*cells.values(), strict=True)
    ]


def match(
    key: AnswerKey, questions: Mapping[str, Question], rows: Sequence[SubmittedPrediction], *, partial: bool
) -> dict[str, Answer]:
    """The answers by the release's own ids. `questions` has them under the ids that the submitter saw."""
    labels = {label_token(name): label for label, name in key.labels.items()}
    labels |= {label_token(label): label for label in key.labels}
    item_ids, faults = _resolve_ids(questions, rows)
    uses = Counter(item_ids)
    answers: dict[str, Answer] = {}
    for item_id, row in zip(item_ids, rows, strict=True):
        if question := questions.get(item_id):
            try:
                answers[question.id] = _label(row, labels) if labels else _scores(row, question.candidates)
            except ValueError as fault:
                faults[item_id] = str(fault)
    missing = () if partial else questions.keys() - uses.keys()
    problems = [
        *_named("Unknown ids", uses.keys() - questions.keys() - faults.keys()),
        *_named("Repeated ids", [item for item, number in uses.items() if number > 1]),
        *_named("Missing ids", missing),
        *[f"{item}: {fault}" for item, fault in faults.items()][:MAX_PROBLEMS],
    ]
    if problems:
        advice = " Check the release, split and task." if missing else ""
        raise Refused(
            f"Nothing was scored, because the predictions do not fit “{key.title}”.{advice}", problems
        )
    return answers


def _resolve_ids(
    questions: Mapping[str, Question], rows: Sequence[SubmittedPrediction]
) -> tuple[list[str], dict[str, str]]:
    """Return each row's item id, and an error message for each joined id that names several questions."""
    escaped_ids: dict[str, list[str]] = defaultdict(list)
    for item_id, question in questions.items():
        if question.collides and item_id == question.id:
            escaped_ids[join_item_id(question.entry, question.subject)].append(item_id)
    item_ids = []
    errors = {}
    for row in rows:
        options = escaped_ids.get(row.item, [row.item])
        if row.pack and row.item in escaped_ids:
            options = [escape_item_id(row.pack, row.id)]
        if len(options) > 1:
            errors[row.item] = (
                f"{len(options)} items have this id. Give pack and id separately, "
                f"or use {' and '.join(sorted(options))}."
            )
        item_ids.append(options[0] if len(options) == 1 else row.item)
    return item_ids, errors


def _label(row: SubmittedPrediction, labels: Mapping[str, str]) -> str:
    if label := labels.get(label_token(row.label or "")):
        return label
    wrong = f"{row.label!r} is not a label" if row.label else "it has no label"
    raise ValueError(f"{wrong}. Choose from {', '.join(dict.fromkeys(labels.values()))}.")


def _scores(row: SubmittedPrediction, candidates: Sequence[str]) -> list[float]:
    if bool(row.scores) == bool(row.ranking):
        raise ValueError("give either scores or a ranking. To submit labels, name their task.")
    ranked = row.ranking or []
    scores = row.scores or {candidate: float(len(ranked) - place) for place, candidate in enumerate(ranked)}
    repeated = [candidate for candidate, number in Counter(ranked).items() if number > 1]
    problems = [
        *_named("unknown candidates", scores.keys() - set(candidates)),
        *_named("repeated candidates", repeated),
        *_named("candidates without a score", set(candidates) - scores.keys() if row.scores else ()),
    ]
    if problems:
        raise ValueError("; ".join(problems))
    return [scores.get(candidate, 0.0) for candidate in candidates]


def _named(title: str, ids: Collection[str]) -> list[str]:
    """Sorted, because the release's own order is one of a hidden split's secrets."""
    more = ", and more" if len(ids) > MAX_PROBLEMS else ""
    return [f"{title} ({len(ids):,}): {', '.join(sorted(ids)[:MAX_PROBLEMS])}{more}"] if ids else []
