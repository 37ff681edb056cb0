"""Accounts. There is no open sign-up: they come from an invitation or from the command line."""

import datetime
import secrets

from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode

from accounts.errors import Conflict, Refused
from accounts.models import Event, ResetLink, User
from accounts.secrets import digest, in_force
from accounts.throttle import forget_attempts, name_counter


class ResetTokenGenerator(PasswordResetTokenGenerator):
    """Django's tokens are stateless. These also need a ResetLink that is not revoked."""

    def check_token(self, user: User | None, token: str | None) -> bool:
        links = in_force(ResetLink.objects.filter(digest=digest(token or "")))
        return super().check_token(user, token) and links.exists()


def generate_password() -> str:
    return "-".join(secrets.token_hex(3) for _ in range(4))


def find_user(username: str) -> User:
    user = people().filter(username__iexact=username).first()
    if user is None:
        raise Refused(f"There is no account named {username!r}.")
    return user


def create_user(username: str, password: str, *, site_admin: bool = False) -> User:
    user = User(username=User.normalize_username(username), is_superuser=site_admin)
    _give_password(user, password)
    try:
        with transaction.atomic():
            user.save()
            Event.objects.create(user=user, action="user.create", details={"site_admin": site_admin})
    except IntegrityError:
        raise Conflict(f"The name {username!r} is taken.") from None
    return user


@transaction.atomic
def set_password(user: User, password: str) -> None:
    _give_password(user, password)
    user.save(update_fields=["password"])
    forget_attempts(name_counter(user.username))
    Event.objects.create(user=user, action="user.password", target=user.username)


def people() -> QuerySet[User]:
    """The accounts that someone can log in to."""
    return User.objects.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX).order_by("username")


@transaction.atomic
def reset_path(admin: User, user: User) -> str:
    """The path of a link at which the user chooses a new password. It works once, for a day."""
    admin.require_site_admin()
    Event.objects.create(user=admin, action="user.reset_link", target=user.username)
    token = ResetTokenGenerator().make_token(user)
    expires_at = timezone.now() + datetime.timedelta(seconds=settings.PASSWORD_RESET_TIMEOUT)
    # Two links for one user within a second have the same token.
    fields = {"user": user, "creator": admin, "expires_at": expires_at, "revoked_at": None}
    ResetLink.objects.update_or_create(digest=digest(token), defaults=fields)
    return reverse("password_reset_confirm", args=[urlsafe_base64_encode(str(user.pk).encode()), token])


def stand_in(prefix: str) -> User:
    """An account that cannot log in, behind an evaluation token or a name in an imported file."""
    # A colon is not allowed in real user names, so nobody can take this one.
    return User.objects.create_user(f"{prefix}:{secrets.token_hex(8)}")


def _give_password(user: User, password: str) -> None:
    try:
        user.clean_fields(exclude=["password"])
        validate_password(password, user)
    except ValidationError as error:
        raise Refused(" ".join(error.messages)) from None
    user.set_password(password)
