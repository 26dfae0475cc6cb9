from django.apps import AppConfig


class GatewayConfig(AppConfig):
    name = "agent.gateway"

    def ready(self) -> None:
        from agent.gateway.presenter import GatewayPresenter
        from agent.mcp import declarations
        from approvals import presenters

        presenter = GatewayPresenter()
        for name in declarations.current().gateways:
            presenters.register(presenter, name)
