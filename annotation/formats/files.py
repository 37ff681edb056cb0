"""An input file, and the problems found in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

from pydantic import BaseModel, ValidationError

from accounts.errors import Refused, TooLarge, count
from accounts.limits import MAX_FILE_BYTES
from annotation.formats.content import SLUG

MAX_PROBLEMS = 50


@dataclass(frozen=True)
class InputFile:
    name: str
    data: bytes

    @classmethod
    def read(cls, name: str, stream: IO[bytes]) -> Self:
        data = stream.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise TooLarge(
                f"{name} is larger than {MAX_FILE_BYTES // 2**20} MB. Split it into several files."
            )
        return cls(name, data)

    @classmethod
    def open(cls, path: Path) -> Self:
        with path.open("rb") as stream:
            return cls.read(path.name, stream)

    def text(self) -> str:
        try:
            return self.data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = self.data.count(b"\n", 0, error.start) + 1
            raise Refused(f"{self.name}, line {line}: this is not UTF-8 text. Save it as UTF-8.") from None


class Problems:
    """Collects what is wrong with an input, so that one attempt reports it all."""

    def __init__(self) -> None:
        self.found: list[str] = []

    def add(self, place: str, field: str, message: str) -> None:
        where = ", ".join(filter(None, [place, field and f"field {field}"]))
        line = f"{where}: {message}" if where else message
        # The message may quote the very character that cannot be stored or printed.
        self.found.append(line.encode(errors="backslashreplace").decode().replace("\0", "\\0"))
        if len(self.found) >= MAX_PROBLEMS:
            raise Refused(f"Nothing was changed. These are the first {MAX_PROBLEMS} problems.", self.found)

    def validate[Model: BaseModel](self, model: type[Model], data: Any, place: str) -> Model | None:
        try:
            return model.model_validate(data)
        except ValidationError as error:
            for field, message in explain(error):
                self.add(place, field, message)
            return None

    def refuse_if_any(self) -> None:
        if self.found:
            raise Refused(f"Nothing was changed, because of {count(len(self.found), 'problem')}.", self.found)


def validated[Model: BaseModel](model: type[Model], data: Any, place: str = "") -> Model:
    problems = Problems()
    result = problems.validate(model, data, place)
    problems.refuse_if_any()
    assert result is not None
    return result


_PLAIN_WORDS = {
    "missing": "is missing",
    "extra_forbidden": "is not a known field",
    "string_unicode": "holds a broken character (a lone surrogate)",
    "model_type": "should be an object",
    "string_type": "should be text",
    "date_from_datetime_parsing": "should be a date such as 2024-05-31",
    "date_from_datetime_inexact": "should be a date such as 2024-05-31",
}


def explain(error: ValidationError) -> Iterator[tuple[str, str]]:
    """Each fault as (field, plain words)."""
    for fault in error.errors(include_url=False):
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
        if fault["type"] != "string_pattern_mismatch":
            message = _PLAIN_WORDS.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        elif fault["ctx"]["pattern"] == SLUG:
            message = "should be lower-case letters, digits, _ and -"
        else:
            message = "holds a NUL character" if "\0" in str(fault["input"]) else "is empty"
        yield field.lstrip("."), message
