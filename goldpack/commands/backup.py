"""goldpack backup"""

import argparse
from pathlib import Path

from goldpack.installation import add_data_dir, configured


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="the backup to write")
    add_data_dir(parser)


def run(args: argparse.Namespace) -> None:
    from goldpack.backups import back_up

    with configured(args.data_dir, create=False):
        back_up(args.file)
    print(f"Saved {args.file} ({args.file.stat().st_size / 2**20:,.1f} MB).")
