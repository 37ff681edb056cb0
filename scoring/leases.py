"""Who holds which units, and what becomes of them when a worker dies."""

import datetime
import json
import logging
import re
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import Error, connection, transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from accounts.database import fetch
from scoring.models import Run, Unit
from scoring.units import OK, Job, Json, Result

LEASE = datetime.timedelta(seconds=30)
# A crash counts against every unit that the worker held. So a unit that keeps crashing is tried alone, and
# only crashes of its own can end it.
ALONE_AFTER = 2
MAX_CRASHES = 4
CRASHED = "crashed"
# A claim is sized to last about this long, so that slow units stay free for other workers.
CLAIM_SECONDS = 0.5
MAX_CLAIM = 32

_CLAIM = """
WITH free AS MATERIALIZED (
    SELECT id FROM scoring_unit
    WHERE run_id = %(run)s AND outcome = '' AND holder IS NULL AND crashes {crashes}
      AND EXISTS (SELECT FROM scoring_run WHERE id = %(run)s AND state = 'active')
    ORDER BY id LIMIT %(size)s FOR NO KEY UPDATE SKIP LOCKED
)
UPDATE scoring_unit AS unit
SET holder = %(holder)s, attempt = attempt + 1, free_at = statement_timestamp() + %(lease)s
FROM free WHERE unit.id = free.id
RETURNING unit.id, key, input, attempt
"""

_WRITE = """
UPDATE scoring_unit
SET outcome = %(outcome)s, message = %(message)s, output = %(output)s, detail = %(detail)b,
    fingerprint = %(fingerprint)s, cost = cost + %(cost)s, holder = NULL, free_at = NULL,
    finished_at = statement_timestamp()
WHERE id = %(id)s AND attempt = %(attempt)s AND holder = %(holder)s
RETURNING (SELECT state FROM scoring_run WHERE id = run_id)
"""

log = logging.getLogger(__name__)


class Lease:
    """One task's hold on units of a run. It is the `Turn` that a kind executes."""

    def __init__(self, run: Run, seconds: float) -> None:
        self.run = run
        self.holder = uuid.uuid4()
        self._seconds = seconds
        self._stopped = False
        self._waiting = self._claim(f">= {ALONE_AFTER}", 1)
        self._alone = bool(self._waiting)
        self._waiting = self._waiting or self._claim(f"< {ALONE_AFTER}", 1)
        self.has_work = bool(self._waiting)
        self._jobs = self._hand_out()

    def __iter__(self) -> Iterator[Job]:
        return self._jobs

    @property
    def provenance(self) -> Json:
        return dict(self.run.provenance)

    def record(self, provenance: Json) -> Json:
        [(kept,)] = fetch(
            "UPDATE scoring_run SET provenance = %(new)s::jsonb || provenance WHERE id = %(run)s"
            " RETURNING provenance",
            {"new": storable_json(provenance), "run": self.run.pk},
        )
        self.run.provenance = json.loads(kept)
        return self.provenance

    def recall(self, job: Job, fingerprint: str) -> Result | None:
        found = fetch(
            "SELECT output, detail FROM scoring_unit JOIN scoring_run AS run ON run.id = run_id"
            " WHERE fingerprint = %(fingerprint)s AND fingerprint <> '' AND project_id = %(project)s LIMIT 1",
            {"fingerprint": fingerprint, "project": self.run.project_id},
        )
        return Result(job, output=json.loads(found[0][0]), detail=found[0][1]) if found else None

    def write(self, result: Result) -> bool:
        """False if the unit is no longer this worker's, and nothing changed."""
        states = fetch(
            _WRITE,
            {
                "id": result.job.id,
                "attempt": result.job.attempt,
                "holder": self.holder,
                "outcome": result.outcome,
                "message": storable_text(result.message),
                "output": None if result.output is None else storable_json(result.output),
                "detail": result.detail,
                "fingerprint": result.fingerprint if result.outcome == OK else "",
                "cost": result.cost,
            },
        )
        self._stopped |= states != [(Run.State.ACTIVE,)]
        return bool(states)

    def held(self) -> QuerySet[Unit]:
        return Unit.objects.filter(holder=self.holder)

    def give_back(self) -> None:
        self.held().update(holder=None, free_at=None)

    @contextmanager
    def renewed(self) -> Iterator[None]:
        """Keeps the lease while the process lives, however long a model takes to load or to answer."""
        done = threading.Event()
        thread = threading.Thread(target=self._renew, args=[done], name="lease", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _renew(self, done: threading.Event) -> None:
        while not done.wait(LEASE.total_seconds() / 4):
            try:
                self.held().update(free_at=Now() + LEASE)
            except Error as error:
                log.warning("The lease on run %s could not be renewed: %s", self.run.pk, error)
            finally:
                connection.close()

    def _hand_out(self) -> Iterator[Job]:
        # The clock starts at the first job, so that loading a model does not use up the turn.
        deadline, size = time.monotonic() + self._seconds, 1
        while self._waiting:
            began = time.monotonic()
            while self._waiting and not self._stopped:
                yield self._waiting.popleft()
            now = time.monotonic()
            if self._alone or self._stopped or now > deadline:
                return
            size = min(2 * size, MAX_CLAIM) if now - began < CLAIM_SECONDS / 2 else max(size // 2, 1)
            self._waiting = self._claim(f"< {ALONE_AFTER}", size)

    def _claim(self, crashes: str, size: int) -> deque[Job]:
        values = {"run": self.run.pk, "holder": self.holder, "size": size, "lease": LEASE}
        rows = sorted(fetch(_CLAIM.format(crashes=crashes), values))
        return deque(Job(pk, key, json.loads(data), attempt) for pk, key, data, attempt in rows)


def claimable() -> QuerySet[Unit]:
    return Unit.objects.filter(outcome="", holder=None)


def expire_leases() -> None:
    expired = Unit.objects.filter(holder__isnull=False, free_at__lt=Now())
    count_crash(expired, "Its worker died, hung or went silent, perhaps for lack of memory.")


@transaction.atomic
def count_crash(units: QuerySet[Unit], cause: str) -> None:
    """Frees the units, and ends those that have crashed too often."""
    ids = list(units.select_for_update(no_key=True, skip_locked=True).values_list("pk", flat=True))
    if not ids:
        return
    Unit.objects.filter(pk__in=ids).update(holder=None, free_at=None, crashes=F("crashes") + 1)
    spent = Unit.objects.filter(pk__in=ids, crashes__gte=MAX_CRASHES)
    cause = storable_text(cause)
    spent.update(outcome=CRASHED, message=f"Given up after {MAX_CRASHES} tries. {cause}", finished_at=Now())
    for run in Run.objects.filter(pk__in=spent.values("run")).only("pk"):
        # Then the fault is the run's, as when its model cannot even be loaded.
        if run.units.filter(outcome=CRASHED).count() >= 3 and not run.units.filter(outcome=OK).exists():
            stop(run, Run.State.FAILED, f"Every unit tried so far has crashed. {cause}")


def stop(run: Run, state: Run.State, message: str) -> None:
    Run.objects.filter(pk=run.pk, state=Run.State.ACTIVE).update(state=state, message=storable_text(message))


def storable_text(text: str) -> str:
    """A model's reply may hold NUL or half a surrogate pair, which PostgreSQL cannot."""
    return text.encode(errors="replace").decode().replace("\0", "?")


def storable_json(value: Any) -> str:
    text = storable_text(json.dumps(value, ensure_ascii=False, allow_nan=False))
    if "\\u0000" not in text:
        return text
    return re.sub(r"\\(?:\\|u0000)", lambda escape: "?" if escape[0] == "\\u0000" else escape[0], text)
