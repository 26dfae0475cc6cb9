"""Checking a whole file, and then applying it in one transaction."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import batched

from django.db import transaction
from django.utils import timezone

from approvals import audit
from approvals.actors import Actor
from approvals.errors import Invalid
from rebooking.imports import pushes, staging, tables, times
from rebooking.imports.cells import Cells, Fault
from rebooking.imports.kinds import FEW, KINDS, Kind, Row

MAX_FAULTS = 50
SAMPLE = 8
CLOCK_DRIFT = timedelta(minutes=5)

Progress = Callable[[int, int], object]
"""Told how many rows have been checked, of about how many."""


@dataclass(frozen=True)
class Options:
    as_of: str = ""
    encoding: str = "utf-8"
    date_order: str = ""
    is_json: bool = False


@dataclass(frozen=True)
class Report:
    added: int
    updated: int
    notes: list[str]
    sample: list[dict[str, object]]
    fingerprint: str
    """Of the file, the options and the changes that the notes name."""
    applied: bool


def load(
    name: str,
    content: bytes,
    options: Options,
    *,
    actor: Actor,
    dry_run: bool = False,
    previewed: str | None = None,
    progress: Progress = lambda done, total: None,
) -> Report:
    """Raises `Invalid`, with a line for each fault, and then nothing has changed.

    With `previewed`, it is a dry run unless that is still the report's fingerprint.
    """
    kind = KINDS[name](read_as_of(options.as_of))
    if options.is_json:
        table = pushes.table(content, kind.required + kind.optional)
    else:
        table = tables.find(content, kind.required, options.encoding)
    kind.has_few_rows = table.size <= FEW
    with staging.roomy_cache(), kind.staged():
        total = 0
        first: list[str] = []
        for rows in batched(_checked(kind, table, options), 5000):
            kind.stage(rows)
            first = first or [str(row[0]) for row in rows[:SAMPLE]]
            total += len(rows)
            progress(total, max(total, table.size))
        del table  # A workbook holds all of its cells in memory.
        staging.index("staged", kind.fields[0])
        known = kind.merge.count_known()
        kind.compare()
        sample = [kind.shown(record) for record in kind.merge.results(first)]
        kind.drop_unchanged()
        changed = kind.merge.count_known()
        notes = [_differences(kind, changed, known)] if known else []
        digest = hashlib.sha256(content).hexdigest()
        fingerprint = hashlib.sha256(repr((digest, options, kind.weighty)).encode()).hexdigest()
        if applied := not dry_run and previewed in (None, fingerprint):
            data = {"added": total - known, "updated": known, "changed": changed}
            source = {"sha256": digest, "as_of": kind.as_of}
            with transaction.atomic():
                kind.apply(actor)
                audit.record(f"{name}.imported", actor, data=data | source)
    if applied and total - known > 1000:
        staging.refresh_statistics(kind.model)
    return Report(total - known, known, notes + kind.notes, sample, fingerprint, applied)


def _differences(kind: Kind, changed: int, known: int) -> str:
    counts = kind.merge.count_changes()
    columns = ", ".join(f"{name} in {count}" for name, count in counts.items())
    which = f" ({columns.replace('counted_at', 'as-of time')})" if columns else ""
    return f"Known rows that differ from our records: {changed} of {known}{which}."


def read_as_of(text: str) -> datetime | None:
    if not text:
        return None
    try:
        moment = times.read(text.strip(), lambda: "")
    except ValueError as cause:
        raise Invalid(f"The as-of time {text!r} {cause}.") from None
    if not moment.tzinfo:
        raise Invalid(f"The as-of time {text!r} needs an offset, such as Z or -05:00.")
    if moment > (now := timezone.now()) + CLOCK_DRIFT:
        raise Invalid(f"The as-of time {text!r} is in the future.")
    return min(moment, now).astimezone(UTC)


def _checked(kind: Kind, table: tables.Table, options: Options) -> Iterator[Row]:
    try:
        cells = Cells(table, kind.required + kind.optional, options.date_order)
    except Fault as fault:
        raise Invalid(f"Row {table.header_row}, {fault}.") from None
    faults: list[str] = []
    first_seen: dict[object, int] = {}
    width = len(table.header)
    for number, cells.row in table.rows():
        try:
            if any(str(cell).strip() for cell in cells.row[width:]):
                raise Fault(str(width + 1), "it has no heading; is a comma missing its quotes?")
            row = kind.read(cells)
            if (first := first_seen.setdefault(row[0], number)) != number:
                raise cells.fault(kind.required[0], f"is also on row {first}")
        except Fault as fault:
            faults.append(f"Row {number}, {fault}{'' if str(fault).endswith('?') else '.'}")
            if len(faults) == MAX_FAULTS:
                faults.append(f"Checking stopped at {MAX_FAULTS} faults.")
                break
        else:
            yield row
    if faults:
        raise Invalid("\n".join(faults))
