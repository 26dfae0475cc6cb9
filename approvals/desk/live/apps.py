from django.apps import AppConfig


class LiveConfig(AppConfig):
    name = "approvals.desk.live"

    def ready(self) -> None:
        from agent.signals import run_changed
        from approvals.desk.live import hints
        from approvals.signals import changed

        changed.connect(hints.on_approval_changed)
        run_changed.connect(hints.on_run_changed)
