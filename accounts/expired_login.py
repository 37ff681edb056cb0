"""Requests from a page that was rendered under an earlier login."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode, urlsplit

from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.utils.http import url_has_allowed_host_and_scheme

from accounts.errors import Forbidden
from accounts.idempotency.keys import is_api_request
from accounts.middleware import render_refusal
from accounts.web import is_login_redirect

USER_KEY_FIELD = "user_key"


def get_user_key(request: HttpRequest) -> str:
    """Return the user's id for browser storage. It differs between installations that share an origin."""
    if not request.user.is_authenticated:
        return ""
    return salted_hmac("user_key", str(request.user.pk), algorithm="sha256").hexdigest()[:32]


class ExpiredLoginMiddleware:
    """Return to a form's page after logging in, and refuse a form that another user filled in."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        response = self.get_response(request)
        if is_login_redirect(response) and (request.method == "POST" or "HX-Request" in request.headers):
            return _require_login(request)
        return response

    def process_view(self, request: HttpRequest, *view: Any) -> HttpResponse | None:
        if request.method != "POST" or is_api_request(request) or not request.user.is_authenticated:
            return None
        user_key = get_user_key(request)
        if request.POST.get(USER_KEY_FIELD, user_key) == user_key:
            return None
        message = (
            f"Another account opened that page, and this browser is now logged in as {request.user}. "
            "The other account gets its draft back when it logs in again."
        )
        return render_refusal(request, Forbidden(message))


def handle_csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    """CSRF_FAILURE_VIEW. Deleting a browser's cookies ends its login and invalidates its forms at once."""
    if not request.user.is_authenticated and USER_KEY_FIELD in request.POST:
        return _require_login(request)
    return render(request, "403_csrf.html", {"form_url": _get_referring_url(request)}, status=403)


def _require_login(request: HttpRequest) -> HttpResponse:
    if "HX-Request" in request.headers:
        # htmx would follow a redirect, and swap the login page into its target.
        return HttpResponse(status=401)
    # A form's action often accepts only POST, so the login returns to the page that has the form.
    query = {"next": _get_referring_url(request) or request.get_full_path(), "expired": 1}
    return HttpResponseRedirect(f"{reverse('login')}?{urlencode(query, safe='/')}")


def _get_referring_url(request: HttpRequest) -> str:
    """Return the Referer's path and query, which are relative to this site, or an empty string."""
    try:
        parts = urlsplit(request.headers.get("Referer", ""))
    except ValueError:
        return ""
    url = parts._replace(scheme="", netloc="", fragment="").geturl()
    return url if url.startswith("/") and url_has_allowed_host_and_scheme(url, None) else ""
