from argparse import ArgumentParser, ArgumentTypeError
from datetime import date
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.utils import timezone
from django.utils.module_loading import import_string

from agent.erasure import subjects
from approvals.actors import COMMAND
from approvals.errors import Refusal
from rebooking.management.base import DatabaseCommand


def past_day(text: str) -> date:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a date such as 2026-12-31") from None
    if day > timezone.now().date():
        raise ArgumentTypeError(f"{day} is in the future, when some things are not yet over")
    return day


class Command(DatabaseCommand):
    help = "Erase what is personal about one subject, or about all that ended before a date."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--agent", metavar="NAME", help="Or client:NAME. By default, all.")
        which = parser.add_mutually_exclusive_group(required=True)
        which.add_argument("--subject", help="Needs --agent.")
        which.add_argument("--before", type=past_day, metavar="DATE", help="In UTC.")
        parser.add_argument("--dry-run", action="store_true", help="Count, and erase nothing.")

    def handle(self, *args: Any, agent: str | None, dry_run: bool, **options: Any) -> None:
        subject, known = options["subject"], sorted({*settings.AGENTS, *subjects.agents()})
        if agent not in known and (agent is not None or subject is not None):
            raise CommandError(f"Give --agent as one of these: {', '.join(known)}.")
        verb = "Would erase" if dry_run else "Erased"
        for name in [agent] if agent else known:
            kind = import_string(own) if (own := settings.ERASERS.get(name)) else subjects.Eraser
            eraser = kind(name, actor=COMMAND, dry_run=dry_run)
            if subject is None:
                counts = eraser.erase_ended(options["before"])
                self.stdout.write(
                    f"{name}: {verb} {counts['subjects']} subjects, and {counts['conversations']} "
                    f"conversations without one. Kept {counts['kept']} that are still in use."
                )
                continue
            try:
                eraser.erase_one(subject)
            except Refusal as refusal:
                raise CommandError(str(refusal)) from None
            self.stdout.write(f"{verb} {subject}.")
