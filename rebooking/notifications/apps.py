from django.apps import AppConfig


class NotificationsConfig(AppConfig):
    name = "rebooking.notifications"

    def ready(self) -> None:
        from agent.signals import run_changed
        from approvals.signals import changed
        from rebooking.notifications import events

        changed.connect(events.on_approval_changed)
        run_changed.connect(events.on_run_changed)
