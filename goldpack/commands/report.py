"""`goldpack report`: the tables of a CalBrief, diagnostic or strength run."""

import json
import sys
from argparse import ArgumentParser, Namespace

from accounts.errors import Refused
from accounts.exports import FORMATS
from goldpack.commands.acting import acting, add_actor
from goldpack.commands.terminal import print_table, printable


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("id", type=int, metavar="RUN", help="`goldpack run list` shows the ids")
    add("--table", metavar="NAME", help="only this table, such as split, methods or scores")
    add("--format", choices=FORMATS, help="print for a paper or a spreadsheet (default table: the first)")
    add("--resample", choices=["packs", "items"], default="packs", help="for a diagnostic's split")
    add("--pack", metavar="ID", help="print one pack's graph, answers and rules, as JSON")
    add("--json", action="store_true", help="print the whole report as JSON")
    add_actor(parser)


def run(args: Namespace) -> None:
    with acting(args) as actor:
        from django.http import Http404

        from scoring.calbrief.finished import briefed_pack, finished
        from scoring.calbrief.tables import tables
        from scoring.release_warnings import add_warnings_to_report, add_warnings_to_table

        try:
            found, kind = finished(actor, args.id)
            report = (
                briefed_pack(found, kind, args.pack)
                if args.pack
                else kind.analysis(actor, found, args.resample)
            )
        except Http404 as missing:
            raise Refused(str(missing)) from None
        report = add_warnings_to_report(report, found)
    if args.json or args.pack:
        print(json.dumps(report, indent=2, ensure_ascii=False))
        return
    every = tables(report)
    if args.table and args.table not in every:
        raise Refused(f"This run has no table {args.table!r}. Choose from {', '.join(every)}.")
    names = [args.table] if args.table else list(every)
    if args.format:
        table = every[names[0]].export(flat=args.format == "csv")
        sys.stdout.write(FORMATS[args.format].write(add_warnings_to_table(table, report, args.format)))
        return
    for warning in report.get("release_warnings", []):
        print(f"{printable(warning)}\n")
    for name in names:
        print(f"{every[name].title} (--table {name})\n")
        print_table(every[name].export(flat=False))
        print()
