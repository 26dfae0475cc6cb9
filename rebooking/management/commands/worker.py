from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import connections

from agent import broker, dispatch
from rebooking import background
from rebooking.management.base import DatabaseCommand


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
        stop = background.stop_signal()
        connections.close_all()
        with background.working(), broker.receiving(self._announce) as is_receiving:
            while not stop.wait(1):
                if not is_receiving():
                    raise CommandError("A queue's consumer has stopped. The log above says why.")

    def _announce(self, lane: dispatch.Lane) -> None:
        self.stdout.write(f"Working on the {lane} lane")
        self.stdout.flush()
