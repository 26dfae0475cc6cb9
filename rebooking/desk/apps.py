from django.apps import AppConfig


class DeskConfig(AppConfig):
    name = "rebooking.desk"

    def ready(self) -> None:
        from agent.signals import run_changed
        from approvals.signals import changed
        from rebooking.desk import cases

        changed.connect(cases.on_approval_changed)
        run_changed.connect(cases.on_run_changed)
