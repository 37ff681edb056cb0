"""What every endpoint shares: who may call it."""

from collections.abc import Mapping
from typing import Any, ClassVar

from django.db.models import Model
from rest_framework import exceptions
from rest_framework.generics import GenericAPIView
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer

from accounts.errors import Forbidden
from accounts.models import Access, Member, Token, User
from accounts.web import find_actor


class ProjectView[Row: Model](GenericAPIView[Row]):
    # An endpoint inside a project. `access` names the roles that may use each method.
    # These classes have no docstrings, because the OpenAPI schema would show them to users.

    access: ClassVar[Mapping[str, Access]]
    actor: Member

    def get_serializer_context(self) -> dict[str, Any]:
        return {**super().get_serializer_context(), "actor": getattr(self, "actor", None)}

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        slug = self.kwargs["project"]
        if not isinstance(request.auth, Token):
            self.actor = find_actor(request.user.pk, slug)
        elif request.auth.member.project.slug == slug:
            self.actor = request.auth.member
        else:
            raise exceptions.NotFound("There is no such project, or this token is for another.")
        method = "GET" if request.method == "HEAD" else str(request.method)
        if method not in self.access:
            raise exceptions.MethodNotAllowed(method)
        self.actor.require(self.access[method])


class Listing[Row: Model](ListModelMixin, ProjectView[Row]):
    # GET answers a page of `get_queryset()`.

    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return self.list(request)


class Detail[Row: Model](RetrieveModelMixin, ProjectView[Row]):
    # GET answers the row of `get_queryset()` that the URL's `pk` names.

    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        return self.retrieve(request)


class SiteView[Row: Model](GenericAPIView[Row]):
    # An endpoint outside any project, for a site admin who is logged in.

    admin: User

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        require_login(request, "act outside its project")
        assert isinstance(request.user, User)
        request.user.require_site_admin()
        self.admin = request.user


def parsed(serializer: type[Serializer[Any]], data: Any) -> dict[str, Any]:
    """The validated body or query."""
    checked = serializer(data=data)
    checked.is_valid(raise_exception=True)
    return dict(checked.validated_data)


def require_login(request: Request, doing: str) -> None:
    """For what would let a token outlive itself or reach beyond its project."""
    if isinstance(request.auth, Token):
        raise Forbidden(f"A token cannot {doing}. Log in, or use the command line.")
