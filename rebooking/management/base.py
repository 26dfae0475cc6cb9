import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from approvals.audit import keys

ADVISORY_LOCK = int.from_bytes(b"rebook")


def migrate() -> None:
    """Bring the database up to date, so that any command can be the first one run."""
    with alone():
        executor = MigrationExecutor(connection)
        loader = executor.loader
        unknown = loader.applied_migrations.keys() - loader.disk_migrations.keys()
        if names := sorted(f"{app}.{name}" for app, name in unknown if app in loader.migrated_apps):
            raise CommandError(
                f"Another version has migrated this database ({names[0]}). "
                "Install that version, or restore a backup from before the upgrade."
            )
        if executor.migration_plan(loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, skip_checks=True)


@contextmanager
def alone() -> Iterator[None]:
    """Processes that start together take turns. The lock goes with a process that dies."""
    if connection.vendor == "sqlite":
        with open(settings.DATA_DIR / "migrate.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        return
    # A transaction's lock, on a connection of its own, also holds behind PgBouncer.
    holder = connection.copy()
    try:
        holder.set_autocommit(False)
        with holder.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [ADVISORY_LOCK])
        yield
        holder.rollback()
    finally:
        holder.close()


class DatabaseCommand(BaseCommand):
    requires_system_checks = []
    checks_audit_key = True

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            migrate()
            if self.checks_audit_key:
                keys.check()
            return super().execute(*args, **options)
        except OperationalError as error:
            raise CommandError(f"The database cannot be used: {error}") from error
