"""What people are told when a request ends in an error, such as a full disk or a database that is down."""

import logging
import sys
from collections.abc import Callable
from dataclasses import dataclass

from django.db import DatabaseError, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from accounts.api.errors import error_body
from goldpack.disk import DiskFullError, is_connection_error, is_disk_full_error, is_embedded_disk_full

# The function scan exceeds work_mem, so PostgreSQL writes 56 kB to a temporary file. That tests the disk of a
# remote server with no privilege and no WAL.
WRITE_PROBE = "SET LOCAL work_mem = '64kB'; SELECT count(*) FROM generate_series(1, 4000)"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outage:
    code: str
    cause: str
    advice: str


DISK_FULL = Outage(
    DiskFullError.code,
    "The server's disk is full",
    "Goldpack resumes by itself once an admin frees some space.",
)
DATABASE_DOWN = Outage("unavailable", "The database does not answer", "Try again in a minute.")


def classify_error(error: BaseException | None) -> Outage | None:
    if is_disk_full_error(error):
        return DISK_FULL
    return DATABASE_DOWN if error and is_connection_error(error.__cause__) else None


def detect_outage() -> Outage | None:
    """Return why the database cannot store anything now, or None if it can."""
    if is_embedded_disk_full():
        return DISK_FULL
    try:
        with connection.cursor() as cursor:
            cursor.execute(WRITE_PROBE)
    except DatabaseError as error:
        # Any other error, such as an exceeded temp_file_limit, comes from a server that works.
        return classify_error(error)
    return None


def skip_while_disk_full(run: Callable[..., object]) -> Callable[..., None]:
    """Wrap a task's `run`, which would use up a job's attempts, or pay for calls that it cannot store.

    A message only wakes a worker, so the first sweep after space is freed sends it again.
    """

    def run_unless_disk_full(*arguments: object, **options: object) -> None:
        if detect_outage() is DISK_FULL:
            log.warning("The database's disk is full. Tasks are skipped until space is freed.")
        else:
            run(*arguments, **options)

    return run_unless_disk_full


def server_error(request: HttpRequest) -> HttpResponse:
    """Django calls this while it handles the error. Nothing here may need the database."""
    if outage := classify_error(sys.exception()):
        status, code, headers = 503, outage.code, {"Retry-After": "5"}
        message = f"{outage.cause}. {outage.advice}"
    else:
        status, code, headers = 500, "server_error", {}
        message = "Something went wrong on the server. Its log has the cause."
    if request.path.startswith("/api/"):
        return JsonResponse(error_body(code, message, []), status=status, headers=headers)
    return HttpResponse(
        render_to_string(f"{status}.html", {"outage": outage}), status=status, headers=headers
    )
