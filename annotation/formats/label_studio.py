"""Label Studio's JSON export of choices, as a long table: a row per annotation, a column per question."""

from pydantic import BaseModel, ConfigDict, Field, field_validator

from accounts.errors import Refused
from annotation.formats.content import Text
from annotation.formats.files import InputFile, validated
from annotation.formats.json_rows import json_rows
from annotation.formats.tables import Table

ITEM, ANNOTATOR = "id", "annotator"


class _Model(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


class _Value(_Model):
    choices: list[Text] = Field(default_factory=list)


class _Result(_Model):
    from_name: Text = ""
    value: _Value = Field(default_factory=_Value)


class _Person(_Model):
    id: Text
    email: Text = ""


class _Annotation(_Model):
    completed_by: _Person
    result: list[_Result]
    was_cancelled: bool = False

    @field_validator("completed_by", mode="before")
    @classmethod
    def accept_bare_ids(cls, person: object) -> object:
        return {"id": person} if isinstance(person, int | float | str) else person


class _Task(_Model):
    id: Text
    data: dict[Text, Text] = Field(default_factory=dict)
    annotations: list[_Annotation]  # Predictions and drafts are nobody's labels.

    @field_validator("data", mode="before")
    @classmethod
    def keep_what_fits_a_cell(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        return {
            name: value
            for name, value in data.items()
            if isinstance(value, str | int | float) and not isinstance(value, bool)
        }


def read_label_studio(file: InputFile) -> tuple[Table, list[str]]:
    """The table, and the names of its questions. A row's number is its task's place in the export."""
    records: list[dict[str, str]] = []
    numbers: list[int] = []
    questions: dict[str, None] = {}
    for number, (place, row) in enumerate(json_rows(file), 1):
        if not isinstance(row, dict) or "annotations" not in row:
            raise Refused(f"{place}: this is not a Label Studio task. Export as JSON, not as JSON-MIN.")
        task = validated(_Task, row, place)
        shown = {f"data.{name}": value.strip() for name, value in task.data.items()}
        for annotation in task.annotations:
            if not annotation.was_cancelled:
                answers, person = _answers(annotation, place), annotation.completed_by
                questions.update(dict.fromkeys(answers))
                records.append(shown | answers | {ITEM: task.id, ANNOTATOR: person.email or person.id})
                numbers.append(number)
    if not questions:
        raise Refused(f"{file.name} holds no choices. Only Label Studio’s Choices questions can be compared.")
    header = list(dict.fromkeys([ITEM, ANNOTATOR, *questions, *(name for row in records for name in row)]))
    if len(header) > 500:
        raise Refused(
            f"{file.name} has more than 500 questions and data fields. Export one project at a time."
        )
    rows = [[record.get(name, "") for name in header] for record in records]
    return Table(file.name, header, rows, numbers), list(questions)


def _answers(annotation: _Annotation, place: str) -> dict[str, str]:
    """Several boxes ticked for one question are one label, so only the same boxes agree with it."""
    answers = {}
    for result in annotation.result:
        if result.value.choices:
            if result.from_name in answers:
                raise Refused(
                    f"{place}: “{result.from_name}” is answered more than once in one annotation. "
                    "Choices per region cannot be compared."
                )
            answers[result.from_name] = " + ".join(sorted(map(str.strip, result.value.choices)))
    return answers
