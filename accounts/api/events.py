"""The audit trail."""

from django.db.models import QuerySet
from django.urls import path
from rest_framework import serializers
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import Listing, SiteView
from accounts.events import trail
from accounts.models import ADMINS, Event


class EventSerializer(serializers.ModelSerializer[Event]):
    user = serializers.CharField(source="user.username", allow_null=True)

    class Meta:
        model = Event
        fields = ["id", "at", "user", "action", "target", "details"]


class Events(Listing[Event]):
    """Every change to the project, newest first."""

    access = {"GET": ADMINS}
    serializer_class = EventSerializer

    def get_queryset(self) -> QuerySet[Event]:
        return trail(self.actor.project)


class SiteEvents(ListModelMixin, SiteView[Event]):
    serializer_class = EventSerializer

    def get_queryset(self) -> QuerySet[Event]:
        return trail(None)

    def get(self, request: Request) -> Response:
        """Every change to an account or a chat model, newest first. For site admins who are logged in."""
        return self.list(request)


urlpatterns = [path("events/", Events.as_view())]
site_urlpatterns = [path("events/", SiteEvents.as_view())]
