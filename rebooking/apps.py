from django.apps import AppConfig
from django.conf import settings


class SiteConfig(AppConfig):
    name = "rebooking"

    def ready(self) -> None:
        from approvals import sweeper
        from approvals.background import dispatch, health
        from rebooking.telemetry import gauges
        from rebooking.telemetry.models import Pulse

        sweeper.swept.connect(lambda **_: gauges.note_sweep(), weak=False)
        health.trial_write = lambda: Pulse.note("health")
        if settings.REDIS_URL:
            from rebooking.serving.broker import Broker  # One machine never loads Celery.

            dispatch.broker = Broker(settings.REDIS_URL)
