from django.apps import AppConfig


class AgentConfig(AppConfig):
    name = "agent"

    def ready(self) -> None:
        from agent import runs
        from agent.mcp import declarations
        from approvals import signals

        declarations.install()  # A faulty file stops start-up.
        signals.changed.connect(runs.on_approval_changed)
