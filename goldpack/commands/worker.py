"""`goldpack worker`: a Celery worker, or the scheduler that wakes the sweeps."""

import argparse
import sys

from accounts.errors import Refused
from goldpack.installation import add_data_dir, opened
from scoring.extra import has_scoring_extra, how_to_add_scoring_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    role = parser.add_mutually_exclusive_group()
    role.add_argument(
        "--queue",
        action="append",
        choices=["default", "calls", "models"],
        help="the queue to serve; repeat it for several (default: default)",
    )
    role.add_argument("--scheduler", action="store_true", help="run the scheduler instead of a worker")
    add_data_dir(parser)


def run(args: argparse.Namespace) -> None:
    queues = sorted(set(args.queue or ["default"]))
    if "models" in queues and not has_scoring_extra():
        raise Refused(how_to_add_scoring_extra())
    with opened(args.data_dir):
        from goldpack.workers import run_scheduler, run_worker

        if args.scheduler:
            run_scheduler()
        else:
            sys.exit(run_worker(queues))
