import datetime
import io

import openpyxl
import pytest

from accounts.errors import Refused
from annotation.actions.importing import import_bundle
from annotation.actions.library import save_reference
from annotation.formats.files import InputFile
from annotation.importing.spreadsheets import read_spreadsheet
from annotation.library.identity import Citation

CONCLUSIONS = """Pack,Question,Conclusion,Papers,Quote,Strength,Checked by
睡眠,睡眠有助于记忆吗？,Sleep helps.,10.1000/A; Naps at school,It helps,Moderate,Ann
,,Naps do not.,Naps at school,,weak,
"""
WIDE = """id,question,background,true hypothesis,false hypothesis 1,False hypothesis 2,date
s1,Why?,Dough.,Yeast.,Salt.,Air.,2024-03-01
"""
LONG = """set,question,background,candidate,is true,date
s1,Why?,Dough.,Yeast.,yes,1 March 2024
,,,Salt.,,
s1,Why?,,Air.,FALSE,
"""


def read(team, data):
    return read_spreadsheet(
        team.project, InputFile("sheet.csv", data if isinstance(data, bytes) else data.encode())
    )


def test_conclusions_make_a_pack_once(team):
    reference = save_reference(team.curator, Citation(title="Sleep", doi="10.1000/a", abstract="It helps."))
    bundle = read(team, CONCLUSIONS)
    assert "not read: Checked by" in bundle.layout
    assert import_bundle(team.curator, bundle).gold == 2
    assert import_bundle(team.curator, read(team, CONCLUSIONS)).unchanged == 1
    sleep, naps, first, second = team.pack("睡眠").current_subjects()
    assert (sleep.reference, sleep.content["abstract"], str(naps)) == (
        reference,
        "It helps.",
        "Naps at school",
    )
    assert first.content["evidence"] == [{"paper": sleep.key, "quote": "It helps", "page": None}]
    assert second.content["papers"] == [naps.key] and second.items.get().gold.value == "weak"


def test_rows_extend_a_stored_pack_and_leave_the_rest_alone(lab):
    rows = 'pack;conclusion;papers\np1;Scale helps on benchmarks.;\np1;New.;"a, b"\np1;Newer.;paper b\n'
    summary = import_bundle(lab.curator, read(lab, rows))
    assert (summary.extended, summary.subjects, summary.conflicting) == (1, 2, 0)
    cited = [each.content["papers"] for each in lab.pack().current_subjects() if each.kind == "conclusion"]
    assert cited == [["a"], ["b"], ["a", "b"], ["b"]]


def test_sets_read_alike_wide_long_and_from_a_workbook(team):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    header, row = (line.split(",") for line in WIDE.splitlines())
    for cells in (["Our sets"], [], header, [*row[:-1], datetime.datetime(2024, 3, 1)]):
        book.active.append(cells)
    book.save(stream)
    wide, long, workbook = (read(team, data).sets() for data in (WIDE, LONG, stream.getvalue()))
    assert wide == long == workbook
    assert [each.is_gold for each in wide[0].candidates] == [True, False, False]
    assert wide[0].date == datetime.date(2024, 3, 1)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("pack,conclusion,papers\np1,C,p7", "row 2, field papers: 'p7' is not in the pack or the library"),
        ("pack,conclusion\nnew,C", "row 2, field question: is missing"),
        ("pack,conclusion,quote\np1,C,So", "needs its paper"),
        ("pack,id,conclusion\np1,1,C\np1,1,D", "row 3, field id"),
        ("pack,question,conclusion\nn,Q1,C\nn,Q2,D", "row 3, field question: differs from sheet.csv, row 2"),
        (WIDE.replace("2024-03-01", "01/03/2024"), "could be day or month first"),
        (LONG.replace("yes", "no"), "exactly one of the candidates"),
        (LONG.replace("yes", "maybe"), "should be yes or no"),
        ("title,authors\nT,A", "imported under Library"),
        ("pack,conclusion", "no rows"),
    ],
)
def test_what_is_wrong_is_named(lab, rows, message):
    with pytest.raises(Refused) as refusal:
        read(lab, rows)
    assert message in " ".join([str(refusal.value), *refusal.value.details])
