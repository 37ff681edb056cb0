"""The web application, for gunicorn. It is loaded whole here, so that no request waits for an import."""

import gc

from django.core.handlers.wsgi import WSGIHandler
from django.urls import get_resolver
from psycopg_pool.base import AttemptWithBackoff

from goldpack.installation import set_up_django

# The pool would wait 1, 2, 4... seconds between tries at the database, and after each dead connection that it
# finds. Requests would then go on failing long after the database is back.
AttemptWithBackoff.INITIAL_DELAY, AttemptWithBackoff.DELAY_BACKOFF = 0.25, 1

# What is loaded here lives as long as the process. Collecting it would slow the start and the exit, and
# copy memory that forked processes could share.
gc.disable()
set_up_django()
application = WSGIHandler()
get_resolver().url_patterns  # noqa: B018
gc.freeze()
gc.enable()
