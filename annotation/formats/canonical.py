"""Canonical JSON, and the hashes that releases take of it."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import orjson

from accounts.errors import Refused
from annotation.formats.content import SchemeText

RELEASE_FORMAT = "goldpack-release"
RELEASE_FORMAT_VERSION = 2
READABLE_FORMAT_VERSIONS = (1, 2)


def canonical(value: object) -> bytes:
    """UTF-8, sorted keys, no blanks."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def short_id(value: object) -> str:
    """An id that depends on the value alone, so it is the same in every release and installation."""
    return sha256(canonical(value))[:10]


def checksum(document: Mapping[str, Any]) -> str:
    """Of everything in a release but the checksum itself."""
    return sha256(canonical({key: value for key, value in document.items() if key != "checksum"}))


def require_intact(name: str, raw: Mapping[str, Any]) -> None:
    if raw.get("format_version") not in READABLE_FORMAT_VERSIONS:
        raise Refused(f"{name} is in a format that this version of Goldpack does not know. Upgrade Goldpack.")
    with suppress(orjson.JSONEncodeError):  # What cannot be written was never published.
        if raw.get("checksum") == checksum(raw):
            return
    raise Refused(f"{name} was changed after it was published: its checksum does not match.")


def version_of(text: SchemeText) -> str:
    """Version numbers differ between installations, so a release names a scheme's wording by its hash."""
    return short_id(text.model_dump(include=set(SchemeText.model_fields)))
