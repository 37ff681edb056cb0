"""Running a kind on files: a `Turn` with no database, and an output file that is whole or absent."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import orjson

from scoring.units import OK, Job, Json, NewUnit, Result


class Journal:
    """Successes, kept by fingerprint beside `out` until that is written. A repeated command skips them."""

    def __init__(self, out: Path) -> None:
        self.out = out.resolve()
        self.path = self.out.with_name(f"{self.out.name}.resume")
        self.outputs: dict[str, Json] = {}
        with self.path.open("a+b") as file:
            file.seek(0)
            for line in file:
                with suppress(ValueError, TypeError):  # A crash can leave half a line.
                    fingerprint, output = orjson.loads(line)
                    self.outputs[fingerprint] = output

    def add(self, result: Result) -> None:
        if result.outcome == OK and result.fingerprint:
            with self.path.open("ab") as file:
                file.write(b"\n" + orjson.dumps([result.fingerprint, result.output]))

    def finish(self, lines: Iterable[Json]) -> None:
        with tempfile.TemporaryDirectory(dir=self.out.parent, prefix=".goldpack-") as folder:
            whole = Path(folder, "out")
            with whole.open("wb") as file:
                file.writelines(orjson.dumps(line) + b"\n" for line in lines)
                file.flush()
                os.fsync(file.fileno())
            whole.replace(self.out)

    def close(self, keep: bool) -> None:
        if not keep or not self.path.stat().st_size:
            self.path.unlink(missing_ok=True)


class FileTurn:
    """Every unit, in order."""

    def __init__(self, units: Iterable[NewUnit], journal: Journal) -> None:
        self._jobs = (Job(number, unit.key, unit.input) for number, unit in enumerate(units))
        self._journal = journal
        self.provenance: Json = {}

    def __iter__(self) -> Iterator[Job]:
        return self._jobs

    def record(self, provenance: Json) -> Json:
        self.provenance = provenance | self.provenance
        return self.provenance

    def recall(self, job: Job, fingerprint: str) -> Result | None:
        output = self._journal.outputs.get(fingerprint)
        return None if output is None else Result(job, output=output)
