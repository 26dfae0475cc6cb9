"""Django's `migrate`, as one transaction: a process killed at any moment has changed nothing.

Left alone, Django commits a migration before it records it as applied, and adds the permissions
of new models later still. No migration may set `atomic = False`.
"""

from typing import Any

from django.core.management.commands import migrate
from django.db import connection, transaction


class Command(migrate.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        # SQLite must not enforce foreign keys while it rebuilds a table, and that cannot be
        # switched inside a transaction.
        with connection.constraint_checks_disabled(), transaction.atomic():
            super().handle(*args, **options)

    def migration_progress_callback(self, action: str, *args: Any, **kwargs: Any) -> None:
        if action in ("apply_success", "unapply_success"):
            # PostgreSQL will not alter a table whose changed rows still await their checks.
            connection.check_constraints()
        super().migration_progress_callback(action, *args, **kwargs)
