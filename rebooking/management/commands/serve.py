import socket
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import connections

from approvals import policy_history
from rebooking.management.base import DatabaseCommand
from rebooking.serving import server


class Command(DatabaseCommand):
    help = "Migrate and serve. Without REDIS_URL it also runs passes and sweeps."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            listener = socket.create_server((host, port), family=family, backlog=2048)
        except (OSError, OverflowError) as error:
            raise CommandError(f"Cannot listen on {host}:{port}: {error}") from None
        if not settings.SITE_URL:
            name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
            name = f"[{name}]" if ":" in name else name
            settings.SITE_URL = f"http://{name}:{listener.getsockname()[1]}"
            settings.ALLOWED_HOSTS.append(name)
        if settings.SECURE_SSL_REDIRECT and not settings.TRUSTED_PROXIES:
            self.stderr.write(
                "Set TRUSTED_PROXIES to the address of the proxy that provides https. Until then, "
                "the audit log and the sign-in throttles see every visitor as that proxy."
            )
        policy_history.record_all()
        self.prepare(**options)
        connections.close_all()
        server.serve(listener, self._announce)

    def prepare(self, **options: Any) -> None:
        """Runs once the port is ours, and before the first request."""

    def welcome(self) -> str:
        return f"Serving on {settings.SITE_URL}/"

    def _announce(self) -> None:
        self.stdout.write(self.welcome())
        self.stdout.flush()
