"""Cursors for statements that are run again and again. PostgreSQL then plans each only once.

psycopg's own cursor lets go of the interpreter's lock some seven times in a statement, and each
time wakes every busy thread's core to fight for it. One blocking call to libpq lets go once.
"""

import re
from itertools import count
from typing import Any

import psycopg
from django.db.backends.base.base import BaseDatabaseWrapper
from psycopg import pq
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq.abc import PGresult

KEPT = 400
SUCCESS = (pq.ExecStatus.COMMAND_OK, pq.ExecStatus.TUPLES_OK)

_numbers = count()


def run(database: BaseDatabaseWrapper, sql: str, parameters: list[Any]) -> Any:
    """A cursor that holds the result. Read it before running anything else."""
    if database.vendor == "postgresql":
        wrap = database.make_debug_cursor if database.queries_logged else database.make_cursor
        cursor = wrap(_kept(database, sql))
    else:
        cursor = database.cursor()
    cursor.execute(sql, parameters)
    return cursor.cursor


def command(connection: psycopg.Connection[Any], sql: bytes) -> None:
    _checked(connection, connection.pgconn.exec_(sql))


class Prepared:
    """One statement on one connection, with as much of a cursor as `run` needs."""

    _query = None  # Where Django's log of queries looks first.

    def __init__(self, connection: psycopg.Connection[Any], sql: str) -> None:
        self.connection = connection
        places = count(1)
        self._sql = re.sub("%[s%]", lambda m: "%" if m[0] == "%%" else f"${next(places)}", sql)
        self._formats = [PyFormat.AUTO] * (next(places) - 1)
        self._adapter = Transformer(connection)
        self._names: dict[object, bytes] = {}

    def execute(self, sql: str, parameters: list[Any]) -> None:
        connection, adapter = self.connection, self._adapter
        if not connection.autocommit and not connection.pgconn.transaction_status:
            command(connection, b"BEGIN")
        values: Any = adapter.dump_sequence(parameters, self._formats)
        name = self._names.get(adapter.types) or self._prepare()
        result = _checked(
            connection, connection.pgconn.exec_prepared(name, values, adapter.formats)
        )
        adapter.set_pgresult(result, set_loaders=not adapter.pgresult)
        self._found, self.rowcount = result.ntuples, result.command_tuples

    def fetchall(self) -> list[tuple[Any, ...]]:
        return self._adapter.load_rows(0, self._found, tuple)

    def _prepare(self) -> bytes:
        name, types = b"kept%d" % next(_numbers), self._adapter.types
        _checked(self.connection, self.connection.pgconn.prepare(name, self._sql.encode(), types))
        self._names[types] = name
        return name


def _kept(database: BaseDatabaseWrapper, sql: str) -> Any:
    if database.connection is None:
        database.ensure_connection()
    connection = database.connection
    kept = vars(connection).setdefault("kept_cursors", {})
    if not (cursor := kept.get(sql)):
        if len(kept) == KEPT:
            with database.wrap_database_errors:
                command(connection, b"DEALLOCATE ALL")
            kept.clear()
        cursor = kept[sql] = Prepared(connection, sql)
    return cursor


def _checked(connection: psycopg.Connection[Any], result: PGresult) -> PGresult:
    if result.status in SUCCESS:
        return result
    if connection.closed:
        raise psycopg.OperationalError(result.get_error_message())
    raise psycopg.errors.error_from_result(result)
