"""goldpack export"""

import argparse
from pathlib import Path

from accounts.errors import Refused
from benchmark.exports import FORMATS
from goldpack.commands.output_files import write_atomically


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("release", type=Path, metavar="RELEASE.json")
    parser.add_argument("--format", required=True, choices=FORMATS)
    parser.add_argument("--out", required=True, type=Path, metavar="FOLDER", help="no file in it is replaced")
    attribution = parser.add_argument_group("for a release that does not state them; croissant requires all")
    attribution.add_argument("--licence", help="such as CC-BY-4.0")
    attribution.add_argument("--url", help="the dataset's home page")
    attribution.add_argument("--creator", help="the person or organisation that made the dataset")


def run(args: argparse.Namespace) -> None:
    from accounts.collector import without_collector
    from benchmark.exports.attribution import resolve_attribution
    from benchmark.verification import verify

    with without_collector():
        release = verify(args.release)
        release = release.with_warnings(release.disclosure.get_warnings() if release.disclosure else [])
        export_format = FORMATS[args.format]
        attribution = resolve_attribution(release, vars(args), required=export_format.requires_attribution)
        release = release.model_copy(update=attribution)
        files = {args.out / name: data for name, data in export_format.write(release).items()}
    if taken := [str(path) for path, data in files.items() if path.exists() and path.read_bytes() != data]:
        raise Refused(
            "Nothing was written, because these files would be replaced. Name another folder.", taken
        )
    for path, data in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, data)
        print(path)
