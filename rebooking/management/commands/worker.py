from threading import Event, Thread
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from agent import runs
from approvals import policy_history
from approvals.background import dispatch
from approvals.notifications import sending
from rebooking.management.base import DatabaseCommand
from rebooking.serving import processes, worker

# All that a message in Redis can set off.
JOBS: list[dispatch.Job] = [runs.advance, runs.resume, sending.deliver]
if settings.TRAVEL:
    from rebooking.storm import jobs

    JOBS += [jobs.advance_plan, jobs.buy_line]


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
        stop = Event()

        def on_ready() -> None:
            processes.settle_memory()
            Thread(target=processes.beat_until, args=[stop], daemon=True).start()
            self.stdout.write("Working")
            self.stdout.flush()

        def on_stop() -> None:
            stop.set()
            processes.wind_down()

        policy_history.record_all()
        processes.prepare_passes()
        if worker.work(JOBS, on_ready, on_stop):
            raise CommandError("Celery has stopped. The log above says why.")
