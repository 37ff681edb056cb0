"""JSON numbers that keep their spelling, so that an unquoted id `1.10` is not read as `1.1`."""


class SpelledFloat(float):
    """A float whose `str` is its source text, which is what pydantic and DRF put in a text field."""

    __slots__ = ("text",)
    text: str

    def __str__(self) -> str:
        return self.text


def parse_float(text: str) -> float:
    """For the `parse_float` argument of `json`. Return a plain float if that prints as `text`."""
    value = float(text)
    if repr(value) == text:
        return value
    spelled = SpelledFloat(value)
    spelled.text = text
    return spelled
