"""Storing a response, encrypted because it can show a secret, and loading it for a repeat."""

import datetime
import secrets
import zlib

import msgspec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings
from django.db.models.functions import Now
from django.http import HttpResponse, HttpResponseRedirect

from accounts.database import execute
from accounts.errors import Conflict
from accounts.idempotency.keys import KEY_HEADER, RequestIdentity
from accounts.models import IdempotencyRecord

# A browser can resend a form for as long as its login lasts.
RETENTION = datetime.timedelta(seconds=settings.SESSION_COOKIE_AGE)
NONCE_BYTES = 12
PURGE_BATCH_SIZE = 100


class StoredResponse(msgspec.Struct):
    status: int
    headers: dict[str, str]
    cookies: list[str]
    content: bytes
    # The session that the request started, as joining does. SessionMiddleware sets its cookie later.
    session_key: str | None

    @classmethod
    def from_response(cls, response: HttpResponse, session_key: str | None) -> StoredResponse:
        cookies = [cookie.OutputString() for cookie in response.cookies.values()]
        return cls(response.status_code, dict(response.headers), cookies, response.content, session_key)

    def to_response(self) -> HttpResponse:
        if self.status == HttpResponseRedirect.status_code:
            response: HttpResponse = HttpResponseRedirect(self.headers["Location"], headers=self.headers)
        else:
            response = HttpResponse(self.content, status=self.status, headers=self.headers)
        for cookie in self.cookies:
            response.cookies.load(cookie)
        return response


def lock_key(identity: RequestIdentity) -> None:
    """Wait until any other transaction that holds this key has ended."""
    execute("SELECT pg_advisory_xact_lock(hashtextextended(%(key)s, 0))", {"key": identity.key_digest})


def load_response(identity: RequestIdentity) -> StoredResponse | None:
    """Return the response stored under the key. Raise Conflict if it answered a different body."""
    records = IdempotencyRecord.objects.filter(pk=identity.key_digest, created_at__gt=Now() - RETENTION)
    record = records.first()
    if record is None:
        return None
    if record.request_digest != identity.request_digest:
        raise Conflict(f"This {KEY_HEADER} was used for a request with a different body. Send a new key.")
    encrypted = bytes(record.encrypted_response)
    cipher = AESGCM(identity.encryption_key)
    compressed = cipher.decrypt(encrypted[:NONCE_BYTES], encrypted[NONCE_BYTES:], None)
    return msgspec.msgpack.decode(zlib.decompress(compressed), type=StoredResponse)


def save_response(identity: RequestIdentity, response: StoredResponse) -> None:
    """Store the response under the key, and delete a batch of expired records."""
    nonce = secrets.token_bytes(NONCE_BYTES)
    compressed = zlib.compress(msgspec.msgpack.encode(response), level=1)
    record = IdempotencyRecord(
        key_digest=identity.key_digest,
        request_digest=identity.request_digest,
        encrypted_response=nonce + AESGCM(identity.encryption_key).encrypt(nonce, compressed, None),
    )
    # An expired record can still occupy the key.
    IdempotencyRecord.objects.bulk_create(
        [record],
        update_conflicts=True,
        unique_fields=["key_digest"],
        update_fields=["request_digest", "encrypted_response", "created_at"],
    )
    expired = IdempotencyRecord.objects.filter(created_at__lte=Now() - RETENTION)
    batch = expired.select_for_update(skip_locked=True).values("pk")[:PURGE_BATCH_SIZE]
    IdempotencyRecord.objects.filter(pk__in=batch).delete()
