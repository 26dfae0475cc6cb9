from django.apps import AppConfig


class LiveConfig(AppConfig):
    name = "rebooking.live"

    def ready(self) -> None:
        from agent.signals import run_changed
        from approvals.signals import changed
        from rebooking.live import hints

        changed.connect(hints.on_approval_changed)
        run_changed.connect(hints.on_run_changed)
