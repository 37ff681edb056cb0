"""Reads a PDF in a process of its own, so that one which crashes or hangs the reader harms nothing."""

import subprocess
import sys
from dataclasses import dataclass, field

import orjson

MAX_PDF_BYTES = 100 * 2**20
MAX_PAGES = 1_000
MAX_CHARACTERS = 5_000_000
MAX_SECONDS = 60

# -P keeps the working directory off the import path.
READER = [sys.executable, "-P", "-m", "annotation.library.pdf_text"]
TRY_A_COPY = "Print it to a new PDF, and attach that."


@dataclass(frozen=True)
class Extraction:
    state: str  # A value of Reference.Text.
    note: str
    pages: list[str] = field(default_factory=list)

    def dumps(self) -> bytes:
        return orjson.dumps(self)


def read_pdf(data: bytes) -> Extraction:
    try:
        reader = subprocess.run(READER, input=data, stdout=subprocess.PIPE, timeout=MAX_SECONDS, check=True)
    except subprocess.TimeoutExpired:
        return Extraction("failed", f"Reading this PDF took more than {MAX_SECONDS} seconds. {TRY_A_COPY}")
    except subprocess.CalledProcessError:
        return Extraction("failed", f"This PDF crashed the reader. {TRY_A_COPY}")
    return Extraction(**orjson.loads(reader.stdout))
