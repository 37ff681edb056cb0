"""Settings for tests and for mypy. The database's address is filled in by tests/fixtures/database.py."""

from goldpack.settings import *  # noqa: F403

SECRET_KEY = "used-by-tests-only"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
