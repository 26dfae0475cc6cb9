from argparse import ArgumentParser
from threading import Thread
from typing import Any

from django.conf import settings

from rebooking.demo import crowd, gateway, site
from rebooking.demo.records import BOOKINGS
from rebooking.management.commands import serve


class Command(serve.Command):
    help = "Serve with the demo data and users. A restart keeps all data."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--reset", action="store_true", help="Start afresh.")

    def handle(self, *args: Any, **options: Any) -> None:
        self.has_gateway = gateway.declare()
        super().handle(*args, **options)

    def prepare(self, **options: Any) -> None:
        if options["reset"]:
            site.reset()
        self.password = site.set_up()
        self.token = gateway.token() if self.has_gateway else ""

    def welcome(self) -> str:
        site = settings.SITE_URL
        travellers = ", ".join(f"{ref} {surname}" for ref, _, surname, _ in BOOKINGS)
        connecting = (
            f"MCP gateway {site}/mcp/{gateway.AGENT}   for any MCP client, with the header\n"
            f"            Authorization: Bearer {self.token}\n"
        )
        return (
            f"Travellers  {site}/\n"
            f"            {travellers}\n"
            f"Desk        {site}/desk/   as reviewer or supervisor\n"
            f"A storm     {site}/desk/board/   as supervisor\n"
            f"Audit       {site}/admin/  as auditor or admin\n"
            f"Password    {self.password}\n"
            f"{connecting if self.has_gateway else ''}"
            f"{super().welcome()}"
        )

    def _announce(self) -> None:
        super()._announce()
        Thread(target=crowd.arrive, daemon=True).start()
        if self.has_gateway:
            Thread(target=gateway.call, daemon=True).start()
