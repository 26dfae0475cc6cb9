import json
import os
import subprocess
import sys
from argparse import ArgumentParser
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError

from rebooking.assistant.evaluation import scenarios
from rebooking.environment import Environment

TRIAL = """
import django, json, sys
django.setup()
from rebooking.assistant.evaluation import trial
trial.main(*json.loads(sys.argv[1]))
"""


class Command(BaseCommand):
    help = "Score the configured model on model-written scenarios, in a scratch database."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("names", nargs="*", metavar="SCENARIO", help="Only these.")
        parser.add_argument(
            "--set",
            action="append",
            choices=scenarios.SETS,
            dest="sets",
            help="Play this set. It can be given again. The default is basic and more.",
        )
        parser.add_argument("--totals", action="store_true", help="Leave out each scenario's line.")

    def handle(
        self, *args: Any, names: list[str], sets: list[str] | None, totals: bool, **options: Any
    ) -> None:
        sets = list(dict.fromkeys(sets or ["basic", "more"]))
        known = [name for title in sets for name in scenarios.load(title)]
        if unknown := [name for name in names if name not in known]:
            raise CommandError(
                f"There is no scenario {unknown[0]}. Choose from {', '.join(known)}."
            )
        # A process of its own, away from `.env`, cannot reach the real database, queue or inboxes.
        with TemporaryDirectory(prefix="rebooking-evaluate-") as folder:
            command = [sys.executable, "-c", TRIAL, json.dumps([sets, names, totals])]
            status = subprocess.call(command, cwd=folder, env=_environment(folder))
        if status:
            sys.exit(status)


def _environment(folder: str) -> dict[str, str]:
    """Of all our settings, only the model's. A fallback would be scored in its place."""
    ours = (*Environment.model_fields, "OTEL_")
    environment = {name: v for name, v in os.environ.items() if not name.upper().startswith(ours)}
    for name in Environment.model_fields:
        if name.startswith(("LLM_", "OLLAMA_", "OPENAI_", "RUN_")) and "FALLBACK" not in name:
            value = getattr(settings, name)
            environment[name] = value if isinstance(value, str) else json.dumps(value)
    return environment | {
        "DATA_DIR": folder,
        "DJANGO_SETTINGS_MODULE": "rebooking.settings",
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
    }
