"""Bearer secrets: API tokens and invitation links."""

import hashlib
import secrets

from django.db.models import QuerySet
from django.db.models.functions import Now

from accounts.models import Secret


def new_secret(prefix: str = "") -> str:
    return prefix + secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


def in_force[S: Secret](candidates: QuerySet[S]) -> QuerySet[S]:
    return candidates.filter(revoked_at=None, expires_at__gt=Now())
