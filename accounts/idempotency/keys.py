"""Deciding which POST requests are repeats of each other."""

import hashlib
import re
from dataclasses import dataclass

import orjson
from django.conf import settings
from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, UnreadablePostError
from django.http.multipartparser import MultiPartParserError
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.utils.crypto import salted_hmac
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from accounts.api.authentication import BearerToken
from accounts.errors import Refused

KEY_HEADER = "Idempotency-Key"
KEY_FIELD = "idempotency_key"
CSRF_FIELD = "csrfmiddlewaretoken"
MAX_KEY_LENGTH = 200
FORM_CONTENT_TYPES = ("application/x-www-form-urlencoded", "multipart/form-data")


@dataclass(frozen=True)
class RequestIdentity:
    """Digests under SECRET_KEY of values that the database never holds, such as the client's key."""

    key_digest: str
    request_digest: str
    encryption_key: bytes


def identify_request(request: HttpRequest) -> RequestIdentity | None:
    """Return None for a request that has no key, or that its view will refuse as unauthenticated."""
    if request.method != "POST":
        return None
    if any(re.fullmatch(pattern, request.path) for pattern in settings.IDEMPOTENCY_EXEMPT_PATHS):
        return None
    try:
        return _identify_api_request(request) if is_api_request(request) else _identify_form(request)
    except (MultiPartParserError, SuspiciousOperation, UnreadablePostError) as error:
        raise Refused(f"The request body cannot be read: {error}") from None


def is_api_request(request: HttpRequest) -> bool:
    return request.path.startswith("/api/")


def get_submission_key(request: HttpRequest) -> str:
    """Return the key that forms.js added to the form, or an empty string."""
    key = request.POST.get(KEY_FIELD, "")
    return key if re.fullmatch(r"[A-Za-z0-9-]{32,100}", key) else ""


def _identify_form(request: HttpRequest) -> RequestIdentity | None:
    # Django masks the CSRF token with new random bytes for each response, so it identifies one rendering
    # of a page. The unmasked token, which scripts copy from the cookie, is shorter and identifies nothing.
    csrf_token = request.POST.get(CSRF_FIELD, "")
    key = get_submission_key(request) or (csrf_token if len(csrf_token) == CSRF_TOKEN_LENGTH else "")
    if not key:
        return None
    # The body is part of the key: a page's other forms, and corrected values, are different requests.
    body_digest = _hash_body(request)
    return _build_identity(["form", request.user.pk, request.get_full_path(), key, body_digest], body_digest)


def _identify_api_request(request: HttpRequest) -> RequestIdentity | None:
    key = request.headers.get(KEY_HEADER, "")
    if not key:
        return None
    try:
        has_token = BearerToken().authenticate(Request(request)) is not None
    except AuthenticationFailed:
        return None
    caller = request.headers["Authorization"].split()[1] if has_token else request.user.pk
    if caller is None:
        return None
    if len(key) > MAX_KEY_LENGTH or not key.isprintable():
        raise Refused(f"{KEY_HEADER} must have at most {MAX_KEY_LENGTH} printable characters.")
    return _build_identity(["api", caller, request.get_full_path(), key], _hash_body(request))


def _build_identity(scope: list[object], body_digest: str) -> RequestIdentity:
    def derive_key(purpose: str, *values: object) -> bytes:
        return salted_hmac(f"idempotency.{purpose}", orjson.dumps(values), algorithm="sha256").digest()

    return RequestIdentity(
        key_digest=derive_key("key", scope).hex(),
        request_digest=derive_key("request", scope, body_digest).hex(),
        encryption_key=derive_key("encryption", scope, body_digest),
    )


def _hash_body(request: HttpRequest) -> str:
    if request.content_type not in FORM_CONTENT_TYPES:
        return hashlib.sha256(request.body).hexdigest()
    # The parsed values are hashed, because a multipart boundary differs between two submissions.
    fields = sorted(field for field in request.POST.lists() if field[0] not in (CSRF_FIELD, KEY_FIELD))
    digest = hashlib.sha256(ascii(fields).encode())
    for field_name in sorted(request.FILES):
        for file in request.FILES.getlist(field_name):
            digest.update(ascii((field_name, file.name, file.size)).encode())
            for chunk in file.chunks():
                digest.update(chunk)
            file.seek(0)
    return digest.hexdigest()
