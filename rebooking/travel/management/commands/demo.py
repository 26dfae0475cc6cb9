from argparse import ArgumentParser
from threading import Thread
from typing import Any

from django.conf import settings

from rebooking.demo import crowd, site
from rebooking.demo.records import BOOKINGS
from rebooking.management.commands import serve


class Command(serve.Command):
    help = "Serve with the demo data and users. A restart keeps all data."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--reset", action="store_true", help="Start afresh.")

    def prepare(self, **options: Any) -> None:
        if options["reset"]:
            site.reset()
        self.password = site.set_up()

    def welcome(self) -> str:
        site = settings.SITE_URL
        travellers = ", ".join(f"{ref} {surname}" for ref, _, surname, _ in BOOKINGS)
        return (
            f"Travellers  {site}/\n"
            f"            {travellers}\n"
            f"Desk        {site}/desk/   as reviewer or supervisor\n"
            f"A storm     {site}/desk/board/   as supervisor\n"
            f"Audit       {site}/admin/  as auditor or admin\n"
            f"Password    {self.password}\n"
            f"{super().welcome()}"
        )

    def _announce(self) -> None:
        super()._announce()
        Thread(target=crowd.arrive, daemon=True).start()
