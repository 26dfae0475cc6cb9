from django.apps import AppConfig


class GatewayConfig(AppConfig):
    name = "agent.gateway"

    def ready(self) -> None:
        from agent.gateway import presenter

        presenter.register()
