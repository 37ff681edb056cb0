"""The ledger of a run. The database holds an endpoint's limit and a run's budget across all workers."""

import datetime
import time
from collections.abc import Sequence

from django.db import transaction
from django.db.models.functions import Greatest, Now

from accounts.database import as_json, execute, fetch
from scoring.chat.backend import Reply
from scoring.chat.ledger import Attempt, History, Usage, count_affordable, resolve_token_budget
from scoring.chat.outcomes import Halt
from scoring.models import Run
from scoring.models.chat import Call, Endpoint, Spending

HOLD = datetime.timedelta(seconds=20)  # How long a dead worker's calls keep their places.
LOST = "Its worker stopped before the reply came. It is counted at the most that it can have cost."

_LOCK = """
SELECT quiet_until > statement_timestamp() FROM scoring_endpoint WHERE id = %(endpoint)s FOR NO KEY UPDATE
"""

_STANDING = """
SELECT state, (config ->> 'budget')::float, (config ->> 'token_budget')::bigint, committed, committed_tokens,
    flying.at_endpoint, flying.in_run
FROM scoring_run AS run JOIN scoring_spending ON run_id = run.id, (
    SELECT count(*) AS at_endpoint, count(*) FILTER (WHERE run_id = %(run)s) AS in_run FROM scoring_call
    WHERE endpoint_id = %(endpoint)s AND outcome = '' AND held_until > statement_timestamp()
) AS flying
WHERE run.id = %(run)s
"""

_OPEN = """
WITH spent AS (
    UPDATE scoring_spending
    SET committed = committed + %(cost)s, committed_tokens = committed_tokens + %(token_count)s
    WHERE run_id = %(run)s
)
INSERT INTO scoring_call (run_id, endpoint_id, unit, digest, prompt, request, cost, held_until)
SELECT %(run)s, %(endpoint)s, new.*, statement_timestamp() + %(hold)s
FROM json_to_recordset(%(calls)s) AS new (unit text, digest text, prompt text, request text, cost float)
RETURNING unit, id
"""

_CLOSE = """
WITH spent AS (
    UPDATE scoring_spending
    SET committed = committed - %(released)s, committed_tokens = committed_tokens - %(released_tokens)s
    WHERE run_id = %(run)s
)
UPDATE scoring_call AS call
SET (
    response, text, model, outcome, message, input_tokens, output_tokens, cost, seconds, replay, failure_count
) = (
    raw, done.text, done.model, done.outcome, done.message, done.input_tokens, done.output_tokens,
    done.cost, done.seconds, final, done.failure_count
)
FROM json_to_recordset(%(calls)s) AS done (
    id bigint, raw text, text text, model text, outcome text, message text,
    input_tokens int, output_tokens int, cost float, seconds float, final bool, failure_count int
)
WHERE call.id = done.id AND call.id = ANY(%(ids)s)
"""

_STORED = """
SELECT unit, digest, outcome, text, message, replay, cost, failure_count FROM scoring_call
WHERE run_id = %(run)s AND unit = ANY(%(units)s) ORDER BY id DESC
"""


class Ceased(Halt):
    """Someone else has already stopped the run."""


class RunLedger:
    def __init__(self, run: Run, endpoint: Endpoint) -> None:
        self.run, self.endpoint = run, endpoint
        self.model = ""  # as the provider last named it
        self._keys = {"run": run.pk, "endpoint": endpoint.pk}
        self._open: dict[Attempt, tuple[int, Usage]] = {}  # each call's row, and what it reserved
        self._uncharged: dict[str, float] = {}
        self._renewed = time.monotonic()
        Spending.objects.get_or_create(run=run)
        endpoint.calls.filter(outcome="", held_until__lt=Now()).update(outcome="failed", message=LOST)

    def stored(self, units: Sequence[str]) -> History:
        history = History()
        self._uncharged |= dict.fromkeys(units, 0.0)
        rows = fetch(_STORED, self._keys | {"units": list(units)})
        for unit, digest, outcome, text, message, replay, cost, failure_count in rows:
            self._uncharged[unit] += cost
            if replay:
                history.replies[unit, digest] = Reply(outcome, text, message)
            elif failure_count:
                history.failure_counts.setdefault((unit, digest), failure_count)  # The latest comes first.
        if rows:
            for unit, charged in self.run.units.filter(key__in=units).values_list("key", "cost"):
                self._uncharged[unit] -= charged
        return history

    def has_answers(self) -> bool:
        """Return whether a call has worked since the run started or resumed. Until then each is a probe."""
        calls = self.run.calls.exclude(outcome__in=["", "failed", "cut_off"]).order_by("-pk")
        started_at = calls.values_list("started_at", flat=True).first()
        return started_at is not None and started_at >= self.run.activated_at

    def has_unclaimed_units(self) -> bool:
        return self.run.units.filter(outcome="", holder=None).exists()

    def load_failure_count(self) -> int:
        return Spending.objects.get(run=self.run).failure_count

    def save_failure_count(self, failure_count: int) -> None:
        Spending.objects.filter(run=self.run).update(failure_count=failure_count)

    @transaction.atomic
    def admit(self, waiting: Sequence[Attempt]) -> int:
        [(quiet,)] = fetch(_LOCK, self._keys)
        # A statement of its own, which sees what the lock's last holder wrote.
        [(state, budget, token_budget, cost, token_count, at_endpoint, in_run)] = fetch(_STANDING, self._keys)
        if state != Run.State.ACTIVE:
            raise Ceased
        free = 0 if quiet else max(self.endpoint.settings.concurrency - at_endpoint, 0)
        admitted_count = count_affordable(
            waiting[:free],
            Usage(cost, token_count),
            budget=budget,
            token_budget=resolve_token_budget(self.endpoint.settings, token_budget),
            in_flight=in_run,
        )
        admitted = waiting[:admitted_count]
        if admitted:
            calls = [vars(attempt) | {"request": as_json(attempt.body), "body": None} for attempt in admitted]
            reserved = sum((attempt.usage for attempt in admitted), Usage())
            values = {"calls": as_json(calls), "hold": HOLD, **vars(reserved)}
            ids = dict(fetch(_OPEN, self._keys | values))  # A unit has one call at a time.
            self._open |= {attempt: (ids[attempt.unit], attempt.usage) for attempt in admitted}
        return len(admitted)

    def record(self, done: Sequence[Attempt]) -> None:
        if wait := max((each.reply.retry_after or 0 for each in done if each.reply.transient), default=0):
            until = Greatest("quiet_until", Now() + datetime.timedelta(seconds=wait))
            Endpoint.objects.filter(pk=self.endpoint.pk).update(quiet_until=until)
        if done:
            self._close(done)
        if time.monotonic() - self._renewed > HOLD.total_seconds() / 4:
            self._renewed = time.monotonic()
            Call.objects.filter(pk__in=[pk for pk, _ in self._open.values()]).update(held_until=Now() + HOLD)

    def charge(self, unit: str) -> float:
        """What the unit's calls have cost since it last ended, in whichever worker they were made."""
        return self._uncharged.pop(unit)

    def forget_errors(self, unit: str) -> None:
        """So that retrying a unit repeats the calls that gave no answer, and no other."""
        self.run.calls.filter(unit=unit).exclude(outcome="ok").update(replay=False, failure_count=0)

    def _close(self, done: Sequence[Attempt]) -> None:
        calls, released = [], 0.0
        released_tokens = 0
        for attempt in done:
            pk, reserved = self._open.pop(attempt)
            released += reserved.cost - attempt.cost
            released_tokens += reserved.token_count - attempt.token_count
            self._uncharged[attempt.unit] += attempt.cost
            self.model = attempt.reply.model or self.model
            figures = {"id": pk, "cost": attempt.cost, "seconds": attempt.seconds, "final": attempt.final}
            calls.append(vars(attempt.reply) | figures | {"failure_count": attempt.failure_count})
        ids = [call["id"] for call in calls]
        values = {
            "calls": as_json(calls),
            "ids": ids,
            "released": released,
            "released_tokens": released_tokens,
        }
        execute(_CLOSE, self._keys | values)
