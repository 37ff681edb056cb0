"""Finds an installation's database and secret key, and sets Django up on them."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from platformdirs import user_data_path

from accounts.errors import Refused
from goldpack.address import public_address
from goldpack.disk import EMBEDDED_DIRECTORY_VARIABLE
from goldpack.embedded.files import kept_secret

if TYPE_CHECKING:
    from psycopg import Connection

    from goldpack.embedded.postgres import Postgres

SCHEMA_LOCK = int.from_bytes(b"goldpack")
WEAK_SECRET = (
    "GOLDPACK_SECRET_KEY is too easy to guess. Set it to 50 random characters or more, such as the output of "
    "`openssl rand -hex 32`. Everyone then logs in again."
)


def add_data_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data-dir",
        type=Path,
        metavar="DIR",
        help="the folder of the embedded database (default: GOLDPACK_DATA_DIR, or a folder of your own)",
    )


@contextmanager
def opened(data_dir: Path | None, *, check_schema: bool = True, create: bool = True) -> Iterator[None]:
    """Inside, models and tasks work. Import them there, not before.

    The embedded database is migrated if it needs to be. A server that others may share is only checked.
    """
    from django.apps import apps

    if apps.ready:
        yield
        return
    with configured(data_dir, create=create) as embedded, django_running():
        if check_schema:
            prepare_database(migrate=embedded is not None)
        yield


def data_path(data_dir: Path | None, *, demo: bool = False) -> Path:
    """The demo enters a real folder only by --data-dir."""
    real = os.environ.get("GOLDPACK_DATA_DIR") or user_data_path("goldpack")
    return Path(data_dir or (user_data_path("goldpack-demo") if demo else real)).expanduser().absolute()


def data_folder(data_dir: Path | None, *, demo: bool = False) -> Path:
    """The data folder, created if it is new."""
    folder = data_path(data_dir, demo=demo)
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        print(f"Created the data folder {folder}", file=sys.stderr)
    return folder


@contextmanager
def configured(data_dir: Path | None, *, create: bool = True) -> Iterator[Postgres | None]:
    """Fill in what the environment lacks, for this process and its children. Yields the embedded server.

    A command that is of no use in a new installation passes `create=False`, and leaves no folder behind.
    """
    from goldpack.embedded.postgres import Postgres

    public_address()  # Refuses a malformed one before anything starts.
    folder = data_path(data_dir)
    if os.environ.get("DATABASE_URL"):
        _check_database_url()
    elif not (create or (folder / "postgres").exists()):
        raise Refused(
            f"There is no installation in {folder}. Name yours with --data-dir, "
            "or start a new one with `goldpack serve`."
        )
    if not os.environ.get("GOLDPACK_SECRET_KEY") and (create or folder.is_dir()):
        os.environ["GOLDPACK_SECRET_KEY"] = kept_secret(data_folder(data_dir) / "secret-key")
    if os.environ.get("DATABASE_URL"):
        yield None
        return
    with Postgres(data_folder(data_dir) / "postgres") as server:
        os.environ["DATABASE_URL"] = server.url
        os.environ[EMBEDDED_DIRECTORY_VARIABLE] = str(server.folder)
        yield server


def has_weak_secret() -> bool:
    """By the rule of Django's deployment check. Without the variable, a strong key is generated."""
    key = os.environ.get("GOLDPACK_SECRET_KEY")
    return bool(key and (len(key) < 50 or len(set(key)) < 5))


def set_up_django() -> None:
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "goldpack.settings"
    django.setup()
    import goldpack.celery  # noqa: F401  Shared tasks bind to this app.


@contextmanager
def django_running() -> Iterator[None]:
    from django.db import OperationalError
    from kombu import pools

    set_up_django()
    try:
        yield
    except OperationalError as error:
        raise Refused(
            "The database did not answer. Run the command again.", str(error).splitlines()
        ) from None
    finally:
        pools.reset()
        close_connections()


def close_connections() -> None:
    from django.db import connection

    connection.close()
    connection.close_pool()  # type: ignore[attr-defined]


def prepare_database(*, migrate: bool) -> None:
    from django.core.management import call_command
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    from goldpack import broker

    with connect() as guard:
        # Held until this connection closes, so processes that start together take turns.
        guard.execute("SELECT pg_advisory_lock(%s)", [SCHEMA_LOCK])
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            if not migrate:
                raise Refused("The database's tables are out of date. Run `goldpack django migrate`.")
            call_command("migrate", verbosity=0, skip_checks=True)
        broker.prepare(guard)


def _check_database_url() -> None:
    # Checked here because the libraries' own messages would repeat the password.
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    url = os.environ["DATABASE_URL"]
    try:
        parts = conninfo_to_dict(url)
        # Bare punctuation in a password puts the rest of it in the port or the host.
        valid = urlsplit(url).port != 0 and "@" not in str(parts.get("host")) and "dbname" in parts
    except ProgrammingError, ValueError:
        valid = False
    if not (valid and url.startswith(("postgresql://", "postgres://"))):
        raise Refused(
            "DATABASE_URL must look like postgresql://USER:PASSWORD@HOST:PORT/NAME. "
            "Leave out a password with punctuation in it, and set PGPASSWORD to it."
        )


def connect() -> Connection:
    import psycopg

    try:
        return psycopg.connect(os.environ["DATABASE_URL"], autocommit=True, connect_timeout=10)
    except psycopg.OperationalError as error:
        raise Refused("Cannot connect to the database at DATABASE_URL.", str(error).splitlines()) from None
