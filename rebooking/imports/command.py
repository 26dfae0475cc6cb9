from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError
from tqdm import tqdm

from approvals.actors import COMMAND
from approvals.errors import Invalid
from rebooking.imports import loading, tables, times
from rebooking.imports.kinds import Kind
from rebooking.management.base import DatabaseCommand


class ImportCommand(DatabaseCommand):
    kind: type[Kind]

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help=f"Columns: {', '.join(self.kind.required)}.")
        parser.add_argument("--dry-run", action="store_true", help="Check it, and change nothing.")
        parser.add_argument("--encoding", default="utf-8", help="Of a CSV file, if not UTF-8.")
        parser.set_defaults(as_of="", date_order="")
        if "as_of" in self.kind.options:
            parser.add_argument(
                "--as-of",
                metavar="TIME",
                default="",
                help="The file already counts our sales up to this time, as in 2027-01-31T18:05Z.",
            )
        if "date_order" in self.kind.options:
            parser.add_argument(
                "--date-order", choices=times.ORDERS, help="How to read dates such as 03/04/2027."
            )

    def handle(self, *args: Any, file: Path, dry_run: bool, **options: Any) -> None:
        chosen = loading.Options(options["as_of"], options["encoding"], options["date_order"] or "")
        try:
            report = self._load(file, chosen, dry_run)
        except OSError as error:
            raise CommandError(f"{file} cannot be read: {error.strerror}.") from None
        except Invalid as error:
            raise CommandError(f"Nothing was imported from {file}.\n{error}") from None
        if dry_run:
            self.stdout.write("This is a dry run: nothing was imported.")
        for note in report.notes:
            self.stdout.write(note)
        self.stdout.write(f"{report.added} added, {report.updated} updated")

    def _load(self, file: Path, options: loading.Options, dry_run: bool) -> loading.Report:
        tables.check_size(file.stat().st_size)
        with file.open("rb") as stream:
            content = stream.read(tables.MAX_BYTES + 1)  # A pipe does not tell its size.
        with tqdm(unit=" rows", delay=1, mininterval=1) as bar:

            def progress(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            return loading.load(
                self.kind.name, content, options, actor=COMMAND, dry_run=dry_run, progress=progress
            )
