"""Triggers by which the database itself refuses to change or delete the audit log."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

TABLES = ("approvals_auditentry", "approvals_auditseal")
REFUSAL = "the audit log is append-only"


def install() -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(
                "CREATE OR REPLACE FUNCTION append_only() RETURNS trigger LANGUAGE plpgsql AS "
                f"$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'; END $$"
            )
        for name, table, event in _triggers():
            if connection.vendor == "postgresql":
                action = "EXECUTE FUNCTION append_only()"
            else:
                action = f"BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
            cursor.execute(f"CREATE TRIGGER {name} BEFORE {event} ON {table} {action}")


def remove() -> None:
    with connection.cursor() as cursor:
        for name, table, _ in _triggers():
            where = f" ON {table}" if connection.vendor == "postgresql" else ""
            cursor.execute(f"DROP TRIGGER {name}{where}")


@contextmanager
def lifted() -> Iterator[None]:
    """For erasing a whole demo database. Nobody else ever sees the log unguarded."""
    with transaction.atomic():
        remove()
        yield
        install()


def _triggers() -> list[tuple[str, str, str]]:
    events = ["update", "delete", *(["truncate"] if connection.vendor == "postgresql" else [])]
    return [(f"{table}_no_{event}", table, event) for table in TABLES for event in events]
