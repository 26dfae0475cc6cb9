from django.apps import AppConfig
from django.conf import settings


class TelemetryConfig(AppConfig):
    name = "rebooking.telemetry"

    def ready(self) -> None:
        if settings.TELEMETRY_SIGNALS:
            from rebooking.telemetry import sdk  # Slow to import, so only when it has a use.

            sdk.start(settings.TELEMETRY_SIGNALS)
