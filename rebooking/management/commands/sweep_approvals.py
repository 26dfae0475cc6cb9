import signal
from argparse import ArgumentParser
from functools import partial
from threading import Event
from typing import Any

from rebooking import loops, sweeper
from rebooking.management.base import DatabaseCommand
from rebooking.telemetry import gauges


class Command(DatabaseCommand):
    help = "Expire requests, time out and recover runs, and chain the audit log."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--once", action="store_true", help="Sweep once and exit.")

    def handle(self, *args: Any, once: bool, **options: Any) -> None:
        if once:
            sweeper.sweep()
            return
        stop = Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        gauges.start()
        loops.repeat(partial(sweeper.sweep, stop), sweeper.SECONDS, stop)
