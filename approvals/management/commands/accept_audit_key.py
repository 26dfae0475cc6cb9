from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from approvals.actors import COMMAND
from approvals.audit import chain


class Command(BaseCommand):
    help = "Carry on with the present audit key, although another has signed part of the log."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--confirm", action="store_true", help="Without it, nothing changes.")

    def handle(self, *args: Any, confirm: bool, **options: Any) -> None:
        if not (unverified := chain.unverified()):
            self.stdout.write("This key fits the log, so there is nothing to accept.")
        elif confirm:
            chain.accept_key(unverified, actor=COMMAND)
            self.stdout.write(f"Accepted. From now on, a change shows in: {unverified}.")
        else:
            self.stdout.write(
                f"This key did not sign: {unverified}.\n"
                "If you accept it, nobody can tell whether those were changed before today. "
                "To accept it, stop every process that uses the database, and add --confirm."
            )
