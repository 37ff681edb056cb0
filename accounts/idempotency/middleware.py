"""Running a POST at most once for each key."""

from collections.abc import Callable

from django.conf import settings
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.csrf import rotate_token

from accounts.errors import Refused
from accounts.idempotency.keys import RequestIdentity, get_submission_key, identify_request, is_api_request
from accounts.idempotency.records import RETENTION, StoredResponse, load_response, lock_key, save_response
from accounts.middleware import render_refusal
from accounts.models import Event, collect_event_ids
from accounts.web import is_login_redirect

REPLAY_HEADER = "Idempotent-Replayed"
# drafts.js deletes the draft whose submission key follows this prefix.
RECEIPT_COOKIE_PREFIX = "goldpack_receipt_"


class IdempotencyMiddleware:
    """Run the view and store its response in one transaction, under a lock on the request's key.

    A crash therefore leaves neither the effect nor the record, and a concurrent repeat waits for both.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        try:
            identity = identify_request(request)
            if identity is None:
                return self.get_response(request)
            with transaction.atomic():
                lock_key(identity)
                stored = load_response(identity)
                return (
                    self._run_view(request, identity) if stored is None else _replay_response(request, stored)
                )
        except Refused as refusal:
            return render_refusal(request, refusal)

    def _run_view(self, request: HttpRequest, identity: RequestIdentity) -> HttpResponseBase:
        # The page that answers tells drafts.js which submission it answers.
        submission_key = "" if is_api_request(request) else get_submission_key(request)
        vars(request)["submission_key"] = submission_key
        previous_session_key = request.session.session_key
        with collect_event_ids() as event_ids:
            response = self.get_response(request)
        if response.status_code >= 500:
            transaction.set_rollback(True)
        elif isinstance(response, HttpResponse) and _took_effect(request, response, event_ids):
            if submission_key:
                _set_receipt_cookie(response, submission_key)
            new_session_key = None
            if request.session.session_key not in (None, previous_session_key):
                request.session.save()
                new_session_key = request.session.session_key
            save_response(identity, StoredResponse.from_response(response, new_session_key))
        return response


def _took_effect(request: HttpRequest, response: HttpResponse, event_ids: list[int]) -> bool:
    """Return False for a refusal or a page's preview. Repeating either runs the view again."""
    if response.status_code >= 400 or is_login_redirect(response):
        return False
    if is_api_request(request) or Event.objects.filter(pk__in=event_ids).exists():
        return True
    # Taking a pack, or saving an unchanged form, redirects without an audit event.
    is_redirect = response.has_header("Location") or response.has_header("HX-Redirect")
    return is_redirect and all(message.level < messages.ERROR for message in messages.get_messages(request))


def _set_receipt_cookie(response: HttpResponse, submission_key: str) -> None:
    name = RECEIPT_COOKIE_PREFIX + submission_key
    response.set_cookie(name, "1", max_age=RETENTION, secure=settings.SESSION_COOKIE_SECURE, samesite="Lax")


def _replay_response(request: HttpRequest, stored: StoredResponse) -> HttpResponse:
    if stored.session_key and request.session.exists(stored.session_key):
        request.session = type(request.session)(stored.session_key)
        request.session.modified = True
        rotate_token(request)
    response = stored.to_response()
    response[REPLAY_HEADER] = "true"
    return response
