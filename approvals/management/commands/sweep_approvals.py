from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from approvals import sweeper
from approvals.background import dispatch, timers


class Command(BaseCommand):
    help = "Expire and escalate requests, hand out due work, and chain the audit log."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--once", action="store_true", help="Sweep once and exit.")

    def handle(self, *args: Any, once: bool, **options: Any) -> None:
        dispatch.start()  # Its threads send the notifications that a sweep finds due.
        try:
            if once:
                sweeper.sweep()
                dispatch.finish()
            else:
                self.stdout.write("Sweeping")
                self.stdout.flush()
                timers.repeat(sweeper.sweep, sweeper.SECONDS, timers.stop_signal())
        finally:
            dispatch.stop()
