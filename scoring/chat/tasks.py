"""An endpoint's test call. A worker makes it, because only workers have the keys."""

from typing import Literal

from celery import shared_task
from django.db.models import QuerySet
from pydantic import BaseModel

from accounts.jobs import attempt
from accounts.queues import enqueue, is_served
from scoring.chat.asking import Ask
from scoring.chat.dispatch import converse
from scoring.chat.endpoints import EndpointSettings
from scoring.chat.kind import queue_of
from scoring.chat.ledger import FileLedger, dollars
from scoring.chat.outcomes import Halt
from scoring.chat.prompts import Prompt
from scoring.models.chat import Endpoint


class Ready(BaseModel):
    status: Literal["ready"]


@shared_task
def check_endpoint(endpoint_id: int) -> None:
    if refusal := attempt(_waiting(), endpoint_id, _check):
        _waiting().filter(pk=endpoint_id).update(
            check_state=Endpoint.Check.FAILED, check_message=str(refusal)
        )


def resend_checks() -> None:
    """A message may be lost, or its worker killed. One too many makes no second call."""
    for endpoint in _waiting():
        if is_served(queue := queue_of(endpoint)):
            enqueue(check_endpoint, endpoint.pk, queue=queue)


def _waiting() -> QuerySet[Endpoint]:
    return Endpoint.objects.filter(check_state=Endpoint.Check.WAITING)


def _check(endpoint: Endpoint) -> None:
    passed, message = try_call(endpoint.settings)
    state = Endpoint.Check.PASSED if passed else Endpoint.Check.FAILED
    unchanged = Endpoint.objects.filter(pk=endpoint.pk, stored_settings=endpoint.stored_settings)
    unchanged.update(check_state=state, check_message=message)


def try_call(settings: EndpointSettings) -> tuple[bool, str]:
    def work(ask: Ask) -> Ready:
        return ask(Prompt("test", "Say that your status is ready."), Ready).require()

    ledger = FileLedger()
    try:
        [(_, answer)] = converse(settings, ledger, [("test", work)])
    except Halt as halt:
        return False, str(halt)
    if answer.outcome != "ok":
        return False, answer.message
    tokens = ledger.input_tokens + ledger.output_tokens
    return (
        True,
        f"It answered, with {tokens} tokens, for {dollars(ledger.spent)}.",
    )
