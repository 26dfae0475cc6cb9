from typing import Any

from approvals import sweeper
from approvals.management.commands import sweep_approvals
from rebooking.management.base import DatabaseCommand
from rebooking.serving import processes


class Command(DatabaseCommand, sweep_approvals.Command):
    """Migrates first, and leaves passes and deliveries to `serve` or `worker`."""

    def handle(self, *args: Any, once: bool, **options: Any) -> None:
        if once:
            sweeper.sweep()
            return
        stop = processes.stop_signal()
        with processes.sweeping():
            self.stdout.write("Sweeping")
            self.stdout.flush()
            processes.beat_until(stop)
