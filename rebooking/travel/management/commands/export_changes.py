from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from approvals import spreadsheets
from approvals.actors import COMMAND
from approvals.errors import Invalid
from rebooking.management.base import DatabaseCommand
from rebooking.travel import changes


class Command(DatabaseCommand):
    help = "Print every rebooking and hotel stay made here, as CSV, for ticketing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--since", metavar="CURSOR", default="", help="The last cursor that you handled."
        )

    def handle(self, *args: Any, since: str, **options: Any) -> None:
        try:
            rows = changes.rows(since.strip(), COMMAND)
        except Invalid as error:
            raise CommandError(error) from None
        for piece in spreadsheets.stream(changes.COLUMNS, rows):
            self.stdout.write(piece, ending="")
