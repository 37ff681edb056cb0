"""Slows down password guessing. It counts by name, since behind a proxy every address looks the same.

A browser that has logged in with the present password has a count of its own, so that a stranger's guesses
cannot lock its owner out.
"""

import datetime
import secrets

from django.conf import settings
from django.db.models.functions import Now
from django.http import HttpRequest, HttpResponse

from accounts.errors import TooOften
from accounts.models import LoginAttempt, User

ATTEMPTS = 10
WINDOW = datetime.timedelta(minutes=15)
REMEMBERED = datetime.timedelta(days=365)


def counter_for(request: HttpRequest, username: str) -> str:
    """What a try at this name's password is counted under."""
    user = User.objects.filter(username__iexact=username).first()
    if user and (known := request.get_signed_cookie(_cookie(user), "", user.password, REMEMBERED)):
        return known
    return name_counter(username)


def name_counter(username: str) -> str:
    # Upper case, as the database compares names.
    return username.upper()[:150]


def remember_browser(response: HttpResponse, user: User) -> HttpResponse:
    response.set_signed_cookie(
        _cookie(user),
        f"browser-{secrets.token_hex(16)}",  # In lower case, so that no name shares its count.
        salt=user.password,
        max_age=REMEMBERED,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response


def count_attempt(counter: str) -> None:
    """Called before the password is checked, so that guesses sent at once all count."""
    LoginAttempt.objects.filter(at__lt=Now() - WINDOW).delete()
    attempt = LoginAttempt.objects.create(username=counter)
    if LoginAttempt.objects.filter(username=counter).count() > ATTEMPTS:
        attempt.delete()
        raise TooOften(
            f"Too many wrong passwords. Try again in {WINDOW.seconds // 60} minutes, "
            "or ask a site admin for a reset link."
        )


def forget_attempts(counter: str) -> None:
    LoginAttempt.objects.filter(username=counter).delete()


def _cookie(user: User) -> str:
    return f"goldpack_known_{user.pk}"
