from django.apps import AppConfig


class NotificationsConfig(AppConfig):
    name = "approvals.notifications"

    def ready(self) -> None:
        from agent.signals import run_changed
        from approvals.notifications import events
        from approvals.signals import changed

        changed.connect(events.on_approval_changed)
        run_changed.connect(events.on_run_changed)
