"""API tokens."""

from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.actions.credentials import take_over_token
from accounts.actions.tokens import DEFAULT_DAYS, create_token, revoke_token, tokens_of
from accounts.api.base import Listing, ProjectView, parsed, require_login
from accounts.models import ADMINS, PEOPLE, Token


class TokenSerializer(serializers.ModelSerializer[Token]):
    role = serializers.CharField(source="member.role")

    class Meta:
        model = Token
        fields = ["id", "name", "role", "created_at", "expires_at", "owner", "suspended_at"]
        read_only_fields = ["owner", "suspended_at"]


class NewTokenSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(max_length=100)
    evaluation = serializers.BooleanField(default=False)
    days = serializers.IntegerField(default=DEFAULT_DAYS)


class IssuedTokenSerializer(serializers.Serializer[Any]):
    token = TokenSerializer()
    secret = serializers.CharField()


class Tokens(Listing[Token]):
    """Your tokens or, for an admin, all of the project's."""

    access = {"GET": PEOPLE, "POST": PEOPLE}
    serializer_class = TokenSerializer

    def get_queryset(self) -> QuerySet[Token]:
        return tokens_of(self.actor)

    @extend_schema(request=NewTokenSerializer, responses={201: IssuedTokenSerializer})
    def post(self, request: Request, project: str) -> Response:
        """Creates a token. With a token, an admin can create evaluation tokens only."""
        wanted = parsed(NewTokenSerializer, request.data)
        if not wanted["evaluation"]:
            require_login(request, "create another like itself")
        token, secret = create_token(self.actor, **wanted)
        return Response(IssuedTokenSerializer({"token": token, "secret": secret}).data, 201)


class OneToken(ProjectView[Token]):
    access = {"DELETE": PEOPLE}
    serializer_class = TokenSerializer

    def get_queryset(self) -> QuerySet[Token]:
        return tokens_of(self.actor)

    def delete(self, request: Request, project: str, pk: int) -> Response:
        """Revokes the token."""
        revoke_token(self.actor, self.get_object())
        return Response(status=204)


class TokenTakeover(ProjectView[Token]):
    access = {"POST": ADMINS}
    serializer_class = TokenSerializer

    def get_queryset(self) -> QuerySet[Token]:
        return tokens_of(self.actor)

    @extend_schema(request=None)
    def post(self, request: Request, project: str, pk: int) -> Response:
        """Makes you the owner of an evaluation token, and ends its suspension. Its secret stays the same."""
        token = self.get_object()
        take_over_token(self.actor, token)
        return Response(TokenSerializer(token).data)


urlpatterns = [
    path("tokens/", Tokens.as_view()),
    path("tokens/<int:pk>/", OneToken.as_view()),
    path("tokens/<int:pk>/take-over/", TokenTakeover.as_view()),
]
