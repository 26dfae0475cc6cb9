"""Checked rows wait in temporary tables, which belong to one connection and lock nothing.

From there a few SQL statements apply a whole file, several times faster than the ORM could. That
is what keeps SQLite's one write lock short.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import batched
from typing import Any

from django.db import connection, transaction
from django.db.models import Model
from django.db.models.expressions import RawSQL


def run(sql: str, parameters: Sequence[Any] = ()) -> int:
    """How many rows it changed."""
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return int(cursor.rowcount)


def select(sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return list(cursor.fetchall())


def among(values: Collection[object]) -> str:
    return f"IN ({', '.join(['%s'] * len(values))})"


def keys(column: str) -> RawSQL:
    """The staged rows' keys, for a filter."""
    return RawSQL(f"SELECT {column} FROM staged", [])


def run_among(sql: str, keys: Collection[str]) -> None:
    """`sql` ends with the column that must hold one of `keys`."""
    for batch in batched(keys, 500):
        run(f"{sql} {among(batch)}", batch)


@contextmanager
def table(name: str, model: type[Model], columns: Iterable[str]) -> Iterator[None]:
    empty = f"SELECT {', '.join(columns)} FROM {model._meta.db_table} LIMIT 0"
    if connection.vendor == "postgresql":
        # Behind PgBouncer, only a transaction keeps the connection that the table belongs to.
        with transaction.atomic():
            run(f"CREATE TEMP TABLE {name} AS {empty}")
            yield
            run(f"DROP TABLE {name}")
        return
    run(f"CREATE TEMP TABLE {name} AS {empty}")
    try:
        yield
    finally:
        run(f"DROP TABLE {name}")


def fill(name: str, rows: Sequence[Sequence[object]]) -> None:
    if not rows:
        return
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {name} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
            return
        # One transaction for speed, but not `atomic`, whose BEGIN IMMEDIATE takes the write lock.
        cursor.execute("SAVEPOINT staging")
        try:
            cursor.executemany(
                f"INSERT INTO {name} VALUES ({', '.join(['%s'] * len(rows[0]))})",
                [[_for_sqlite(value) for value in row] for row in rows],
            )
        finally:
            cursor.execute("RELEASE staging")


def index(name: str, *columns: str) -> None:
    run(f"CREATE INDEX {name}_key ON {name} ({', '.join(columns)})")
    run(f"ANALYZE {name}")


def refresh_statistics(model: type[Model]) -> None:
    """Or PostgreSQL plans searches for the table as it was, until it gets round to this itself."""
    if connection.vendor == "postgresql":
        run(f"ANALYZE {model._meta.db_table}")


@contextmanager
def roomy_cache() -> Iterator[None]:
    """SQLite's default of 2 MB makes it write each index page many times under the lock."""
    if connection.vendor != "sqlite":
        yield
        return
    [(usual,)] = select("PRAGMA cache_size")
    run("PRAGMA cache_size = -131072")
    try:
        yield
    finally:
        run(f"PRAGMA cache_size = {usual}")


class Merge:
    """From the table `staged` into a model's. `values` is SQL over the rows `new` and `old`."""

    def __init__(self, model: type[Model], values: Mapping[str, str]) -> None:
        self.model, self.table, self.values = model, model._meta.db_table, values
        self.key, *self.others = values
        self.joined = f"staged new LEFT JOIN {self.table} old ON old.{self.key} = new.{self.key}"
        differs = "IS NOT" if connection.vendor == "sqlite" else "IS DISTINCT FROM"
        self._changes = {name: f"({sql}) {differs} old.{name}" for name, sql in values.items()}
        self.differs = " OR ".join(self._changes.values())

    def count_known(self) -> int:
        return int(select(f"SELECT COUNT(old.{self.key}) FROM {self.joined}")[0][0])

    def results(self, keys: Sequence[str]) -> list[Any]:
        """The records that those staged rows would become, in the order of `keys`."""
        columns = ", ".join(f"{sql} AS {name}" for name, sql in self.values.items())
        sql = f"SELECT {columns} FROM {self.joined} WHERE new.{self.key} {among(keys)}"
        records = self.model._default_manager.raw(sql, list(keys)) if keys else []
        return sorted(records, key=lambda record: keys.index(record.pk))

    def count_changes(self) -> dict[str, int]:
        """For each column, in how many known records it would change."""
        counts = ", ".join(f"COUNT(*) FILTER (WHERE {self._changes[name]})" for name in self.others)
        [found] = select(f"SELECT {counts} FROM {self.joined} WHERE old.{self.key} IS NOT NULL")
        return {name: count for name, count in zip(self.others, found, strict=True) if count}

    def changes(self, name: str) -> list[tuple[Any, ...]]:
        """The key, old value and new value of each known record in which that column changes."""
        return select(
            f"SELECT new.{self.key}, old.{name}, {self.values[name]} FROM {self.joined} "
            f"WHERE old.{self.key} IS NOT NULL AND {self._changes[name]} ORDER BY 1"
        )

    def drop_unchanged(self, unless: str = "FALSE") -> None:
        """Leaves less to do under the lock."""
        run(
            f"DELETE FROM staged AS new WHERE EXISTS (SELECT 1 FROM {self.table} old "
            f"WHERE old.{self.key} = new.{self.key} AND NOT ({self.differs} OR {unless}))"
        )

    def apply(self) -> None:
        """Rows are locked in the order of their keys, as purchases lock them."""
        run(
            f"INSERT INTO {self.table} ({', '.join(self.values)}) "
            f"SELECT {', '.join(self.values.values())} FROM {self.joined} "
            f"WHERE TRUE ORDER BY new.{self.key} ON CONFLICT ({self.key}) DO UPDATE SET "
            + ", ".join(f"{name} = excluded.{name}" for name in self.others)
        )


def _for_sqlite(value: object) -> Any:
    """Django keeps times there as UTC text without an offset."""
    return str(value).removesuffix("+00:00") if isinstance(value, datetime) else value
