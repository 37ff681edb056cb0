"""`goldpack run`: starts, follows and steers runs of any kind on an installation's workers."""

import json
import sys
import time
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from accounts.errors import Refused, count
from accounts.exports import Export
from goldpack.commands.acting import acting, add_actor
from goldpack.commands.run_output import (
    print_baselines,
    print_comparison,
    print_kinds,
    print_results,
    print_runs,
)
from goldpack.commands.sets import add_ranking_options
from goldpack.commands.terminal import print_table, printable, progress_bar

if TYPE_CHECKING:
    from accounts.models import Member
    from scoring.models import Run

EXAMPLES = """examples:
  goldpack run start logit --model HuggingFaceTB/SmolLM2-135M --model gpt2 --set context_free=true
  goldpack run compare 4 5 6 --format latex
  goldpack run kinds"""

CONTROLS = {
    "cancel": "Stop a run, and keep what it has",
    "resume": "Go on with a paused, failed or cancelled run",
    "retry": "Run again only what ended in an error",
    "resummarise": "Make the report again, and call no model",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = EXAMPLES, RawDescriptionHelpFormatter
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    def action(name: str, summary: str, ids: str | None = None) -> ArgumentParser:
        sub = actions.add_parser(name, help=summary, description=f"{summary}.")
        if ids:
            sub.add_argument("ids", type=int, nargs=ids, metavar="ID")
        sub.add_argument("--json", action="store_true", help="print JSON")
        add_actor(sub)
        return sub

    start = action("start", "Start a run, or a grid of them, and follow it")
    start.add_argument("kind", help="`goldpack run kinds` lists them")
    start.add_argument("--limit", type=int, metavar="N", help="only the first N sets or packs")
    start.add_argument(
        "--model", action="append", default=[], metavar="NAME", help="the same as --set model=NAME"
    )
    start.add_argument("--key", default="", help="an idempotency key: a repeat starts nothing new")
    start.add_argument("--estimate", action="store_true", help="say what it would run and cost, and stop")
    start.add_argument("--no-wait", action="store_true", help="print the runs and return at once")
    submit = action("submit", "Score predictions that were made elsewhere")
    submit.add_argument("file", type=Path, help="JSON Lines or, for labels, a table")
    submit.add_argument("--name", required=True, help="the system, as the leaderboard names it")
    submit.add_argument("--task", default="", metavar="SCHEME", help="default: ranking hypotheses")
    submit.add_argument("--cost", type=float, default=0, metavar="DOLLARS")
    submit.add_argument("--partial", action="store_true", help="allow missing ids, which count as wrong")
    for sub in (start, submit):
        sub.add_argument("--release", type=int, metavar="VERSION", help="default: the latest")
        sub.add_argument("--split", choices=["dev", "test"], default="", help="default: the whole release")
    action("kinds", "List the kinds of run and their settings")
    action("list", "List the latest runs")
    follow = action("follow", "Wait for runs, and print their results", "+")
    compare = action("compare", "Print one table for runs on hypothesis sets", "+")
    for sub in (start, follow, compare):
        add_ranking_options(sub)
    controls = {name: action(name, summary, "+") for name, summary in CONTROLS.items()}
    for sub in (start, controls["resume"]):
        sub.add_argument(
            "--set",
            action="append",
            default=[],
            dest="settings",
            metavar="NAME=VALUE",
            help="a setting of the kind; to start a grid, give a name several values",
        )


def run(args: Namespace) -> None:
    with acting(args) as actor:
        from scoring.access import runs_of
        from scoring.actions.runs import steer

        runs = [_find(actor, pk) for pk in getattr(args, "ids", [])]
        if args.action == "start":
            _start(actor, args)
        elif args.action == "submit":
            _submit(actor, args)
        elif args.action == "kinds":
            print_kinds(args)
        elif args.action == "list":
            print_runs(actor, list(runs_of(actor).order_by("-pk")[:50]), args)
        elif args.action == "follow":
            _follow(actor, runs, args)
        elif args.action == "compare":
            print_comparison(actor, runs, args)
        else:
            for each in runs:
                steer(actor, each, args.action, _configs(each.kind, getattr(args, "settings", []))[-1])
            print_runs(actor, runs, args)


def _find(actor: Member, pk: int) -> Run:
    from scoring.access import runs_of

    found = runs_of(actor).filter(pk=pk).first()
    if found is None:
        raise Refused(f"{actor.project} has no run {pk}. `goldpack run list` shows its runs.")
    return found


def _configs(kind: str, settings: Sequence[str]) -> list[dict[str, Any]]:
    """Every combination of the values. A setting that takes a list gathers its values instead."""
    from scoring.kinds import find_kind

    fields = find_kind(kind).config.model_json_schema()["properties"]
    values: dict[str, list[Any]] = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise Refused(f"--set takes NAME=VALUE, not {setting!r}.")
        value: Any = text
        if text == "null" or text.startswith(("[", "{")):
            with suppress(ValueError):
                value = json.loads(text)
        values.setdefault(name.replace("-", "_"), []).append(value)
    for name, given in values.items():
        if fields.get(name, {}).get("type") == "array" and not isinstance(given[0], list):
            values[name] = [given]
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]


def _start(actor: Member, args: Namespace) -> None:
    from dataclasses import asdict

    from annotation.formats.files import validated
    from scoring.actions.runs import RunRequest, forecast_runs, start_runs
    from scoring.kinds import find_kind

    kind = find_kind(args.kind)
    configs = _configs(args.kind, [*(f"model={name}" for name in args.model), *args.settings])
    scope = {"release": args.release, "split": args.split, "limit": args.limit}
    request = validated(RunRequest, {"kind": args.kind, "configs": configs, **scope})
    if args.estimate or kind.forecasts:
        previews = forecast_runs(actor, request)
        lines = [printable(f"{each.name}: {count(each.units, kind.unit)}. {each.text}") for each in previews]
        if args.estimate:
            print(
                json.dumps([asdict(each) for each in previews], indent=2) if args.json else "\n".join(lines)
            )
            return
        print("\n".join(lines), file=sys.stderr)
    runs = start_runs(actor, request, args.key)
    (print_runs if args.no_wait else _follow)(actor, runs, args)


def _submit(actor: Member, args: Namespace) -> None:
    from annotation.formats.files import InputFile, validated
    from metrics.resampling import Estimate
    from scoring.actions.runs import RunRequest, start_runs
    from scoring.leaderboard.answer_key import METRICS
    from scoring.leaderboard.predictions import read_predictions
    from scoring.release_warnings import get_run_warnings

    config = {name: getattr(args, name) for name in ("name", "task", "cost", "partial")}
    config["predictions"] = read_predictions(InputFile.open(args.file))
    wanted = {"kind": "submission", "configs": [config], "release": args.release, "split": args.split}
    [scored] = start_runs(actor, validated(RunRequest, wanted))
    if args.json or scored.public is None:
        print_runs(actor, [scored], args)
        return
    totals = scored.public
    rows = [
        [title, str(Estimate(**totals["metrics"][name])), totals["chance"].get(name)]
        for name, title in METRICS.items()
        if name in totals["metrics"]
    ]
    caption = f"Run {scored.pk} answered {totals['answered']:,} of {count(totals['items'], 'item')}."
    print_table(Export([totals["title"], scored.name, "Chance"], rows, caption))
    for warning in get_run_warnings([scored]):
        print(printable(warning))
    print_baselines(actor, scored)


def _follow(actor: Member, runs: list[Run], args: Namespace) -> None:
    from scoring.models import Run
    from scoring.progress import progress_of

    ids = " ".join(str(each.pk) for each in runs)
    print(f"Ctrl-C stops waiting, not the work. To wait again: goldpack run follow {ids}", file=sys.stderr)
    for each in runs:
        warned = ""
        with progress_bar(each.name, each.size) as show:
            while True:
                each.refresh_from_db(fields=["state", "activated_at"])
                progress = progress_of([each])[each.pk]
                show(progress.done)
                if progress.warning not in ("", warned):
                    print(warned := progress.warning, file=sys.stderr)
                if each.state != Run.State.ACTIVE:
                    break
                time.sleep(0.5)
        each.refresh_from_db()
    print_results(actor, runs, args)
    print_baselines(actor, runs[0])
    if stopped := [each for each in runs if each.state != Run.State.FINISHED]:
        reasons = (printable(f"{each.pk} ({each}) is {each.state}. {each.message}") for each in stopped)
        raise Refused(f"{count(len(stopped), 'run')} did not finish.", reasons)
