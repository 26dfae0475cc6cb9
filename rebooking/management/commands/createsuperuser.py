from typing import Any

from django.contrib.auth.management.commands import createsuperuser
from django.contrib.auth.models import User
from django.db.models.signals import post_save

from approvals.actors import COMMAND
from approvals.models import Member, Role
from approvals.people import accounts
from rebooking.management.base import DatabaseCommand


def _on_created(instance: User, **_: object) -> None:
    accounts.record_account("user.created", instance, actor=COMMAND)
    if not User.objects.filter(is_superuser=True).exclude(pk=instance.pk).exists():
        # The first administrator has nobody to give them a role, and the desk needs one.
        accounts.save_rights(Member(user=instance, roles=[Role.SUPERVISOR]), actor=COMMAND)


class Command(DatabaseCommand, createsuperuser.Command):
    """Django's command, audited. A transaction around its prompts would lock SQLite meanwhile."""

    def handle(self, *args: Any, **options: Any) -> None:
        post_save.connect(_on_created, User)
        try:
            super().handle(*args, **options)
        finally:
            post_save.disconnect(_on_created, User)
