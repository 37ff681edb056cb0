"""goldpack diff"""

import argparse
from itertools import groupby
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD.json")
    parser.add_argument("new", type=Path, metavar="NEW.json")
    parser.add_argument("--json", action="store_true", help="print the changes as JSON")


def run(args: argparse.Namespace) -> None:
    import orjson

    from accounts.collector import without_collector
    from benchmark.diff import TITLES, diff
    from benchmark.reading import open_release

    with without_collector():
        found = diff(open_release(args.old), open_release(args.new))
    if args.json:
        print(orjson.dumps(found).decode())
        return
    print(f"From version {found.old} to {found.new}{'' if found.changes else ': no differences'}")
    for what, changes in groupby(found.changes, lambda change: change.what):
        print(f"\n{TITLES[what]} ({found.counts[what]:,})")
        for change in changes:
            print(f"  {change.item}{change.field and ', '}{change.field}")
            for sign, text in (("-", change.old), ("+", change.new)):
                for line in (text or "").splitlines():
                    print(f"    {sign} {line}")
