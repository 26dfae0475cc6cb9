from typing import Any

from django.contrib.auth.management.commands import createsuperuser
from django.contrib.auth.models import User
from django.db.models.signals import post_save

from approvals import people
from approvals.actors import COMMAND
from rebooking.management.base import DatabaseCommand


def _audit(instance: User, **_: object) -> None:
    people.record_account("user.created", instance, actor=COMMAND)


class Command(DatabaseCommand, createsuperuser.Command):
    """Django's command, audited. A transaction around its prompts would lock SQLite meanwhile."""

    def handle(self, *args: Any, **options: Any) -> None:
        post_save.connect(_audit, User)
        try:
            super().handle(*args, **options)
        finally:
            post_save.disconnect(_audit, User)
