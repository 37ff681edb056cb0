"""Accounts, for site admins."""

from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.actions.users import people, reset_path
from accounts.api.base import SiteView
from accounts.models import User
from accounts.web import public_link


class AccountSerializer(serializers.ModelSerializer[User]):
    site_admin = serializers.BooleanField(source="is_superuser")

    class Meta:
        model = User
        fields = ["id", "username", "site_admin", "last_login"]


class ResetLinkSerializer(serializers.Serializer[Any]):
    link = serializers.URLField()


class Accounts(ListModelMixin, SiteView[User]):
    serializer_class = AccountSerializer

    def get_queryset(self) -> QuerySet[User]:
        return people()

    def get(self, request: Request) -> Response:
        """Every account. For site admins who are logged in."""
        return self.list(request)


class ResetLink(SiteView[User]):
    def get_queryset(self) -> QuerySet[User]:
        return people()

    @extend_schema(request=None, responses={201: ResetLinkSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """A link at which the account's owner chooses a new password. For site admins who are logged in."""
        return Response({"link": public_link(request, reset_path(self.admin, self.get_object()))}, 201)


site_urlpatterns = [
    path("accounts/", Accounts.as_view()),
    path("accounts/<int:pk>/reset-link/", ResetLink.as_view()),
]
