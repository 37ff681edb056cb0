"""goldpack release"""

import argparse
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from accounts.errors import Refused, count
from goldpack.commands.acting import acting, add_actor
from goldpack.commands.output_files import write_atomically
from goldpack.commands.terminal import contents, printable

if TYPE_CHECKING:
    from accounts.models import Member
    from benchmark.models import Release


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def action(name: str, function: object, summary: str) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=summary, description=f"{summary}.")
        command.set_defaults(action=function)
        add_actor(command)
        return command

    action("check", _check, "Say what a release made now would hold and leave out")
    publish = action("publish", _publish, "Publish the next version. Its record and splits carry over")
    publish.add_argument("--notes", help="what is new in this version")
    publish.add_argument("--licence", "--license", help="such as CC-BY-4.0")
    publish.add_argument("--url", help="the dataset's home page")
    publish.add_argument("--creator", help="the person or organisation that made the dataset")
    publish.add_argument("--citation")
    publish.add_argument("--dev-percent", type=int, metavar="N", help="the share of packs and sets for dev")
    publish.add_argument("--seed", type=int, metavar="N", help="of the split")
    publish.add_argument(
        "--hidden", action=argparse.BooleanOptionalAction, help="deny evaluation tokens the test split's gold"
    )
    publish.add_argument("--full-texts", action="store_true", help="include the text of the papers' PDFs")
    publish.add_argument("--out", type=Path, metavar="FILE", help="also save the file")
    action("list", _list, "List the versions")
    download = action("download", _download, "Save a version's file")
    download.add_argument("version", type=int, nargs="?", help="default: the latest that is not withdrawn")
    download.add_argument("--public", action="store_true", help="without a hidden split's gold")
    download.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")
    withdraw = action("withdraw", _withdraw, "Withdraw a version. It stays on record")
    withdraw.add_argument("version", type=int)
    withdraw.add_argument("--reason", required=True)


def run(args: argparse.Namespace) -> None:
    with acting(args) as actor:
        args.action(actor, args)


def _check(actor: Member, args: argparse.Namespace) -> None:
    from benchmark.actions.publishing import usual_options
    from benchmark.disclosure.forecast import forecast_disclosure
    from benchmark.readiness import readiness

    ready = readiness(actor)
    print(contents(ready.packs, ready.hypothesis_sets, ready.gold), *ready.omissions, sep="\n  ")
    if forecast := forecast_disclosure(actor, usual_options(actor.project).splits()):
        print(forecast.message)
    ready.require()


def _publish(actor: Member, args: argparse.Namespace) -> None:
    from annotation.formats.files import validated
    from benchmark.access import require_gold
    from benchmark.actions.publishing import publish_now
    from benchmark.options import CROISSANT_FIELDS, Options
    from benchmark.readiness import readiness

    if args.out:
        require_gold(actor, None)
    given = {name: value for name in Options.model_fields if (value := getattr(args, name)) is not None}
    # Like Ctrl-C, SIGTERM cancels the publication, so that no worker completes it later.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        release = publish_now(actor, validated(Options, given))
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    for line in readiness(actor).omissions:
        print(line, file=sys.stderr)
    if missing := [f"--{field}" for field in CROISSANT_FIELDS if not getattr(release, field)]:
        print(f"For valid Croissant metadata, publish again with {', '.join(missing)}.", file=sys.stderr)
    print(f"Published {_describe(release)}")
    if args.out:
        write_atomically(args.out, release.file().read())


def _list(actor: Member, args: argparse.Namespace) -> None:
    from benchmark.access import releases_for

    for release in releases_for(actor):
        print(_describe(release))


def _download(actor: Member, args: argparse.Namespace) -> None:
    from benchmark.downloads import file_for
    from benchmark.notices import get_release_warnings

    release = _find(actor, args.version)
    data = file_for(actor, release, public=args.public).read()
    for warning in get_release_warnings(release):
        print(printable(warning), file=sys.stderr)
    if args.out:
        write_atomically(args.out, data)
    else:
        sys.stdout.buffer.write(data)


def _withdraw(actor: Member, args: argparse.Namespace) -> None:
    from benchmark.actions.publishing import withdraw_release

    release = _find(actor, args.version)
    withdraw_release(actor, release, args.reason)
    print(f"{release} is withdrawn.")


def _find(actor: Member, version: int | None) -> Release:
    from benchmark.access import releases_for

    releases = releases_for(actor)
    release = (
        releases.filter(withdrawal=None) if version is None else releases.filter(version=version)
    ).first()
    if release is None:
        raise Refused(f"{actor.project} has no such release. `goldpack release list` shows those it has.")
    return release


def _describe(release: Release) -> str:
    from benchmark.notices import describe_test_split, get_release_warnings

    marks = filter(None, [describe_test_split(release), "withdrawn" if release.withdrawn else ""])
    sizes = [count(release.packs, "pack"), count(release.hypothesis_sets, "hypothesis set")]
    lines = [
        f"version {release.version} ({release.published_at:%Y-%m-%d}): {', '.join([*sizes, *marks])}",
        f"SHA-256 {release.sha256}",
        *map(printable, get_release_warnings(release)),
    ]
    return "\n  ".join(lines)
