"""Refusals, worded for the person who asked. Pages, the API and commands each show them in one place."""

from collections.abc import Iterable


class Refused(Exception):
    """The input or the request is wrong, and nothing was changed."""

    status = 400
    code = "invalid"

    def __init__(self, message: str, details: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.details = list(details)


class Forbidden(Refused):
    status = 403
    code = "forbidden"


class Conflict(Refused):
    """The request was sound, but the data has moved on or is not ready."""

    status = 409
    code = "conflict"


class LengthRequired(Refused):
    status = 411
    code = "length_required"


class TooLarge(Refused):
    status = 413
    code = "too_large"


class TooOften(Refused):
    status = 429
    code = "throttled"


def count(number: int, noun: str, plural: str = "") -> str:
    """'1 pack', '1,323 sets'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
