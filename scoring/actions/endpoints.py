"""Registering and changing chat-model endpoints, which belong to the whole site."""

from django.db import transaction
from pydantic import Field

from accounts.errors import Conflict, Refused
from accounts.models import Event, User
from accounts.queues import enqueue
from annotation.formats.content import Slug
from scoring.chat.endpoints import PROVIDERS, EndpointSettings
from scoring.chat.kind import queue_of
from scoring.chat.tasks import check_endpoint
from scoring.models.chat import Endpoint

SWITCHES = ("retired", "open_to_tokens")


class EndpointEntry(EndpointSettings):
    name: Slug = Field(description="What runs call it: lower-case letters, digits, _ and -.")
    retired: bool = Field(default=False, description="It takes no more calls. Its runs are kept.")
    open_to_tokens: bool = Field(
        default=False, description="Evaluation tokens of any project may start runs on it, at your cost."
    )

    def stored(self) -> dict[str, object]:
        return self.model_dump(exclude={"name", *SWITCHES})

    def columns(self) -> dict[str, object]:
        return {"stored_settings": self.stored(), **self.model_dump(include=set(SWITCHES))}


def entry_of(endpoint: Endpoint) -> dict[str, object]:
    switches = {name: getattr(endpoint, name) for name in SWITCHES}
    return {"name": endpoint.name, **endpoint.settings.model_dump(), **switches}


@transaction.atomic
def register_endpoint(admin: User | None, entry: EndpointEntry) -> Endpoint:
    """With no admin, the caller has the installation's own shell."""
    _vet(admin, entry)
    endpoint, new = Endpoint.objects.get_or_create(name=entry.name, defaults=entry.columns())
    if not new:
        raise Conflict(f"There is already an endpoint called {entry.name}. Choose another name.")
    details = entry.model_dump(exclude={"name"})
    Event.objects.create(user=admin, action="endpoint.register", target=entry.name, details=details)
    return endpoint


@transaction.atomic
def change_endpoint(admin: User | None, endpoint: Endpoint, entry: EndpointEntry) -> Endpoint:
    _vet(admin, entry)
    old = endpoint.settings
    if entry.name != endpoint.name:
        raise Refused("An endpoint keeps its name, because runs refer to it. Register another instead.")
    same_model = (entry.provider, entry.model) == (old.provider, old.model)
    if not same_model and endpoint.calls.exclude(outcome="failed").exists():
        raise Conflict(f"Runs hold answers from {old.model} under this name. Register another endpoint.")
    if entry.is_local != old.is_local:
        raise Conflict("Local and remote models run on different workers. Register another endpoint.")
    Endpoint.objects.filter(pk=endpoint.pk).update(**entry.columns(), check_state="", check_message="")
    details = entry.model_dump(exclude={"name"})
    Event.objects.create(user=admin, action="endpoint.change", target=entry.name, details=details)
    return Endpoint.objects.get(pk=endpoint.pk)


@transaction.atomic
def request_check(admin: User | None, endpoint: Endpoint) -> None:
    _require(admin)
    endpoint.check_state, endpoint.check_message, endpoint.attempts = Endpoint.Check.WAITING, "", 0
    endpoint.save(update_fields=["check_state", "check_message", "attempts"])
    Event.objects.create(user=admin, action="endpoint.test", target=endpoint.name)
    enqueue(check_endpoint, endpoint.pk, queue=queue_of(endpoint))


def _require(admin: User | None) -> None:
    if admin:
        admin.require_site_admin()


def _vet(admin: User | None, entry: EndpointEntry) -> None:
    _require(admin)
    if PROVIDERS[entry.provider].paid and None in (entry.input_price, entry.output_price):
        raise Refused("Give both prices, because budgets depend on them. Enter 0 if the model is free.")
