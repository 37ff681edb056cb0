"""A workbook's visible sheets, as text. Run as a program: a workbook on standard input, JSON out."""

import io
import sys
from xml.etree.ElementTree import ParseError

import orjson
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from accounts.limits import MAX_FILE_BYTES, cap_memory
from annotation.formats.number_formats import read_padded_cells

DAMAGED = 3


def read(data: bytes) -> dict[str, list[list[str]]]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    found = {}
    for sheet in book.sheets_metadata:
        if sheet.visible == SheetVisibleEnum.Visible:
            cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
            found[sheet.name] = [list(map(_text, row)) for row in cells.to_python(skip_empty_area=False)]
    return found


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


if __name__ == "__main__":
    cap_memory()
    try:
        workbook = sys.stdin.buffer.read()
        output = orjson.dumps([read(workbook), read_padded_cells(workbook)])
    except CalamineError, ParseError:
        sys.exit(DAMAGED)
    if len(output) > MAX_FILE_BYTES:
        raise MemoryError
    sys.stdout.buffer.write(output)
