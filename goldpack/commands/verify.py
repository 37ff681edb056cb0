"""goldpack verify"""

import argparse
import json
from pathlib import Path

from goldpack.commands.terminal import contents


def add_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("release", nargs="?", type=Path, metavar="RELEASE.json")
    what.add_argument("--schema", action="store_true", help="print the JSON Schema of release files")


def run(args: argparse.Namespace) -> None:
    from annotation.agreement.tables import get_kappa_name
    from benchmark.format import json_schema
    from benchmark.verification import CHECKS, verify

    if args.schema:
        print(json.dumps(json_schema(), indent=2, ensure_ascii=False))
        return
    release = verify(args.release)
    gold = sum(len(subject.gold) for _, _, subject in release.subjects())
    lines = [
        f"{args.release.name} is intact: {release.name}, version {release.version}",
        release.notice,
        "The public view, without the test split's gold" if release.view == "public" else "",
        *(release.disclosure.get_warnings() if release.disclosure else []),
        contents(len(release.packs), len(release.hypothesis_sets), gold),
        *(
            f"{key}: n = {each.n:,}, {get_kappa_name(each)} {each.kappa}"
            for key, each in release.agreement.items()
        ),
        f"Checked: {', '.join(CHECKS)}",
        f"Content hash: {release.content_hash}",
    ]
    print(*filter(None, lines), sep="\n  ")
