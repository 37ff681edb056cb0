"""Query plans for reading a whole project."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from accounts.database import execute, fetch


@contextmanager
def without_nested_loops() -> Iterator[None]:
    """Make PostgreSQL use hash and merge joins, whose time does not depend on row estimates.

    With missing or stale statistics it expects one row for each project, and picks nested loops that rescan
    the project's items once for each item.
    """
    with transaction.atomic():
        [(previous,)] = fetch("SELECT current_setting('enable_nestloop')", {})
        execute("SET LOCAL enable_nestloop = off", {})
        yield
        # SET LOCAL outlives a released savepoint. After an exception, the rollback restores it.
        execute("SELECT set_config('enable_nestloop', %(previous)s, true)", {"previous": previous})
