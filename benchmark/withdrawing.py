"""Keeps runs from executing on a withdrawn release."""

from accounts.database import execute
from benchmark.models import Release


def lock_for_withdrawal(release: Release) -> None:
    """Wait for transactions that are activating runs on `release`, and block new ones until commit."""
    execute("SELECT FROM benchmark_release WHERE id = %(id)s FOR UPDATE", {"id": release.pk})


def block_withdrawal(release: Release) -> None:
    """Keep `release` from being withdrawn until commit. To avoid a deadlock, call it before locking a run."""
    execute("SELECT FROM benchmark_release WHERE id = %(id)s FOR KEY SHARE", {"id": release.pk})


def cancel_runs(release: Release) -> None:
    """Cancel the runs on `release` that have open units. Calls in flight finish, and no new one starts."""
    # Through the reverse relation, because `benchmark` may not import `scoring`.
    runs = release.runs.filter(state__in=["active", "paused"], units__outcome="")
    runs.update(state="cancelled", message=f"Cancelled because version {release.version} was withdrawn.")
