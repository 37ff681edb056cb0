"""goldpack restore"""

import argparse
from pathlib import Path

from goldpack.installation import add_data_dir, configured, django_running, prepare_database


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a file that `goldpack backup` wrote")
    add_data_dir(parser)


def run(args: argparse.Namespace) -> None:
    from goldpack.backups import restore

    with args.file.open("rb") as backup, configured(args.data_dir):
        restore(backup)
        with django_running():
            prepare_database(migrate=True)
    print(f"Restored {args.file}.")
