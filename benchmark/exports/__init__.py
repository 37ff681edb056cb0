"""A release, converted for other tools. Each format's module is imported only when it is used."""

import pkgutil
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchmark.format import Document

# Increment when any writer's output changes, so that a server replaces the exports that it has stored.
WRITER_VERSION = 2

# Contents by path.
Files = dict[str, bytes]


@dataclass(frozen=True)
class Format:
    name: str
    about: str
    writer: str
    extension: str = "zip"
    requires_attribution: bool = False  # A licence, a URL and a creator.

    def write(self, release: Document) -> Files:
        files: Files = pkgutil.resolve_name(f"{__name__}.{self.writer}")(release)
        return files


FORMATS = {
    "huggingface": Format("Hugging Face", "Parquet and a dataset card", "huggingface:write"),
    "croissant": Format(
        "Croissant", "Metadata with the Responsible AI fields", "croissant:write", requires_attribution=True
    ),
    "lm-eval": Format("lm-evaluation-harness", "Multiple-choice tasks", "harnesses:write_lm_eval"),
    "inspect": Format("Inspect", "Multiple-choice datasets", "harnesses:write_inspect"),
    "csv": Format("CSV", "A file for each table", "sheets:write_csv"),
    "xlsx": Format("Excel", "A sheet for each table", "sheets:write_xlsx", "xlsx"),
}
