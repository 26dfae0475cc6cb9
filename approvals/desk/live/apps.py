from typing import Any

from django.apps import AppConfig


class LiveConfig(AppConfig):
    name = "approvals.desk.live"

    def ready(self) -> None:
        from agent.signals import run_changed
        from approvals.desk.live import hints
        from approvals.signals import changed

        def on_run_changed(run: Any, **_: object) -> None:
            hints.changed(run.conversation.subject, [hints.DESK])

        changed.connect(hints.on_approval_changed)
        run_changed.connect(on_run_changed, weak=False)
