"""Every reader keeps the spelling of an id that looks like a number."""

import io
import json

import openpyxl
import pytest

from accounts.api.parsers import JSONParser
from accounts.errors import Refused
from annotation.actions.importing import import_bundle
from annotation.formats.canonical import checksum
from annotation.formats.content import Paper
from annotation.formats.files import InputFile
from annotation.formats.json_rows import json_rows
from annotation.formats.label_tables import Columns, open_tables, read_labels
from annotation.formats.layouts import read_bundle
from annotation.formats.tables import read_table, resolve_ids
from annotation.importing.spreadsheets import read_spreadsheet
from scoring.leaderboard.predictions import SubmittedPrediction, read_predictions
from tests.fixtures.team import set_record

IDS = ["1.0", "1.1", "1.10", "1.100", "1e3", "20240531.120000000000000001"]


def make_unquoted_json(records, name="data.jsonl"):
    """Write `records` with each of `IDS` as a JSON number."""
    text = json.dumps(records) if name.endswith(".json") else "\n".join(map(json.dumps, records))
    for key in IDS:
        text = text.replace(f'"{key}"', key)
    return InputFile(name, text.encode())


def make_workbook(header, rows):
    """Each row starts with a number and its format."""
    book = openpyxl.Workbook()
    book.active.append(["A title"])
    book.active.append(header)
    for number, number_format, *cells in rows:
        book.active.append([number, *cells])
        book.active.cell(book.active.max_row, 1).number_format = number_format
    book.save(stream := io.BytesIO())
    return InputFile("table.xlsx", stream.getvalue())


@pytest.mark.parametrize("name", ["data.json", "data.jsonl"])
def test_read_bundle_keeps_unquoted_ids(name):
    pack = {
        "id": "1.10",
        "question": "Q?",
        "papers": [{"id": key, "title": "T", "year": 2020.0} for key in IDS],
        "conclusions": [{"id": "c", "text": "C", "papers": IDS}],
    }
    [entry] = read_bundle(make_unquoted_json([pack], name)).entries
    assert entry.record.id == "1.10"
    assert [paper.id for paper in entry.record.papers] == entry.record.conclusions[0].papers == IDS


def test_read_predictions_keeps_unquoted_ids():
    file = make_unquoted_json([{"id": key, "scores": {"a": "1.10"}} for key in IDS])
    predictions = [SubmittedPrediction.model_validate(row) for row in read_predictions(file)]
    assert [prediction.id for prediction in predictions] == IDS
    assert str(predictions[0].scores["a"]) == "1.1"


def test_label_studio_export_keeps_unquoted_ids():
    annotation = {"completed_by": 1, "result": [{"from_name": "q", "value": {"choices": ["yes"]}}]}
    tasks = [{"id": key, "data": {"ref": key}, "annotations": [annotation]} for key in IDS]
    for item_column in ("id", "data.ref"):
        tables, columns = open_tables([make_unquoted_json(tasks, "export.json")], Columns(item=[item_column]))
        assert [given[1] for given in read_labels(tables, columns).given] == IDS


def test_json_parser_keeps_unquoted_ids():
    body = JSONParser().parse(io.BytesIO(b'{"title": 1.10, "year": 2.020e3}'))
    assert Paper.model_validate(body) == Paper(title="1.10", year=2020)


def test_checksum_ignores_number_spelling():
    text = '{"format": "goldpack-release", "values": [1e-5, 1.5e-7, 1e16, 0.50]}'
    [(_, document)] = json_rows(InputFile("release.json", text.encode()))
    assert checksum(document) == checksum(json.loads(text))


def test_workbook_ids_keep_displayed_zeros(team):
    numbers = [(1.1, "General"), (1.1, "0.00"), (1.1, "0.000"), (7, "000"), (1.256, "0.00"), (2, "0.0")]
    expected = ["1.1", "1.10", "1.100", "007", "1.256", "2.0"]
    header = ["id", "question", "true hypothesis", "false hypothesis 1"]
    file = make_workbook(header, [(*number, "Why?", "Yes", "No") for number in numbers])
    assert [record.id for record in read_spreadsheet(team.project, file).sets()] == expected
    tables, columns = open_tables([file], Columns(item=["id"], raters=header[2:]))
    assert list(dict.fromkeys(given[1] for given in read_labels(tables, columns).given)) == expected
    assert read_table(file, header).rows[1][0] == "1.1"


@pytest.mark.parametrize(
    ("cells", "stored_ids", "expected"),
    [
        (["1.0", "2.0", "1"], [], ["1", "2", "1"]),
        (["1.0", "1.10", "1"], [], ["1.0", "1.10", "1.0"]),
        (["1.0", "1.10"], ["1"], ["1", "1.10"]),
        (["1.0", "1"], ["1", "1.0"], ["1.0", "1"]),
    ],
)
def test_resolve_ids_cases(cells, stored_ids, expected):
    assert list(resolve_ids(cells, stored_ids).values()) == expected


def test_sheet_matches_stored_id_with_zero_fraction(team):
    team.load({"id": "2.0", "question": "Why?", "candidates": set_record()["candidates"][:2]})
    true, false = (candidate["text"] for candidate in set_record()["candidates"][:2])
    sheet = f"id,question,true hypothesis,false hypothesis 1\n2.0,Why?,{true},{false}\n"
    bundle = read_spreadsheet(team.project, InputFile("sets.csv", sheet.encode()))
    assert import_bundle(team.curator, bundle).unchanged == 1


def test_read_labels_rejects_colliding_item_columns():
    file = InputFile("labels.csv", b"first,second,ann,bob\na / b,c,yes,yes\na,b / c,yes,yes\n")
    tables, columns = open_tables([file], Columns(item=["first", "second"], raters=["ann", "bob"]))
    with pytest.raises(Refused) as refusal:
        read_labels(tables, columns)
    assert refusal.value.details[0].startswith("labels.csv, row 3")


def test_api_keeps_unquoted_key(team):
    body = '{"key": 1.10, "question": "Q?"}'
    response = team.api(team.curator).post(
        "/api/v1/projects/lab/packs/", body, content_type="application/json"
    )
    assert response.json()["key"] == "1.10"
