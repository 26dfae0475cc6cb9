from argparse import ArgumentParser
from typing import Any

from rebooking import background, sweeper
from rebooking.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Expire requests, time out and recover runs, and chain the audit log."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--once", action="store_true", help="Sweep once and exit.")

    def handle(self, *args: Any, once: bool, **options: Any) -> None:
        if once:
            sweeper.sweep()
            return
        stop = background.stop_signal()
        with background.sweeping():
            self.stdout.write("Sweeping")
            self.stdout.flush()
            background.beat_until(stop)
