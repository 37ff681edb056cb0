"""Fitting a reply's JSON schema into a provider's size limits."""

from collections.abc import Iterator
from dataclasses import dataclass

import orjson

from scoring.chat.replies import ENTRY_KEY, ENTRY_VALUE, Schema

MAX_INLINE_ENUM_VALUES = 12


@dataclass(frozen=True)
class SchemaLimits:
    enum_values: int | None = None
    size_bytes: int | None = None

    def allows_schema(self, schema: Schema) -> bool:
        if self.enum_values is not None and count_enum_values(schema) > self.enum_values:
            return False
        return self.size_bytes is None or len(orjson.dumps(schema)) <= self.size_bytes


def compact_schema(schema: Schema, limits: SchemaLimits) -> Schema:
    """Return the schema that the prompt shows: `schema`, or its compact form if it exceeds `limits`.

    An object with one field for each paper or conclusion repeats its value's schema in every field. The
    compact form has a list of entries instead. `replies.parse` reads both forms.
    """
    if limits.allows_schema(schema):
        return schema
    return schema | {"properties": {name: _to_entries(node) for name, node in schema["properties"].items()}}


def relax_schema(schema: Schema, limits: SchemaLimits) -> Schema | None:
    """Return the schema that the server enforces: `schema`, or else that without long enums, or None."""
    if limits.allows_schema(schema):
        return schema
    relaxed = _drop_long_enums(schema)
    return relaxed if limits.allows_schema(relaxed) else None


def count_enum_values(schema: Schema) -> int:
    return len(schema.get("enum", ())) + sum(map(count_enum_values, _iterate_children(schema)))


def _to_entries(node: Schema) -> Schema:
    fields = node.get("properties", {})
    values = list(fields.values())
    if len(values) < 2 or any(value != values[0] for value in values):
        return node
    entry = {
        "type": "object",
        "properties": {ENTRY_KEY: {"type": "string", "enum": list(fields)}, ENTRY_VALUE: values[0]},
        "required": [ENTRY_KEY, ENTRY_VALUE],
        "additionalProperties": False,
    }
    return {"type": "array", "items": entry, "minItems": len(fields), "maxItems": len(fields)}


def _drop_long_enums(node: Schema) -> Schema:
    node = dict(node)
    if len(node.get("enum", ())) > MAX_INLINE_ENUM_VALUES:
        del node["enum"]
    if "items" in node:
        node["items"] = _drop_long_enums(node["items"])
    if "properties" in node:
        node["properties"] = {name: _drop_long_enums(field) for name, field in node["properties"].items()}
    return node


def _iterate_children(node: Schema) -> Iterator[Schema]:
    if "items" in node:
        yield node["items"]
    yield from node.get("anyOf", ())
    yield from node.get("properties", {}).values()
