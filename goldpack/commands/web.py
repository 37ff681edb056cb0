"""`goldpack web`: the web server alone, on a database server."""

import argparse
import os
import sys

from accounts.errors import Refused
from goldpack.installation import WEAK_SECRET, add_data_dir, has_weak_secret, opened


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8000, metavar="N", help="0 takes any (default: 8000)")
    add_data_dir(parser)


def run(args: argparse.Namespace) -> None:
    if not os.environ.get("DATABASE_URL"):
        raise Refused("`goldpack web` needs DATABASE_URL. For the embedded database, run `goldpack serve`.")
    if has_weak_secret():
        raise Refused(WEAK_SECRET)
    from goldpack.embedded.launcher import listen

    listener = listen(args.host, args.port)
    # Closed again before gunicorn forks, so that its processes share no connection.
    with opened(args.data_dir):
        from accounts.models import User

        if not User.objects.exists():
            print("There is no account yet. Run `goldpack user create admin --site-admin`.", file=sys.stderr)
    from goldpack.web import WebServer

    print(f"Listening on {args.host}, port {listener.getsockname()[1]}.", flush=True)
    WebServer(listener.detach()).run()
