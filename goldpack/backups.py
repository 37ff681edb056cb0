"""Backups. Everything is in PostgreSQL, uploaded files too, so one dump is the whole installation."""

import os
import shutil
import tempfile
from contextlib import suppress
from itertools import islice
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import IO

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from accounts.errors import Refused
from goldpack.disk import NO_SPACE_MESSAGE, DiskFullError
from goldpack.embedded.programs import bundled
from goldpack.installation import connect

# The broker's queues only wake workers, logins and workers come and go, and exports are made again.
_LEFT_OUT = [
    "--exclude-schema=pgmq",
    "--exclude-table-data=django_session",
    "--exclude-table-data=accounts_worker",
    "--exclude-table-data=benchmark_derived",
]
_TABLES = "SELECT FROM pg_tables WHERE schemaname = current_schema()"
# A script's settings lie within so many lines, and its data far beyond them.
_OPENING_LINES = 30


def back_up(path: Path) -> None:
    if path.exists():
        raise Refused(f"{path} exists already. A backup never overwrites a file.")
    with connect() as database:
        if not database.execute(_TABLES).rowcount:
            raise Refused("This installation is empty. Check --data-dir or DATABASE_URL.")
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.") as draft:
        _finish(_client("pg_dump", "--format=custom", "--compress=1", f"--file={draft.name}", *_LEFT_OUT))
        os.fsync(draft.fileno())
        os.link(draft.name, path)


def restore(backup: IO[bytes]) -> None:
    with connect() as database:
        if database.execute(_TABLES).rowcount:
            raise Refused("This installation is in use. Restore into a new --data-dir, or an empty database.")
    # By way of a script, because pg_restore 18 opens with a setting that servers before 17 refuse. The script
    # has its own BEGIN and COMMIT, so one that breaks off changes nothing.
    options = ["--file=-", "--single-transaction", "--no-owner", "--no-privileges"]
    with (
        _client("psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", stdin=PIPE) as psql,
        Popen([bundled("pg_restore"), *options], stdin=backup, stdout=PIPE, stderr=PIPE) as script,
    ):
        assert script.stdout and psql.stdin
        with suppress(BrokenPipeError):  # psql has stopped, and says why.
            opening = islice(script.stdout, _OPENING_LINES)
            psql.stdin.writelines(line for line in opening if not line.startswith(b"SET transaction_timeout"))
            shutil.copyfileobj(script.stdout, psql.stdin)
        script.stdout.close()
        _finish(script, psql)


def _client(program: str, *options: str, stdin: int | None = None) -> Popen[bytes]:
    # The password goes by the environment, because other users can read a command line.
    address = {name: str(value) for name, value in conninfo_to_dict(os.environ["DATABASE_URL"]).items()}
    secret = {"PGPASSWORD": address.pop("password")} if "password" in address else {}
    needs_tls = address.get("sslmode", os.environ.get("PGSSLMODE")) in ("require", "verify-ca", "verify-full")
    path = shutil.which(program) if needs_tls else bundled(program)
    if path is None:
        raise Refused(f"Goldpack's own {program} cannot use TLS. Install PostgreSQL's client programs.")
    return Popen(
        [path, "--no-password", f"--dbname={make_conninfo(**address)}", *options],
        env=os.environ | secret,
        stdin=stdin,
        stdout=DEVNULL,
        stderr=PIPE,
    )


def _finish(*processes: Popen[bytes]) -> None:
    errors = b"".join(process.communicate()[1] for process in processes)
    if any(process.returncode for process in processes):
        details = errors.decode(errors="replace").splitlines()[:10]
        if NO_SPACE_MESSAGE.encode() in errors:
            raise DiskFullError([*details, "Nothing was changed."])
        raise Refused("Nothing was changed.", details)
