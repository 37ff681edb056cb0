"""Files in the `data` column of a table. The ORM would send them as hexadecimal, in several copies."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from django.db import connection, models

PIECE = 8 * 2**20


@contextmanager
def _cursor() -> Iterator[psycopg.Cursor[Any]]:
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        yield cursor


def insert(model: type[models.Model], **columns: object) -> None:
    places = ", ".join(f"%({name})s" for name in columns)
    with _cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {model._meta.db_table} ({', '.join(columns)}) VALUES ({places})", columns
        )


def update(model: type[models.Model], pk: int, **columns: object) -> None:
    changes = ", ".join(f"{name} = %({name})s" for name in columns)
    with _cursor() as cursor:
        cursor.execute(f"UPDATE {model._meta.db_table} SET {changes} WHERE id = %(id)s", columns | {"id": pk})


def pieces(model: type[models.Model], pk: int) -> Iterator[bytes]:
    query = f"SELECT substring(data FROM %s::int FOR {PIECE}) FROM {model._meta.db_table} WHERE id = %s"
    start = 1
    while True:
        with _cursor() as cursor:
            [[piece]] = cursor.execute(query, [start, pk], binary=True)
        yield piece
        if len(piece) < PIECE:
            return
        start += PIECE
