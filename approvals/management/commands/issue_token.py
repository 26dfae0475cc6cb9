from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError as Unfit
from django.core.management import BaseCommand, CommandError
from django.db import transaction
from pydantic import BaseModel, ValidationError

from approvals.actors import COMMAND
from approvals.audit import keys
from approvals.errors import Invalid
from approvals.models import Member, Role
from approvals.people import accounts, ceilings
from approvals.people.users import USERNAME, User
from approvals.thresholds import Queue
from approvals.validation import describe


class Rights(BaseModel):
    queues: list[Queue] | None


class Command(BaseCommand):
    help = "Give a user a role, creating them if needed, and print a new API token for it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user")
        parser.add_argument("--role", required=True, choices=Role.values)
        parser.add_argument(
            "--agent",
            action="append",
            default=[],
            dest="agents",
            metavar="NAME",
            help="The agent or gate client that the token is for. May be repeated. Default: all.",
        )
        parser.add_argument(
            "--ceiling",
            action="append",
            dest="ceilings",
            metavar="AMOUNT",
            help="The most that they may approve: 700, or 500EUR. Repeat it for each currency.",
        )
        parser.add_argument("--queue", action="append", dest="queues", help="May be repeated.")

    @transaction.atomic
    def handle(self, *args: Any, user: str, role: str, **options: Any) -> None:
        keys.check()
        try:
            rights = Rights.model_validate(options)
            name_field: Any = User._meta.get_field(USERNAME)
            name_field.clean(user, None)
        except ValidationError as error:
            raise CommandError(describe(error)) from None
        except Unfit as error:
            raise CommandError(f"user: {' '.join(error.messages)}") from None
        account, _ = User.objects.get_or_create(
            defaults={"password": make_password(None)}, **{USERNAME: user}
        )
        if not account.is_active:
            raise CommandError(f"{user} is deactivated, so a token would not work.")

        member = Member.objects.filter(user=account).first() or Member(user=account)
        member.roles = sorted({*member.roles, role})
        member.queues = rights.queues or member.queues
        try:
            if options["ceilings"]:
                member.ceilings = ceilings.parse(", ".join(options["ceilings"]))
            accounts.save_rights(member, actor=COMMAND)
            secret = accounts.issue_token(member, role, actor=COMMAND, agents=options["agents"])
        except Invalid as error:
            raise CommandError(str(error)) from None
        self.stdout.write(f"A {role} token for {user}. It is not shown again.\n{secret}")
