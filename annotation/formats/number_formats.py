"""The zeros that a workbook's number formats add to a cell: 1.1 as `1.10`, and 7 as `007`.

calamine returns values without their formats, so the styles are read from the XML.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

_BUILT_IN_FORMATS = {"2": "0.00"}
_PADDING_FORMAT = re.compile(r"(0{1,30})(?:\.(0{1,30}))?")
_CELL_REFERENCE = re.compile(r"([A-Z]{1,3})(\d+)")

type PaddedCell = tuple[int, int, str]  # Row number from 1, column index from 0, displayed text.


def read_padded_cells(data: bytes) -> dict[str, list[PaddedCell]]:
    """Return, by sheet name, the numeric cells that a format pads with zeros and does not round."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = set(archive.namelist())
        if not {"xl/styles.xml", "xl/_rels/workbook.xml.rels"} <= members:
            return {}
        specifications = _read_format_specifications(archive)
        if not specifications:
            return {}
        return {
            name: list(_read_sheet(archive, path, specifications))
            for name, path in _read_sheet_paths(archive).items()
            if path in members
        }


def get_column_number(letters: bytes) -> int:
    """Return 1 for column A, and 27 for AA."""
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters.upper())))


def _read_format_specifications(archive: zipfile.ZipFile) -> dict[str, str]:
    """Map the index of each style that pads numbers to a Python format specification."""
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = _BUILT_IN_FORMATS | {
        element.get("numFmtId", ""): element.get("formatCode", "")
        for element in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    specifications = {}
    for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
        code = codes.get(style.get("numFmtId", ""), "").removesuffix("_ ")
        if code != "0" and (match := _PADDING_FORMAT.fullmatch(code)):
            specifications[str(index)] = f"0{len(code)}.{len(match[2] or '')}f"
    return specifications


def _read_sheet_paths(archive: zipfile.ZipFile) -> dict[str, str]:
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {element.get("Id"): element.get("Target", "") for element in relationships}
    return {
        sheet.get("name", ""): posixpath.join("xl", targets.get(value, "")).lstrip("/")
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
        for attribute, value in sheet.items()
        if attribute.endswith("}id")
    }


def _read_sheet(archive: zipfile.ZipFile, path: str, specifications: dict[str, str]) -> Iterator[PaddedCell]:
    with archive.open(path) as stream:
        for _, element in ElementTree.iterparse(stream):
            if not element.tag.endswith("}row"):
                continue
            for cell in element:
                specification = specifications.get(cell.get("s", "0"))
                if specification and cell.get("t", "n") == "n":
                    reference = _CELL_REFERENCE.fullmatch(cell.get("r", ""))
                    text = _pad_number(cell.findtext("{*}v", ""), specification)
                    if reference and text:
                        yield int(reference[2]), get_column_number(reference[1].encode()) - 1, text
            element.clear()


def _pad_number(value: str, specification: str) -> str:
    """Return "" if `value` is not a number, or if the format would round it."""
    try:
        text = format(float(value), specification)
    except ValueError:
        return ""
    return text if float(text) == float(value) else ""
