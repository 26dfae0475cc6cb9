from argparse import ArgumentParser
from datetime import date
from typing import Any

from approvals.actors import COMMAND
from rebooking.management.base import DatabaseCommand
from rebooking.management.commands.erase_subjects import past_day
from rebooking.travel import AGENT
from rebooking.travel.erasure import TripEraser


class Command(DatabaseCommand):
    help = "Erase the conversations and travellers' details of trips that ended before a date."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--before", required=True, type=past_day, metavar="DATE", help="UTC.")
        parser.add_argument("--dry-run", action="store_true", help="Count, and erase nothing.")

    def handle(self, *args: Any, before: date, dry_run: bool, **options: Any) -> None:
        counts = TripEraser(AGENT, actor=COMMAND, dry_run=dry_run).erase_ended(before)
        verb = "Would erase" if dry_run else "Erased"
        self.stdout.write(
            f"{verb} {counts['subjects']} trips, and {counts['conversations']} conversations "
            f"without a booking. Kept {counts['kept']} trips that are still being worked on."
        )
