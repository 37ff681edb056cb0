"""What `goldpack run` prints."""

import json
import sys
from argparse import Namespace
from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING

from accounts.errors import Refused
from accounts.exports import Export
from goldpack.commands.audit import print_audit
from goldpack.commands.sets import print_ranking
from goldpack.commands.terminal import print_table, printable

if TYPE_CHECKING:
    from accounts.models import Member
    from scoring.models import Run


def print_results(actor: Member, runs: list[Run], args: Namespace) -> None:
    """One table if the finished runs can share one, and otherwise each one's totals."""
    if args.json:
        print_runs(actor, runs, args)
        return
    with suppress(Refused):
        print_comparison(actor, [each for each in runs if each.report is not None], args)
        return
    print_runs(actor, runs, args)
    for each in runs:
        _print_totals(actor, each)


def _print_totals(actor: Member, run: Run) -> None:
    from benchmark.audit.results import Audit
    from scoring.access import public_totals, require_details
    from scoring.calbrief.kind import PackKind
    from scoring.calbrief.tables import tables
    from scoring.kinds import find_kind

    report = None
    with suppress(Refused):
        require_details(actor, run)
        report = run.report
    if report and run.kind == "audit":
        print_audit(Audit.model_validate(report))
    elif report and isinstance(find_kind(run.kind), PackKind):
        first = next(iter(tables(report).values()))
        print(f"\n{first.title}, in run {run.pk}. For every table: goldpack report {run.pk}\n")
        print_table(first.export(flat=False))
    elif totals := public_totals(actor, run):
        print(json.dumps(totals, indent=2))


def print_comparison(actor: Member, runs: list[Run], args: Namespace) -> None:
    from scoring.ranking.comparing import compare

    print_ranking(compare(actor, runs, args.ties), args)


def print_runs(actor: Member, runs: list[Run], args: Namespace) -> None:
    from scoring.api.runs import RunWithTotalsSerializer

    rows = RunWithTotalsSerializer(runs, many=True, context={"actor": actor}).data
    if args.json:
        print(json.dumps(rows, indent=2, ensure_ascii=False))
        return
    cells = [
        [
            row["id"],
            row["kind"],
            row["name"],
            *(row["progress"][key] for key in ("status", "ok", "errors", "total")),
        ]
        for row in rows
    ]
    print_table(Export(["Id", "Kind", "Run", "State", "OK", "Errors", "Of"], cells, text_columns=4))
    run_ids_by_warning = defaultdict(list)
    for row in rows:
        for warning in row["release_warnings"]:
            run_ids_by_warning[warning].append(str(row["id"]))
    for warning, run_ids in run_ids_by_warning.items():
        print(printable(f"Run{'s' if len(run_ids) > 1 else ''} {', '.join(run_ids)}: {warning}"))


def print_kinds(args: Namespace) -> None:
    from scoring.kinds import all_kinds

    schemas = {name: kind.config.model_json_schema() for name, kind in all_kinds().items()}
    if args.json:
        print(json.dumps(schemas, indent=2))
        return
    for name, kind in all_kinds().items():
        print(f"{name}: {kind.description}")
        for field, about in schemas[name]["properties"].items():
            default = f" (default: {json.dumps(about['default'])})" if "default" in about else ""
            print(f"    {field}{default}  {about.get('description', '')}".rstrip())


def print_baselines(actor: Member, run: Run) -> None:
    from scoring.audits import run_baselines

    for each in run_baselines(actor, run):
        metric = "accuracy" if each.task else "Hit@1"
        print(
            printable(f"The audit's best baseline: “{each.name}”, {metric} {each.headline}."), file=sys.stderr
        )
