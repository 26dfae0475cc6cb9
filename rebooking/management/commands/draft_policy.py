from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from agent import drafting
from agent.errors import Unreachable
from agent.mcp import declarations


class Command(BaseCommand):
    help = "List the tools of a declared agent's servers, as a safe policy to add to AGENTS_FILE."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="An agent of AGENTS_FILE. It needs only its servers.")

    def handle(self, *args: Any, name: str, **options: Any) -> None:
        if name not in (agents := declarations.current().agents):
            known = ", ".join(agents) or "none"
            raise CommandError(f"AGENTS_FILE declares no agent {name}. It declares: {known}.")
        try:
            self.stdout.write(drafting.draft(name))
        except Unreachable as fault:
            raise CommandError(f"No policy was drafted: {fault}.") from None
