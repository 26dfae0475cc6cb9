import getpass
from typing import Any

from django.contrib.auth.management.commands import changepassword
from django.contrib.auth.models import User
from django.db.models.signals import pre_save

from approvals import audit
from approvals.actors import COMMAND
from rebooking.management.base import DatabaseCommand


def _catch_up(instance: User, **_: object) -> None:
    """Django saves the whole account as it was before the prompts, which may have waited long."""
    others = [field.name for field in User._meta.fields if field.name != "password"]
    instance.refresh_from_db(fields=others)


class Command(DatabaseCommand, changepassword.Command):
    """Django's command, audited. A transaction around its prompts would lock SQLite meanwhile."""

    def handle(self, *args: Any, **options: Any) -> Any:
        pre_save.connect(_catch_up, User)
        try:
            answer = super().handle(*args, **options)
        finally:
            pre_save.disconnect(_catch_up, User)
        user = User.objects.get(username=options["username"] or getpass.getuser())
        audit.record("password.changed", COMMAND, data={"user": user.pk})
        return answer
