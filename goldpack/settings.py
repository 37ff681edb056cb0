"""Django settings. Everything that differs between installations comes from the environment."""

import os
from pathlib import Path

import dj_database_url
import django_stubs_ext

from goldpack.address import public_address

ROOT = Path(__file__).resolve().parent.parent

SECRET_KEY = os.environ.get("GOLDPACK_SECRET_KEY", "")

# Without a public address, Goldpack answers on loopback only.
_public = public_address()
PUBLIC_ORIGIN = _public.origin if _public else ""
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *([_public.host] if _public else [])]
CSRF_TRUSTED_ORIGINS = [PUBLIC_ORIGIN] if _public else []
if PUBLIC_ORIGIN.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_HSTS_SECONDS = 180 * 24 * 3600
    SILENCED_SYSTEM_CHECKS = [
        # TLS always ends at a proxy, so the redirect to HTTPS is the proxy's, as this check allows. One made
        # here would loop for ever behind a proxy that omits X-Forwarded-Proto, or that stands behind another.
        "security.W008",
        # HSTS for subdomains, and the browsers' preload list, bind hosts that Goldpack does not serve.
        "security.W005",
        "security.W021",
    ]

DATABASES = {"default": dj_database_url.config(default="postgresql:///goldpack", conn_health_checks=True)}
DATABASES["default"]["OPTIONS"] = {
    "pool": {"min_size": 1, "max_size": 12, "timeout": 5, "reconnect_timeout": 5},
    # Compiling these queries takes PostgreSQL longer than running them.
    "options": "-c jit=off",
    **DATABASES["default"].get("OPTIONS", {}),
}

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "accounts",
    "annotation",
    "benchmark",
    "scoring",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "accounts.middleware.GuardMiddleware",
    "accounts.expired_login.ExpiredLoginMiddleware",
    # After the size limits, because it reads the body. Before messages, so that it stores their cookie.
    "accounts.idempotency.middleware.IdempotencyMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
IDEMPOTENCY_EXEMPT_PATHS = [
    # The throttle must commit each attempt before the password is checked.
    r"/login/",
    # A run stores its key permanently, and a repeat reports the run's current state.
    r"/api/v1/projects/[^/]+/(runs|submissions)/",
]

ROOT_URLCONF = "goldpack.urls"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ROOT / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": [
                "accounts.templatetags.ui",
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
            ],
        },
    }
]
FORM_RENDERER = "accounts.forms.FormRenderer"

STATIC_URL = "/static/"
STATICFILES_DIRS = [ROOT / "goldpack" / "static"]
WHITENOISE_USE_FINDERS = True

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
PASSWORD_RESET_TIMEOUT = 24 * 3600
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "projects"
LOGOUT_REDIRECT_URL = "login"
SESSION_COOKIE_NAME = "goldpack_session"
CSRF_COOKIE_NAME = "goldpack_csrf"
CSRF_FAILURE_VIEW = "accounts.expired_login.handle_csrf_failure"

DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 2**20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5_000

TIME_ZONE = "UTC"
USE_I18N = False

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "accounts.api.authentication.BearerToken",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["accounts.api.parsers.JSONParser"],
    "DEFAULT_PAGINATION_CLASS": "accounts.api.paging.Paging",
    "DEFAULT_SCHEMA_CLASS": "accounts.api.schema.Schema",
    "EXCEPTION_HANDLER": "accounts.api.errors.respond",
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Goldpack API",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": r"/api/v1/(projects/\{project\}/(?=.))?",
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "POSTPROCESSING_HOOKS": [],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}},
}

# Lets generic classes such as ModelForm[Project] be written as they are typed.
django_stubs_ext.monkeypatch()
