"""The API's one error shape: {"error": {"code", "message", "details"}}."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import SuspiciousOperation
from rest_framework import exceptions
from rest_framework.response import Response
from rest_framework.views import exception_handler

from accounts.errors import Refused


def error_body(code: str, message: str, details: list[str]) -> dict[str, Any]:
    return {"error": {"code": code, "message": message, "details": details}}


def respond(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, RecursionError):
        error = Refused("The request is too deeply nested.")
    elif isinstance(error, SuspiciousOperation):
        error = Refused(str(error))
    elif isinstance(error, exceptions.ValidationError):
        error = Refused("The request is not valid.", _lines(error.detail))
    if isinstance(error, Refused):
        return Response(error_body(error.code, str(error), error.details), error.status)
    response = exception_handler(error, context)
    if response is not None:
        detail = response.data["detail"]
        response.data = error_body(detail.code, str(detail), [])
    return response


def _lines(detail: Any, field: str = "") -> Iterator[str]:
    if isinstance(detail, dict):
        for name, inner in detail.items():
            yield from _lines(inner, field if name == "non_field_errors" else f"{field}.{name}".lstrip("."))
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            yield from _lines(inner, field if isinstance(inner, str) else f"{field}[{index}]")
    else:
        line = f"{field}: {detail}" if field else str(detail)
        yield line.encode(errors="backslashreplace").decode()
