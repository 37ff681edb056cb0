"""One table, written as CSV, Markdown or LaTeX. Whatever its cells say stays text in each."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

Cell = str | int | float | None

_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|&~$#]")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # Braces keep a row that starts with [ or * from being read as an option of the \\ before it.
    | {character: "{" + character + "}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "′": "$'$",
        "×": r"$\times$",
    }
)


@dataclass(frozen=True)
class Export:
    """CSV holds the header and rows alone, with numbers in full. The others round them to three places."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    text_columns: int = 1  # So many columns are set flush left, and the rest flush right.

    def csv(self) -> str:
        out = io.StringIO()
        csv.writer(out).writerows(map(_inert, row) for row in [self.header, *self.rows])
        return out.getvalue()

    def markdown(self) -> str:
        header, *rows = (f"| {' | '.join(map(markdown_text, row))} |" for row in [self.header, *self.rows])
        rule = "|" + "".join(":--|" if side == "l" else "--:|" for side in self._sides())
        caption = ["", markdown_text(self.caption)] if self.caption else []
        return "\n".join([header, rule, *rows, *caption, ""])

    def latex(self) -> str:
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in [self.header, *self.rows])
        caption = [rf"\caption{{{_latex(self.caption)}}}"] if self.caption else []
        return "\n".join(
            [
                r"% Needs \usepackage{booktabs}",
                r"% Some accents need \usepackage[T1]{fontenc}. Other scripts need LuaLaTeX and a font.",
                r"\begin{table}",
                r"\centering\small",
                *caption,
                rf"\begin{{tabular}}{{{self._sides()}}}",
                *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
                r"\end{tabular}",
                r"\end{table}",
                "",
            ]
        )

    def _sides(self) -> str:
        return "l" * self.text_columns + "r" * (len(self.header) - self.text_columns)


@dataclass(frozen=True)
class Format:
    name: str
    extension: str
    content_type: str
    write: Callable[[Export], str]


FORMATS = {
    "csv": Format("CSV", "csv", "text/csv; charset=utf-8", Export.csv),
    "markdown": Format("Markdown", "md", "text/markdown; charset=utf-8", Export.markdown),
    "latex": Format("LaTeX", "tex", "application/x-tex; charset=utf-8", Export.latex),
}


def _inert(cell: Cell) -> Cell:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe leads it."""
    if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) and not _NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def _one_line(cell: Cell) -> str:
    if cell is None:
        return ""
    if isinstance(cell, str):
        return " ".join(cell.split())
    return f"{cell:z.3f}" if isinstance(cell, float) else f"{cell:,}"


def markdown_text(cell: Cell) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", _one_line(cell))


def _latex(cell: Cell) -> str:
    printable = "".join(filter(str.isprintable, unicodedata.normalize("NFC", _one_line(cell))))
    # TeX would set two hyphens as a dash.
    return re.sub("-(?=-)", "-{}", printable.translate(_LATEX).translate(_mathematics()))


@cache
def _mathematics() -> dict[int, str]:
    """Greek letters and signs, which pdfLaTeX has only in formulas."""
    from pylatexenc.latexencode import get_builtin_uni2latex_dict  # Slow to import.

    return {
        code: f"${found[1]}$"
        for code, command in get_builtin_uni2latex_dict().items()
        if code > 127 and (found := re.fullmatch(r"\\ensuremath{(.*)}", command))
    }
