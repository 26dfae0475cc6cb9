"""Cursors for statements that are run again and again. PostgreSQL then plans each only once."""

from typing import Any

import psycopg
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.utils import CursorWrapper

KEPT = 400


def run(database: BaseDatabaseWrapper, sql: str, parameters: list[Any]) -> Any:
    """The driver's cursor, holding the result. Read it before running anything else."""
    cursor = _kept(database, sql) if database.vendor == "postgresql" else database.cursor()
    cursor.execute(sql, parameters)
    return cursor.cursor


def _kept(database: BaseDatabaseWrapper, sql: str) -> CursorWrapper:
    """Django's own cursors write the values into the SQL, and look up each one's type anew."""
    if database.connection is None:
        database.ensure_connection()
    connection = database.connection
    kept = vars(connection).setdefault("kept_cursors", {})
    if not (cursor := kept.get(sql)):
        if len(kept) == KEPT:
            kept.clear()
        connection.prepare_threshold, connection.prepared_max = 0, KEPT
        cursor = kept[sql] = psycopg.Cursor(connection)
    is_logged = database.queries_logged
    return database.make_debug_cursor(cursor) if is_logged else database.make_cursor(cursor)
