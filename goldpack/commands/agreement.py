"""`goldpack agreement`: agreement in tables of labels, with no server and no database."""

import csv
import gc
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from accounts.errors import Refused
from accounts.exports import FORMATS, Export
from goldpack.commands.terminal import print_table, printable

if TYPE_CHECKING:
    from metrics.agreement.results import Report

EXAMPLES = """examples:
  goldpack agreement wide.csv --raters ann,ben
  goldpack agreement long.xlsx --item id --annotator who --label strength
  goldpack agreement ann.tsv ben.tsv --item id --label strength
  goldpack agreement label-studio-export.json"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = EXAMPLES, RawDescriptionHelpFormatter
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="CSV, TSV, xlsx, or Label Studio's JSON export")
    add("--raters", type=_names, default=[], metavar="COL,COL", help="one column of labels per annotator")
    add("--item", type=_names, default=[], metavar="COL[,COL]", help="the columns that identify an item")
    add("--annotator", default="", metavar="COL", help="who labelled; by default, each file is one person")
    add("--label", default="", metavar="COL", help="the column of labels")
    add("--pack", default="", metavar="COL", help="groups related items; intervals then resample packs")
    add("--order", type=_names, default=[], metavar="LABEL,LABEL", help="an ordered scale, for weighted κ")
    add(
        "--missing", type=_names, default=[], metavar="TEXT,TEXT", help="cells that mean no label, such as NA"
    )
    add("--margin", default=0.1, help="say how many more items give κ ± this (default 0.1)")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print the whole report as JSON")
    output.add_argument("--format", choices=FORMATS, help="print the table for a paper")


def run(args: Namespace) -> None:
    import orjson

    from annotation.agreement.tables import paper_table, read_margin
    from annotation.formats.files import InputFile
    from annotation.formats.label_tables import Columns, open_tables, read_labels

    gc.set_threshold(200_000)  # Rows hold no cycles, and looking for some took a third of the time.
    if len({path.resolve() for path in args.files}) < len(args.files):
        raise Refused("A file is named twice. Name each one once.")
    files = [InputFile.open(path) for path in args.files]
    if len({file.name for file in files}) < len(files):  # As in ann/labels.csv and ben/labels.csv.
        files = [replace(file, name=str(path)) for file, path in zip(files, args.files, strict=True)]
    asked = Columns(args.raters, args.item, args.annotator, args.label, args.pack, args.missing)
    tables, columns = open_tables(files, asked)
    report = read_labels(tables, columns).report(args.order, read_margin(args.margin))
    if args.json:
        print(orjson.dumps(report, option=orjson.OPT_INDENT_2).decode())
    elif args.format:
        table = paper_table([(columns.label or "Labels", report)], None, args.format)
        sys.stdout.write(FORMATS[args.format].write(table))
        sys.stderr.writelines(f"Note: {caution}\n" for caution in report.cautions)
    else:
        _print(report)


def _names(text: str) -> list[str]:
    """Split at commas. A name that holds a comma goes in double quotes."""
    return [
        name.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for name in row if name
    ]


def _print(report: Report) -> None:
    from annotation.agreement.tables import advice_sentence, coefficients, pairs_table, sample_sentence

    print(sample_sentence(report))
    _print_rows(*coefficients(report))
    if len(report.annotators) > 2:
        pairs = pairs_table(report, "text")
        _print_rows(pairs.header, *pairs.rows)
    labels = [(row.label, row.uses, row.agreement) for row in report.per_label]
    _print_rows(("Label", "Uses", "Agreement on it"), *labels)
    corner = " \\ ".join(report.annotators) if len(report.annotators) == 2 else "One chose \\ another"
    confusion = [(label, *row) for label, row in zip(report.labels, report.confusion, strict=True)]
    _print_rows((corner, *(label[:12] for label in report.labels)), *confusion)
    notes = filter(None, [*report.cautions, advice_sentence(report)])
    print("", *map(printable, notes), sep="\n")


def _print_rows(*rows: Sequence[object]) -> None:
    first, *rest = ([str(cell)[:60] for cell in row] for row in rows)
    print()
    print_table(Export(first, rest, text_columns=len(first)))
