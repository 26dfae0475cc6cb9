from argparse import ArgumentParser, ArgumentTypeError
from datetime import date
from typing import Any

from django.core.management import CommandError
from django.utils import timezone

from approvals.actors import COMMAND
from rebooking import erasure
from rebooking.management.base import DatabaseCommand


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a date such as 2026-12-31") from None


class Command(DatabaseCommand):
    help = "Erase the conversations and travellers' details of trips that ended before a date."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--before", required=True, type=day, metavar="DATE", help="In UTC.")
        parser.add_argument("--dry-run", action="store_true", help="Count, and erase nothing.")

    def handle(self, *args: Any, before: date, dry_run: bool, **options: Any) -> None:
        if before > timezone.now().date():
            raise CommandError(f"{before} is in the future, when some trips are not yet over.")
        counts = erasure.erase(before, actor=COMMAND, dry_run=dry_run)
        verb = "Would erase" if dry_run else "Erased"
        self.stdout.write(
            f"{verb} {counts['trips']} trips, and {counts['conversations']} conversations without "
            f"a booking. Kept {counts['kept']} trips that are still being worked on."
        )
