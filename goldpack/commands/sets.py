"""What the commands on hypothesis sets share: opening a file of them, and printing a ranking report."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from accounts.errors import Refused
from accounts.exports import FORMATS
from goldpack.commands.terminal import print_table, printable

if TYPE_CHECKING:
    from benchmark.format import Benchmark, HypothesisSet


def add_files(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("sets", type=Path, metavar="SETS", help="a release, an import file, or ResearchBench's ranking.jsonl")
    add("--papers", type=Path, metavar="FILE", help="ResearchBench's papers.jsonl, for the backgrounds")


def open_files(args: Namespace) -> Benchmark:
    from benchmark.format import Draft
    from benchmark.reading import open_benchmark

    benchmark = open_benchmark(args.sets, args.papers)
    if benchmark.notice:
        print(printable(benchmark.notice), file=sys.stderr)
    if isinstance(benchmark, Draft) and benchmark.disclosure:
        for warning in benchmark.disclosure.get_warnings():
            print(warning, file=sys.stderr)
    return benchmark


def add_sets(parser: ArgumentParser) -> None:
    add_files(parser)
    parser.add_argument("--limit", type=int, metavar="N", help="only the first N sets")
    parser.add_argument("--split", choices=["dev", "test"], help="only this split of a release")


def read_sets(args: Namespace) -> list[HypothesisSet]:
    if args.limit is not None and args.limit < 1:
        raise Refused("--limit should be 1 or more.")
    sets = [each for each in open_files(args).hypothesis_sets if args.split in (None, each.split)]
    if not sets:
        where = f" in its {args.split} split" if args.split else ""
        raise Refused(f"{args.sets} has no hypothesis sets{where}.")
    return sets[: args.limit]


def check_out(out: Path, *inputs: Path | None) -> None:
    if not out.resolve().parent.is_dir() or (out.exists() and not out.is_file()):
        raise Refused(f"--out should name a file in a folder that exists, and {out} does not.")
    if out.exists() and any(out.samefile(path) for path in inputs if path):
        raise Refused(f"--out would overwrite {out}, which is an input. Name another file.")


def add_ranking_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--ties", choices=["expected", "strict"], default="expected", help="strict: a tie is a loss")
    tables = ["metrics", "disciplines", "lengths", "cutoffs", "pairs"]
    add("--table", choices=tables, default="metrics", help="which table to print (default: metrics)")
    add("--format", choices=FORMATS, help="print the table for a paper or a spreadsheet")


def print_ranking(report: dict[str, Any], args: Namespace) -> None:
    """A ranking report, as `--json` and `add_ranking_options` ask."""
    from scoring.ranking.tables import TABLES, cautions, remarks
    from scoring.release_warnings import add_warnings_to_table

    if args.json:
        print(json.dumps(report, indent=2, ensure_ascii=False))
        return
    table = add_warnings_to_table(TABLES[args.table](report, args.format == "csv"), report, args.format)
    if args.format:
        sys.stdout.write(FORMATS[args.format].write(table))
    else:
        print_table(table)
        if args.table == "metrics" and report["cutoffs"]:
            print()
            print_table(TABLES["cutoffs"](report, False))
    for note in [*cautions(report), *remarks(report)]:
        print(printable(note), file=sys.stderr if args.format else sys.stdout)
