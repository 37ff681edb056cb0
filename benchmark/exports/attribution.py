"""The licence, URL and creator that an export supplies for a release which does not state them."""

from collections.abc import Mapping
from typing import Annotated, Any, Protocol

from pydantic import AfterValidator, StringConstraints

from accounts.errors import Refused
from annotation.formats.content import ANY_TEXT, Strict
from annotation.formats.files import validated
from benchmark.options import CROISSANT_FIELDS, validate_url

MAX_LENGTH = 300  # The values travel in a query string.

Line = Annotated[str, StringConstraints(pattern=ANY_TEXT, max_length=MAX_LENGTH, strip_whitespace=True)]


class MissingAttributionError(Refused):
    code = "missing_attribution"


class Attribution(Strict):
    licence: Line = ""
    url: Annotated[Line, AfterValidator(validate_url)] = ""
    creator: Line = ""


class Attributed(Protocol):
    """A release, as a database row or as a document."""

    licence: str
    url: str
    creator: str


def get_missing_fields(release: Attributed) -> list[str]:
    return [name for name in CROISSANT_FIELDS if not getattr(release, name)]


def resolve_attribution(release: Attributed, values: Mapping[str, Any], *, required: bool) -> dict[str, str]:
    """Validate the attribution fields in `values`, and return those that `release` lacks."""
    attribution = validated(Attribution, {name: values.get(name) or "" for name in CROISSANT_FIELDS})
    supplied = attribution.model_dump(exclude_defaults=True)
    for name, value in supplied.items():
        if getattr(release, name) not in ("", value):
            raise Refused(
                f"The release states {name} {getattr(release, name)!r}, which an export cannot change "
                f"to {value!r}. Omit {name}, or publish a new version."
            )
    missing = get_missing_fields(release)
    if required and (absent := [name for name in missing if name not in supplied]):
        raise MissingAttributionError(
            f"Croissant requires {', '.join(absent)}, which this release does not state. Supply "
            f"{', '.join(f'--{name}' for name in absent)} to the command, or query parameters with the same "
            "names to the API."
        )
    return {name: value for name, value in supplied.items() if name in missing}
