from django.apps import AppConfig
from django.conf import settings


class AgentConfig(AppConfig):
    name = "agent"

    def ready(self) -> None:
        from agent import cases, leases, runs  # noqa: F401
        from agent.mcp import declarations
        from agent.presenter import RunPresenter
        from agent.signals import run_changed
        from approvals import policy, presenters, signals, sweeper
        from approvals.replay import drafts

        policy.packaged.update(settings.AGENTS)
        declarations.install()  # A faulty file stops start-up.
        drafts.read_agents_file = declarations.policies_in
        presenters.register(RunPresenter())
        signals.changed.connect(runs.on_approval_changed)
        run_changed.connect(runs.on_run_changed)
        sweeper.register(sweeper.for_each(leases.lapsed, runs.recover))
        sweeper.register(runs.submit_due)
