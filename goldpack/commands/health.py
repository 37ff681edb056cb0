"""`goldpack health`: a check for supervisors. It runs often, so it does without Django."""

import argparse
import os
import socket
from http.client import HTTPConnection, HTTPException

from accounts.errors import Refused
from goldpack.installation import connect

_REPORTED = """
SELECT FROM accounts_worker
WHERE queues ? %s AND split_part(name, '@', 2) = %s AND seen_at > now() - interval '30 seconds'
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "process",
        choices=["web", "default", "calls", "models", "scheduler"],
        help="the web server, a queue's worker, or the scheduler",
    )
    parser.add_argument(
        "--port", type=int, default=8000, metavar="N", help="of the web server (default: 8000)"
    )


def run(args: argparse.Namespace) -> None:
    if args.process == "web":
        _check_web(args.port)
    else:
        _check_worker(args.process)
    print("ok")


def _check_web(port: int) -> None:
    server = HTTPConnection("127.0.0.1", port, timeout=15)
    try:
        server.request("GET", "/healthz")
        response = server.getresponse()
        body = response.read(500).decode(errors="replace")
    except OSError, HTTPException:
        raise Refused(f"No web server answers on port {port}.") from None
    if response.status != 200:
        is_json = response.getheader("Content-Type") == "application/json"
        raise Refused(f"/healthz answers with status {response.status}.", [body] if is_json else [])


def _check_worker(process: str) -> None:
    from psycopg.errors import UndefinedTable

    if not os.environ.get("DATABASE_URL"):
        raise Refused("Checking a worker needs DATABASE_URL. `goldpack serve` watches its own.")
    with connect() as database:
        try:
            alive = database.execute(_REPORTED, [process, socket.gethostname()]).rowcount
        except UndefinedTable:
            alive = 0
    if not alive:
        raise Refused(f"No “{process}” process on this machine has reported in the last 30 seconds.")
