"""Tables of papers, with the column names of Zotero, Scopus, PubMed, Google Scholar and others."""

import re
from collections.abc import Iterator

from accounts.errors import Refused
from annotation.formats.bibliography.draft import Draft, noted_pmid
from annotation.formats.files import InputFile
from annotation.formats.tables import read_table

_COLUMNS = {
    "title": [
        "title",
        "article title",
        "document title",
        "item title",
        "primary title",
        "paper title",
        "标题",
    ],
    "authors": ["authors", "author", "author names", "author(s)", "作者"],
    "date": ["year", "publication year", "published year", "date", "publication date", "年份"],
    "venue": ["venue", "journal", "publication title", "source title", "journal/book", "publication"],
    "doi": ["doi", "item doi"],
    "pmid": ["pmid", "pubmed id", "medline pmid"],
    "url": ["url", "link", "article url"],
    "abstract": ["abstract", "abstract note", "摘要"],
    "note": ["extra"],
}
_TOTAL = re.compile(r"(grand |sub ?)?totals?|sum|count|合计|总计", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d]+")
_INITIALS = re.compile(r"(?:[A-Z]\.?[ -]?){1,4}")


def read_rows(file: InputFile) -> Iterator[Draft]:
    table = read_table(file, [name for names in _COLUMNS.values() for name in names])
    columns = {field: table.find(*names) for field, names in _COLUMNS.items()}
    if columns["title"] is None:
        raise Refused(
            f"{file.name} is not RIS, MEDLINE, BibTeX or CSL-JSON, nor a table with a column “Title”. "
            "It starts with:",
            table.titles(),
        )
    for index, row in enumerate(table.rows):
        cells = {field: "" if column is None else row[column] for field, column in columns.items()}
        if _is_total(row) or not any(map(str.isalnum, "".join(row))):  # Or a rule, such as "---".
            continue
        noted = noted_pmid(cells.pop("note"))
        cells["pmid"] = cells["pmid"] or noted
        yield Draft(table.place(index), authors=split_authors(cells.pop("authors")), **cells)


def _is_total(row: list[str]) -> bool:
    """A row that holds no word but "Total", beside any figures."""
    words = [word for cell in row if (word := " ".join(_WORD.findall(cell)))]
    return len(words) == 1 and bool(_TOTAL.fullmatch(words[0]))


def split_authors(cell: str) -> list[str]:
    """Takes 'Lee, A.; Roy, B.', 'Lee, A. and Roy, B.', 'Lee A, Roy B' and 'Lee, A., Roy, B.'."""
    if re.search(r"[;；\n]| and ", cell):
        return re.split(r"[;；\n]" if re.search(r"[;；\n]", cell) else " and ", cell)
    parts = [part.strip() for part in cell.split(",")]
    if len(parts) == 2 and not all(" " in part for part in parts):
        return [cell]
    names: list[str] = []
    for part in parts:
        if names and _INITIALS.fullmatch(part):
            names[-1] += f", {part}"
        else:
            names.append(part)
    return names
