from django.apps import AppConfig


class DeskConfig(AppConfig):
    name = "rebooking.desk"

    def ready(self) -> None:
        from agent.signals import person_asked, run_changed
        from approvals.signals import changed
        from rebooking.desk import cases

        changed.connect(cases.on_approval_changed)
        run_changed.connect(cases.on_run_changed)
        person_asked.connect(cases.on_person_asked)
