"""JSON and JSON Lines, read as rows."""

import json
import re
from collections.abc import Iterator
from typing import Any

from accounts.errors import Refused
from accounts.json_numbers import parse_float
from annotation.formats.canonical import RELEASE_FORMAT
from annotation.formats.files import InputFile

_NEXT_VALUE = re.compile(r"\S")
_RELEASE_MARKER = re.compile(rf'"format"\s*:\s*"{RELEASE_FORMAT}"')


def json_rows(file: InputFile) -> Iterator[tuple[str, Any]]:
    """Each row with its place. A row is a top-level value, or a member of a top-level list."""
    text = file.text()
    # A release quotes every id, and its checksum is computed by orjson, which takes only plain floats.
    decoder = json.JSONDecoder(parse_float=float if _RELEASE_MARKER.search(text) else parse_float)
    line, counted, end = 1, 0, 0
    while value_start := _NEXT_VALUE.search(text, end):
        line += text.count("\n", counted, value_start.start())
        counted = value_start.start()
        try:
            value, end = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            raise Refused(
                f"{file.name}, row {line}: this is not valid JSON "
                f"({error.msg}: line {error.lineno}, column {error.colno})."
            ) from None
        except RecursionError, ValueError:
            raise Refused(f"{file.name}, row {line}: too deeply nested, or a number is too long.") from None
        if isinstance(value, list):
            yield from ((f"{file.name}, row {number}", row) for number, row in enumerate(value, 1))
        else:
            yield f"{file.name}, row {line}", value
