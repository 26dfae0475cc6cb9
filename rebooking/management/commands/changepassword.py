import getpass
from typing import Any

from django.contrib.auth.management.commands import changepassword
from django.contrib.auth.models import User

from approvals import audit
from approvals.actors import COMMAND
from rebooking.management.base import DatabaseCommand


class Command(DatabaseCommand, changepassword.Command):
    """Django's command, audited. A transaction around its prompts would lock SQLite meanwhile."""

    def handle(self, *args: Any, **options: Any) -> Any:
        answer = super().handle(*args, **options)
        user = User.objects.get(username=options["username"] or getpass.getuser())
        audit.record("password.changed", COMMAND, data={"user": user.pk})
        return answer
