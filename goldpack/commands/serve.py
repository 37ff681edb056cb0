"""`goldpack serve`: everything that one machine needs, until Ctrl-C."""

import argparse
import os

from accounts.errors import Refused
from goldpack.installation import add_data_dir, data_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--demo", action="store_true", help="load a demo project, in a folder of its own")
    parser.add_argument(
        "--port", type=int, default=8000, metavar="N", help="the port, or 0 for any free one (default: 8000)"
    )
    add_data_dir(parser)


def run(args: argparse.Namespace) -> None:
    from goldpack.embedded.launcher import serve
    from scoring.logit.hub import SETTING

    if not 0 <= args.port <= 65535:
        raise Refused("The port must be between 0 and 65535.")
    if args.demo:  # Its curator scores the demo's release with a model from the hub.
        os.environ.setdefault(SETTING, "*")
    serve(data_folder(args.data_dir, demo=args.demo), args.port, demo=args.demo)
