"""`goldpack audit`: looks for shortcuts in a file, with no server and no database."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from accounts.errors import Refused, count
from goldpack.commands.sets import add_files, open_files
from goldpack.commands.terminal import print_table, printable

if TYPE_CHECKING:
    from benchmark.audit.results import Audit

ITEMS_SHOWN = 5


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_files(parser)
    add(
        "--scores",
        type=Path,
        metavar="FILE.jsonl",
        help="the output of `goldpack score --context-free`, for the question-blind baseline",
    )
    add("--json", action="store_true", help="print the whole audit as JSON")


def run(args: Namespace) -> None:
    from accounts.collector import without_collector
    from annotation.formats.files import InputFile
    from benchmark.audit.report import audit, with_blind_models

    benchmark = open_files(args)
    if hidden := sum(entry.hidden for entry in benchmark.entries()):
        print(
            f"The baselines leave out {count(hidden, 'pack or set', 'packs and sets')} without gold.",
            file=sys.stderr,
        )
    # ResearchBench's layout gives candidates no order, so they get the one that a release would give them.
    for each in benchmark.hypothesis_sets if args.papers else []:
        each.candidates.sort(key=lambda candidate: candidate.id)
    with without_collector():
        report = audit(benchmark)
    if args.scores:
        from scoring.logit.score_files import read_blind_scores

        before, models = len(report.baselines), read_blind_scores(InputFile.open(args.scores))
        report = with_blind_models(report, benchmark.hypothesis_sets, models)
        if len(report.baselines) == before:
            raise Refused(f"{args.scores} scores none of the sets in {args.sets}.")
    if args.json:
        print(report.model_dump_json(indent=2))
    else:
        print_audit(report)


def print_audit(report: Audit) -> None:
    from benchmark.audit.wording import ranking_table, scheme_table, verdict

    tables = [ranking_table(report)] if report.sets else []
    for table in [*tables, *map(scheme_table, report.schemes.values())]:
        print_table(table)
        print()
    if not (report.sets or report.schemes):
        print("Nothing here has gold, so no baseline could be tried.")
    for finding in report.findings:
        ids = ["/".join(filter(None, [ref.id, ref.conclusion])) for ref in finding.items[:ITEMS_SHOWN]]
        more = f" and {finding.count - len(ids):,} more" if finding.count > len(ids) else ""
        print(printable(f"{'ALARM' if finding.alarm else 'Note '}  {finding.message}"))
        print(printable(f"       {'; '.join(ids)}{more}"))
    print(f"\n{verdict(report)}")
    print("In brackets: 95% intervals. p is the chance of doing so well by luck, corrected for all checks.")
