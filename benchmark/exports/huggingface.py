"""A folder that `datasets.load_dataset` opens, and that can be uploaded to the Hub as it is."""

import re

import yaml

from benchmark.exports import Files
from benchmark.exports.card import card
from benchmark.exports.parquet import write_parquet
from benchmark.exports.tables import Table, tables
from benchmark.format import Document

_COMMON_LICENCE = re.compile(r"mit|apache-2\.0|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0|odc-by|bsd-[23]-clause")


def write(release: Document) -> Files:
    found = tables(release)
    files = {
        _path(table, split): write_parquet(table, rows)
        for table in found
        for split, rows in table.by_split().items()
    }
    licence = release.licence.lower()
    header = {
        "pretty_name": release.name,
        "license": licence if _COMMON_LICENCE.fullmatch(licence) else "other" if licence else "unknown",
        "tags": ["goldpack"],
        "configs": [_config(table) for table in found],
    }
    usage = f'datasets.load_dataset("path/to/this/folder", "{found[0].name}")'
    front = yaml.safe_dump(header, allow_unicode=True, sort_keys=False)
    return files | {"README.md": f"---\n{front}---\n\n{card(release, usage, found)}".encode()}


def _config(table: Table) -> dict[str, object]:
    return {
        "config_name": table.name,
        "data_files": [{"split": split, "path": _path(table, split)} for split in table.by_split()],
    }


def _path(table: Table, split: str) -> str:
    return f"{table.name}/{split}.parquet"
