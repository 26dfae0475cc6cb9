"""SQLite, where this process's writers wait in line.

SQLite's own wait is to sleep and try again, for ever longer, so under load newcomers overtake a
writer for seconds. It is left for writers in other processes, and for one short gap: outside a
transaction, an INSERT that returns rows holds the lock past its turn, until they are read.
"""

import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.db import OperationalError
from django.db.backends.signals import connection_created

WAIT_SECONDS = 30
# The ORM quotes its tables. An import's temporary ones, which need no turn, are not quoted.
WRITES = ("BEGIN IMMEDIATE", 'INSERT INTO "', 'UPDATE "', 'DELETE FROM "')

_turn = threading.Lock()


def configuration(path: Path) -> dict[str, Any]:
    connection_created.connect(_on_connected)
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": path,
        "CONN_MAX_AGE": None,  # Each thread keeps its own: opening one reads the whole schema.
        "OPTIONS": {
            # SQLite has no row locks: taking the write lock at BEGIN stands in for them.
            "transaction_mode": "IMMEDIATE",
            "timeout": WAIT_SECONDS,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
            "factory": Connection,
        },
    }


class Connection(sqlite3.Connection):
    has_turn = False

    def commit(self) -> None:
        super().commit()  # If this fails, Django rolls back.
        self.end_turn()

    def rollback(self) -> None:
        super().rollback()  # If this fails, Django closes the connection.
        self.end_turn()

    def close(self) -> None:
        super().close()
        self.end_turn()

    def __del__(self) -> None:
        self.end_turn()  # Its thread ended inside a transaction.
        super().__del__()  # type: ignore[misc]

    def end_turn(self) -> None:
        if self.has_turn:
            self.has_turn = False
            _turn.release()


def _on_connected(connection: Any, **_: object) -> None:
    if (
        isinstance(connection.connection, Connection)
        and _in_turn not in connection.execute_wrappers
    ):
        connection.execute_wrappers.insert(0, _in_turn)


def _in_turn(execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any) -> Any:
    writer = context["connection"].connection
    if writer.in_transaction or writer.has_turn or not sql.startswith(WRITES):
        return execute(sql, params, many, context)
    if not _turn.acquire(timeout=WAIT_SECONDS):
        raise OperationalError("database is locked")
    writer.has_turn = True
    try:
        return execute(sql, params, many, context)
    finally:
        if not writer.in_transaction:
            writer.end_turn()
