from argparse import ArgumentParser
from typing import Any

from approvals import sweeper
from rebooking.management.base import DatabaseCommand
from rebooking.serving import processes


class Command(DatabaseCommand):
    help = "Expire requests, time out and recover runs, and chain the audit log."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--once", action="store_true", help="Sweep once and exit.")

    def handle(self, *args: Any, once: bool, **options: Any) -> None:
        if once:
            sweeper.sweep()
            return
        stop = processes.stop_signal()
        with processes.sweeping():
            self.stdout.write("Sweeping")
            self.stdout.flush()
            processes.beat_until(stop)
