from django.apps import AppConfig


class AgentConfig(AppConfig):
    name = "agent"

    def ready(self) -> None:
        from agent import runs
        from approvals import signals

        signals.changed.connect(runs.on_approval_changed)
