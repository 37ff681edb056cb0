"""What holds for every request, whichever page or endpoint it is for."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers

from accounts.api.errors import error_body
from accounts.errors import LengthRequired, Refused, TooLarge
from accounts.limits import MAX_FILE_BYTES, MAX_REQUEST_BYTES
from accounts.web import POLICY, whole_number


class GuardMiddleware:
    """Sets the content policy, keeps labels out of shared caches, and turns a refusal into a page."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        try:
            _check_unread(request)
        except Refused as refusal:
            response: HttpResponseBase = render_refusal(request, refusal)
        else:
            response = self.get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        if "Cache-Control" not in response.headers:
            add_never_cache_headers(response)
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return render_refusal(request, error) if isinstance(error, Refused) else None


def _check_unread(request: HttpRequest) -> None:
    if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
        raise Refused("An address cannot hold a NUL character.")
    length, most = whole_number(request.META, "CONTENT_LENGTH"), settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    if length > most and request.content_type != "multipart/form-data":
        raise TooLarge(f"That is too much. Without a file, a request can be {most // 2**20} MB at most.")
    if length > MAX_REQUEST_BYTES:
        raise TooLarge(f"That is too much. A file can be {MAX_FILE_BYTES // 2**20} MB at most.")
    # Django would take such a body for an empty one, and act on the defaults.
    unmeasured = "Transfer-Encoding" in request.headers and not request.META.get("CONTENT_LENGTH")
    if unmeasured and request.META["wsgi.input"].read(1):
        raise LengthRequired("Send the body with a Content-Length header, and not in chunks.")


def render_refusal(request: HttpRequest, refusal: Refused) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse(error_body(refusal.code, str(refusal), refusal.details), status=refusal.status)
    return render(request, "refused.html", {"refusal": refusal}, status=refusal.status)
