from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand, CommandError

from approvals.audit import chain

SHOWN = 50


class Command(BaseCommand):
    help = "Check that no audit entry was changed, removed or reordered."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--head", default="", help="A head that an earlier check printed.")

    def handle(self, *args: Any, head: str, **options: Any) -> None:
        report = chain.verify(head.strip())
        self.stdout.write(f"{report.chained} entries chained, {report.unchained} not yet chained")
        if report.faults:
            self.stdout.write("\n".join(report.faults[:SHOWN]))
            raise CommandError(f"The audit log is not intact. Faults found: {len(report.faults)}.")
        self.stdout.write("The audit log is intact.")
        if report.foreign:
            self.stdout.write(
                f"An earlier key signed {report.foreign}. They are as they were when this key "
                "was accepted, and nothing is known of them before that."
            )
        if report.head:
            self.stdout.write(f"Keep this head somewhere else, for --head:\n{report.head}")
