"""The parser of JSON request bodies."""

from collections.abc import Mapping
from typing import IO, Any

from rest_framework import parsers
from rest_framework.exceptions import ParseError
from rest_framework.utils import json

from accounts.json_numbers import parse_float


class JSONParser(parsers.JSONParser):
    """DRF's strict parser, except that numbers keep their spelling."""

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        encoding = (parser_context or {}).get("encoding", "utf-8")
        try:
            return json.loads(stream.read().decode(encoding), parse_float=parse_float)
        except (ValueError, LookupError) as error:
            raise ParseError(f"JSON parse error - {error}") from None
