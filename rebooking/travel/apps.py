from django.apps import AppConfig


class TravelConfig(AppConfig):
    name = "rebooking.travel"

    def ready(self) -> None:
        from approvals import signals
        from rebooking.travel import holds

        signals.held.connect(holds.hold)
        signals.released.connect(holds.release)
