"""Adds the error shape, the roles and the idempotency header to every operation of the OpenAPI schema."""

from typing import Any

from django.utils.text import camel_case_to_spaces
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers
from rest_framework.mixins import ListModelMixin

from accounts.models import Role

IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    str,
    "header",
    description="Repeating a successful request under the same key has no second effect.",
)


class FaultSerializer(serializers.Serializer[Any]):
    code = serializers.CharField()
    message = serializers.CharField()
    details = serializers.ListField(child=serializers.CharField())


class ErrorSerializer(serializers.Serializer[Any]):
    error = FaultSerializer()


class Schema(AutoSchema):
    def _is_list_view(self, serializer: Any = None) -> bool:
        return self.method == "GET" and isinstance(self.view, ListModelMixin)

    def get_operation_id(self) -> str:
        """Such as get_tokens and delete_one_token: the method and the view's name."""
        return f"{self.method.lower()}_{camel_case_to_spaces(type(self.view).__name__).replace(' ', '_')}"

    def get_override_parameters(self) -> list[Any]:
        return [IDEMPOTENCY_KEY] if self.method == "POST" else []

    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*args, **kwargs)
        if operation is None:
            return None
        error = self.resolve_serializer(ErrorSerializer, "response").ref
        operation["responses"]["4XX"] = {
            "description": "Refused. Nothing was changed.",
            "content": {"application/json": {"schema": error}},
        }
        if access := getattr(self.view, "access", {}).get(self.method):
            roles = ", ".join(role.value for role in Role if role in access)
            operation["description"] = f"{operation.get('description', '')}\n\nRoles: {roles}.".lstrip()
        return operation
