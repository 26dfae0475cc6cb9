from typing import Any

from django.conf import settings
from django.core.management import CommandError

from agent import runs
from approvals.background import dispatch
from approvals.notifications import sending
from rebooking.management.base import DatabaseCommand
from rebooking.serving import broker, processes

# All that a message in Redis can set off.
JOBS: list[dispatch.Job] = [runs.advance, runs.resume, sending.deliver]


class Command(DatabaseCommand):
    help = "Run passes and deliveries. Needs REDIS_URL; any number may run."

    def execute(self, *args: Any, **options: Any) -> Any:
        if not settings.REDIS_URL:
            raise CommandError(
                "A worker needs REDIS_URL and DATABASE_URL, the same as `serve` has. "
                "On one machine, run `serve` alone: it does this work itself."
            )
        return super().execute(*args, **options)

    def handle(self, *args: Any, **options: Any) -> None:
        stop = processes.stop_signal()
        with processes.working(), broker.receiving(JOBS, on_failure=stop.set) as has_failed:
            processes.settle_memory()
            self.stdout.write("Working")
            self.stdout.flush()
            processes.beat_until(stop)
            if has_failed.is_set():
                raise CommandError("A lane's consumer has stopped. The log above says why.")
