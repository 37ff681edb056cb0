"""The shape that a reply must have, and reading one. A server may ignore the schema."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError, create_model

from annotation.formats.files import explain

Schema = dict[str, Any]

MAX_FALSE_STARTS = 100
UNSAID = {"$defs", "$ref", "title", "default"}
# The fields of an entry, in the compact form of an object. See `schemas.compact_schema`.
ENTRY_KEY = "id"
ENTRY_VALUE = "value"


class CorrectableReplyError(ValueError):
    """The reply has the right form and breaks a rule that the server may not have enforced."""


def with_fields[Model: BaseModel](base: type[Model], /, **fields: Any) -> type[Model]:
    """For a shape that is known only at run time. Each field is given by its type, and is required."""
    required: dict[str, Any] = {name: (kind, ...) for name, kind in fields.items()}
    return create_model("Reply", __base__=base, **required)


def one_of(names: Iterable[str]) -> Any:
    return Literal[tuple(names)]


def list_of(kind: Any, most: int, least: int | None = None) -> Any:
    return Annotated[list[kind], Field(min_length=least, max_length=most)]


@lru_cache(maxsize=256)
def schema_of(shape: type[BaseModel]) -> Schema:
    """The form that every provider takes: no references, every field required, no other field allowed."""
    whole = shape.model_json_schema()

    def strict(node: Schema) -> Schema:
        if "$ref" in node:
            node = whole["$defs"][node["$ref"].rpartition("/")[2]] | node
        node = {key: value for key, value in node.items() if key not in UNSAID}
        if "const" in node:
            node["enum"] = [node.pop("const")]
        if "items" in node:
            node["items"] = strict(node["items"])
        if "anyOf" in node:
            node["anyOf"] = [strict(choice) for choice in node["anyOf"]]
        if "properties" in node:
            fields = {name: strict(field) for name, field in node["properties"].items()}
            node |= {"properties": fields, "required": list(fields), "additionalProperties": False}
        return node

    return strict(whole)


def parse[Model: BaseModel](text: str, shape: type[Model], changes: list[str] | None = None) -> Model:
    """Return the one answer in `text`, with or without prose around it, or raise ValueError.

    Providers enforce less of a schema than `shape` does, so the answer is first normalised to it. Each
    trimmed text or list is described in `changes`.
    """
    schema = schema_of(shape)
    answers: list[Model] = []
    fault = ValueError("The reply holds no JSON object.")
    for found in _objects(_remove_reasoning(text)):
        found_changes: list[str] = []
        try:
            value = _normalize(found, schema, "", found_changes)
            answers.append(_validate(value, shape))
        except ValueError as error:
            fault = error
        else:
            if changes is not None and len(answers) == 1:
                changes += found_changes
    if not answers:
        raise fault
    if any(answer != answers[0] for answer in answers):
        raise ValueError("The reply holds several different answers.")
    return answers[0]


def _validate[Model: BaseModel](value: dict[str, Any], shape: type[Model]) -> Model:
    try:
        text = json.dumps(value)
    except RecursionError:
        raise ValueError("The reply is nested too deeply.") from None
    if "\\u0000" in text.replace("\\\\", ""):
        raise CorrectableReplyError("The reply holds a NUL character.")
    try:
        return shape.model_validate_json(text)
    except ValidationError as error:
        field, message = next(explain(error))
        has_form = all(name in value for name, each in shape.model_fields.items() if each.is_required())
        error_class = CorrectableReplyError if has_form else ValueError
        raise error_class(f"The reply has the wrong form. {field or 'It'}: {message}.") from None


def _normalize(value: Any, schema: Schema, path: str, changes: list[str]) -> Any:
    """Return `value` with its names spelt as in `schema`, and its texts and lists trimmed to their limits."""
    for choice in schema.get("anyOf", ()):
        value = _normalize(value, choice, path, changes)
    if isinstance(value, str):
        if "enum" in schema:
            return _match_name(value, schema["enum"])
        if len(value) > (max_length := schema.get("maxLength", len(value))):
            changes.append(f"{path} was trimmed from {len(value):,} to {max_length:,} characters.")
            return value[: max_length - 1] + "…"
    if isinstance(value, list) and "items" in schema:
        return _normalize_list(value, schema, path, changes)
    if isinstance(value, list | dict) and "properties" in schema:
        return _normalize_object(value, schema["properties"], path, changes)
    return value


def _normalize_list(items: list[Any], schema: Schema, path: str, changes: list[str]) -> list[Any]:
    max_items = schema.get("maxItems", len(items))
    if len(items) > max_items:
        changes.append(f"{path} was trimmed from {len(items):,} to {max_items:,} items.")
        if "enum" in schema["items"] and all(isinstance(item, str) for item in items):
            # Repeats go first, so that they do not displace a different id.
            items = list(dict.fromkeys(_match_name(item, schema["items"]["enum"]) for item in items))
    return [
        _normalize(item, schema["items"], f"{path}[{index}]", changes)
        for index, item in enumerate(items[:max_items])
    ]


def _normalize_object(value: Any, fields: dict[str, Schema], path: str, changes: list[str]) -> Any:
    if isinstance(value, dict):
        pairs = list(value.items())
    elif all(isinstance(entry, dict) and isinstance(entry.get(ENTRY_KEY), str) for entry in value):
        pairs = [(entry[ENTRY_KEY], entry.get(ENTRY_VALUE)) for entry in value]
    else:
        return value
    normalized: dict[str, Any] = {}
    for key, item in pairs:
        name = _match_name(key, fields)
        if name in fields:
            field_path = f"{path}.{name}".lstrip(".")
            field_value = _normalize(item, fields[name], field_path, changes)
            if normalized.setdefault(name, field_value) != field_value:
                raise CorrectableReplyError(f"The reply gives {field_path} twice.")
    return normalized


def _match_name(text: str, names: Collection[Any]) -> str:
    """Return the one name that differs from `text` at most in case and separators, or else `text`."""
    if text in names:
        return text
    folded = _fold_name(text)
    matches = [name for name in names if isinstance(name, str) and _fold_name(name) == folded]
    return matches[0] if len(matches) == 1 else text


def _fold_name(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", text.strip().casefold())


def _remove_reasoning(text: str) -> str:
    with suppress(ValueError, RecursionError):
        json.loads(text)
        return text  # All of it is JSON, so a think tag can only be quoted text.
    return text.rpartition("</think>")[2].partition("<think>")[0]


def _objects(text: str) -> Iterator[dict[str, Any]]:
    decoder = json.JSONDecoder(object_pairs_hook=_once_each)
    position = false_starts = 0
    while (start := text.find("{", position)) >= 0 and false_starts < MAX_FALSE_STARTS:
        try:
            found, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            # Going on from the fault keeps a part of a broken object from passing for the whole.
            position, false_starts = max(error.pos, start + 1), false_starts + 1
        except RecursionError:
            return
        else:
            yield found


def _once_each(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("The reply gives one field twice.")
    return fields
