"""goldpack import"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

from accounts.errors import count
from goldpack.commands.acting import acting, add_actor
from goldpack.commands.terminal import contents


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="JSON, JSON Lines, CSV or xlsx")
    parser.add_argument("--papers", type=Path, metavar="FILE", help="ResearchBench's papers.jsonl")
    parser.add_argument(
        "--map",
        action="append",
        default=[],
        metavar="LEVEL=LABEL[,...]",
        help="turn MedEvidence's certainty into conclusion strength",
    )
    parser.add_argument("--preview", action="store_true", help="say what would change, and change nothing")
    parser.add_argument(
        "--on-conflict",
        choices=["refuse", "keep", "update"],
        default="refuse",
        help="where the project differs from the file: stop, keep the project's version, or take the file's",
    )
    parser.add_argument(
        "--plan-digest", metavar="DIGEST", help="import only if this is still what the preview showed"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_actor(parser)


def run(args: argparse.Namespace) -> None:
    from annotation.formats.files import InputFile

    file, papers = InputFile.open(args.file), args.papers and InputFile.open(args.papers)
    with acting(args) as actor:
        from annotation.actions.importing import import_bundle
        from annotation.importing.changes import OnConflict
        from annotation.importing.uploads import read_upload

        bundle = read_upload(actor.project, file, papers, ",".join(args.map))
        summary = import_bundle(
            actor,
            bundle,
            preview=args.preview,
            on_conflict=OnConflict(args.on_conflict),
            plan_digest=args.plan_digest,
        )
    if args.json:
        print(json.dumps(asdict(summary), ensure_ascii=False))
        return
    notes = [*summary.conflicts, *(f"Left out: {line}" for line in summary.skipped)]
    if args.preview and summary.conflicting and args.on_conflict == "refuse":
        notes.append("Conflicts stop the import. These counts are those of --on-conflict keep.")
    if args.preview:
        notes.append(f"Plan digest: {summary.plan_digest}")
    print(
        f"{'Imported' if summary.applied else 'Preview of'} {file.name} ({summary.layout} layout): "
        f"{contents(summary.packs, summary.hypothesis_sets, summary.gold)}",
        f"{summary.new:,} new, {summary.extended:,} extended, {summary.unchanged:,} unchanged, "
        f"{summary.conflicting:,} conflicting",
        f"{count(summary.subjects, 'subject')}, {count(summary.labels, 'label')}, "
        f"{count(summary.schemes, 'scheme')}",
        *notes,
        sep="\n  ",
    )
