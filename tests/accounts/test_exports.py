import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from accounts.exports import Export


def csv_rows(export):
    return list(csv.reader(io.StringIO(export.csv(), newline="")))


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"])
def test_a_spreadsheet_runs_no_cell(formula):
    assert csv_rows(Export([formula], [[formula]])) == [["'" + formula]] * 2


def test_csv_keeps_numbers_and_text_whole():
    export = Export(list("abcde"), [['强度, "x"\ny', -0.123456, "-1", 1323, None]], caption="Not in CSV.")
    assert csv_rows(export)[1:] == [['强度, "x"\ny', "-0.123456", "-1", "1323", ""]]


@given(st.text("ab*_`[]()<>|\\&#;!~$ \n", min_size=1).filter(str.strip))
def test_markdown_shows_a_cell_as_typed(cell):
    tokens = (
        MarkdownIt().enable(["table", "strikethrough"]).parse(Export(["h", "n"], [[cell, 0.5]]).markdown())
    )
    shown = [(part.type, part.content) for token in tokens for part in token.children or ()]
    assert shown == [("text", text) for text in ("h", "n", " ".join(cell.split()), "0.500")]


def test_latex_escapes_cells_and_caption():
    latex = Export(["κ", "n"], [[r"[a] \input{x} & 5% _^~#$", 1323]], caption="95% {sure}").latex()
    assert r"\caption{95\% \{sure\}}" in latex
    assert r"\begin{tabular}{lr}" in latex
    assert r"$\kappa$ & n \\" in latex
    cell = r"{[}a{]} \textbackslash{}input\{x\} \& 5\% \_\textasciicircum{}\textasciitilde{}\#\$"
    assert cell + r" & 1,323 \\" in latex


def test_latex_gets_nothing_that_tex_would_refuse_or_join():
    latex = Export(["β ≥ −1 a\x01\x7f\u202eb e\u0301 --- !`"], []).latex()
    assert r"$\beta$ $\geq$ $-$1 ab é -{}-{}- !\textasciigrave{} \\" in latex
