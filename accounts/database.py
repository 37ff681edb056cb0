"""PostgreSQL features that the ORM does not offer."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import orjson
from django.db import connection, migrations, models
from django.db.models.expressions import RawSQL


def execute(sql: str, params: Mapping[str, Any]) -> int:
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
        return int(cursor.rowcount)


def fetch(sql: str, params: Mapping[str, Any]) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall())


def reserve_ids(model: type[models.Model], number: int) -> list[int]:
    """Primary keys for rows that `copy_rows` will write and other rows must point to."""
    rows = fetch(
        "SELECT array(SELECT nextval(name) FROM generate_series(1, %(number)s))"
        " FROM CAST(pg_get_serial_sequence(%(table)s, 'id') AS regclass) AS name",
        {"table": model._meta.db_table, "number": number},
    )
    return list(rows[0][0])


def copy_rows(model: type[models.Model], columns: str, rows: Iterable[Sequence[Any]]) -> None:
    """Bulk insert by COPY. Omitted columns need a `db_default`; JSON values go through `as_json`."""
    statement = f"COPY {model._meta.db_table} ({columns}) FROM STDIN"
    with connection.cursor() as cursor, connection.wrap_database_errors, cursor.copy(statement) as copy:
        for row in rows:
            copy.write_row(row)


def as_json(value: object) -> str:
    return orjson.dumps(value).decode()


def id_array(ids: Iterable[int]) -> str:
    """A parameter for `= ANY(...)`. A literal is much quicker than having psycopg adapt a long list."""
    return "{" + ",".join(map(str, ids)) + "}"


def among(ids: Iterable[int]) -> RawSQL:
    """The value of an `__in` lookup with many ids."""
    return RawSQL("SELECT unnest(%s::bigint[])", [id_array(ids)])


def refuse_changes(table: str, when: str = "true") -> migrations.RunSQL:
    """A migration step: the database refuses to update or delete the table's rows that satisfy `when`."""
    return migrations.RunSQL(
        f"CREATE TRIGGER refuse_changes BEFORE UPDATE OR DELETE ON {table}"
        f" FOR EACH ROW WHEN ({when}) EXECUTE FUNCTION refuse_change()",
        f"DROP TRIGGER refuse_changes ON {table}",
    )
