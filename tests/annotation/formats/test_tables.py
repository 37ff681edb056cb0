import csv
import io
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from accounts.errors import Refused, TooLarge
from annotation.formats import workbooks
from annotation.formats.files import InputFile
from annotation.formats.tables import plain_number, read_table, read_tables

HEADER, ROWS = ["id", "text", "强度"], [["1", "one, two", "弱"], ["2", "three", ""]]


def read(text, expected=()):
    return read_table(InputFile("t.csv", text.encode()), expected)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return InputFile("t.xlsx", saved.getvalue())


@pytest.mark.parametrize("expected", [(), ["ID", "Text"]])
@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ('id,text,强度\n1,"one, two",弱\n2,three,\n', [2, 3]),
        ("\ufeffid;text;强度\r\n1;one, two;弱\r\n2;three", [2, 3]),
        ("id\ttext\t强度\r1\tone, two\t弱\r2\tthree\t\r", [2, 3]),
        ("sep=|\nid|text|强度\n1|one, two|弱\n2|three|\n", [3, 4]),
        ('Round 1, final\n\n id , text ,强度\n,,\n1, "one, two", 弱\n\n2,three,,,\n', [5, 7]),
        ('Title,,\nid,text,强度\n1,"one, two",弱\nid,text,强度\n2,three,\n', [3, 5]),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(text, numbers, expected):
    table = read(text, expected)
    assert (table.header, table.rows, table.numbers) == (HEADER, ROWS, numbers)


@given(st.lists(st.lists(st.text('ab,;\t"\n é'), min_size=3, max_size=3)), st.sampled_from(",;\t"))
def test_whatever_a_csv_writer_wrote_comes_back(rows, separator):
    csv.writer(saved := io.StringIO(), delimiter=separator).writerows([HEADER, *rows])
    stripped = [[cell.strip() for cell in row] for row in rows]
    assert read(saved.getvalue(), HEADER).rows == [row for row in stripped if any(row)]


def test_columns_are_found_whatever_their_case_and_spacing():
    table = read(",Item ID,x,x\n0,1,2,3\n")
    assert (table.column("id", "item_id"), table.find("label"), table.place(0)) == (1, None, "t.csv, row 2")
    with pytest.raises(Refused, match="no column “label”") as refusal:
        table.column("label")
    assert "Item ID" in refusal.value.details
    with pytest.raises(Refused, match="2 columns named “x”"):
        table.find("x")


def test_a_huge_cell_and_unquoted_tsv():
    assert len(read(f"a,b\n1,{'x' * 2_000_000}\n").rows[0][1]) == 2_000_000
    assert read('a\tb\n1\t"never closed\n2\tx\n').rows == [["1", '"never closed'], ["2", "x"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,b\n1,x\n2,"never closed\n3,y\n', "row 3: a quotation mark"),
        ("a,b\n1,x\n2,one, two\n3,y\n4,z\n", "row 3: this has 3 cells"),
        ("a,b\n1,\0\n", "line 2: this holds a NUL"),
        ("\n \n", "is empty"),
        ("PK\x03\x04 cut short", "damaged"),
    ],
)
def test_what_would_be_misread_is_refused_by_row(text, message):
    with pytest.raises(Refused, match=message):
        read(text, ["a", "b"])


def test_a_workbook_gives_the_sheet_with_the_columns():
    file = workbook(notes=[["Read me"]], data=[[], ["Title"], HEADER, [1.0, "one, two", "弱"], [2, "three"]])
    table = read_table(file, ["id"])
    assert (table.header, table.rows, table.place(0)) == (HEADER, ROWS, "t.xlsx, sheet data, row 4")
    assert len(read_tables(file)) == 2
    with pytest.raises(Refused, match="several sheets"):
        read_table(file)


def test_a_small_workbook_cannot_take_all_the_memory(monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(saved := io.BytesIO())
    with pytest.raises(TooLarge, match="stray cell"):
        read_table(InputFile("t.xlsx", saved.getvalue()))
    monkeypatch.setattr(workbooks, "MAX_FILE_BYTES", 2**20)
    with zipfile.ZipFile(saved, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 2**20)
    with pytest.raises(TooLarge, match="unpacks"):
        read_table(InputFile("t.xlsx", saved.getvalue()))


def test_only_whole_numbers_lose_their_decimals():
    cells = ["1.0", "-2,00", "10", "1.10", "1,000", "v1.0"]
    assert list(map(plain_number, cells)) == ["1", "-2", "10", "1.10", "1,000", "v1.0"]
