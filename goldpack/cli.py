"""The `goldpack` command. Only the chosen command's module is imported, so help is instant."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from accounts.errors import Refused
from goldpack.disk import convert_disk_full_errors

COMMANDS = {
    "serve": "Start the database, the web server and the workers",
    "web": "Start the web server alone",
    "worker": "Start a worker",
    "health": "Check that a process on this machine is alive",
    "user": "Create accounts, add them to projects, and issue API tokens",
    "project": "Create or list projects",
    "import": "Import packs or hypothesis sets into a project",
    "release": "Publish, list or download a project's releases",
    "run": "Start and follow evaluation runs",
    "report": "Print the tables of a CalBrief, diagnostic or strength run",
    "verify": "Check a release file, offline",
    "diff": "Compare two release files",
    "export": "Convert a release file for other tools",
    "audit": "Look for shortcuts that would game a benchmark",
    "agreement": "Measure agreement in tables of labels",
    "score": "Score hypothesis sets in a file by a model's logits",
    "judge": "Rank hypothesis sets in a file with a chat model",
    "endpoint": "Register and list chat-model endpoints",
    "backup": "Save the whole installation to one file, while it runs",
    "restore": "Fill an empty installation from a backup",
    "django": "Run one of Django's management commands",
}


def main(argv: Sequence[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    # NumPy's products here are small, and its threads only slow them on a busy machine. torch has its own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    parser = argparse.ArgumentParser(
        prog="goldpack", description="Build a benchmark of scientific judgment, and evaluate models on it."
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary}.")
        if argv and argv[0] == name:
            module = importlib.import_module(f"goldpack.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(command=module.run)
    args = parser.parse_args(argv)
    try:
        with convert_disk_full_errors():
            args.command(args)
    except Refused as refusal:
        sys.exit("\n  ".join([f"goldpack: {refusal}", *refusal.details]))
    except BrokenPipeError:
        sys.exit(141)  # As after `| head`: the reader has what it wanted.
    except OSError as error:
        sys.exit(f"goldpack: {error.filename}: {error.strerror}" if error.filename else f"goldpack: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
