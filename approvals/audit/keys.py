"""Whether AUDIT_KEY is the log's own, and what an operator accepted when it was not."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from django.core.management import CommandError

from approvals import audit
from approvals.models import AuditEntry

ACCEPTED = "key.accepted"
SUBJECT = "audit key"
# Several at each end, so that one damaged entry does not stop the site.
SAMPLE = 10


@dataclass
class Stretch:
    """Some of a table's rows, as ranges of ids, with a digest of all that they hold."""

    ranges: list[list[int]] = field(default_factory=list)
    count: int = 0
    digest: str = ""

    def __contains__(self, number: int) -> bool:
        return any(first <= number <= last for first, last in self.ranges)

    def add(self, number: int, previous: int, *contents: str) -> None:
        """`previous` is the row before it in the table."""
        if self.ranges and self.ranges[-1][1] == previous:
            self.ranges[-1][1] = number
        else:
            self.ranges.append([number, number])
        self.count += 1
        self.digest = audit.sign("stretch", self.digest, number, contents)


@dataclass
class Foreign:
    """The entries and seals that this key did not sign."""

    entries: Stretch = field(default_factory=Stretch)
    seals: Stretch = field(default_factory=Stretch)

    def __bool__(self) -> bool:
        return bool(self.entries.count or self.seals.count)

    def __str__(self) -> str:
        ids = ", ".join(f"{first} to {last}" for first, last in self.entries.ranges[:SAMPLE])
        more = " and others" if len(self.entries.ranges) > SAMPLE else ""
        which = f" ({ids}{more})" if ids else ""
        return f"{self.entries.count} entries{which} and {self.seals.count} seals"


def accepted() -> Foreign:
    """As it stood when this key was accepted. Empty if it never had to be."""
    if not ((entry := _last_acceptance()) and _has_signed([entry])):
        return Foreign()
    return Foreign(**{name: Stretch(**part) for name, part in json.loads(entry.data).items()})


def fits() -> bool:
    if entry := _last_acceptance():
        return _has_signed([entry])
    ends = [list(AuditEntry.objects.order_by(order)[:SAMPLE]) for order in ("pk", "-pk")]
    return all(_has_signed(end) for end in ends if end)


def check() -> None:
    """Call before anything is signed."""
    if not fits():
        raise CommandError(
            "The audit key does not fit the audit log, so nothing was started. Restore the key "
            "that signed it: AUDIT_KEY, or else audit.key in DATA_DIR. If that key is lost, or "
            "two keys have signed the log, run accept_audit_key."
        )


def _last_acceptance() -> AuditEntry | None:
    return AuditEntry.objects.filter(subject=SUBJECT, action=ACCEPTED).order_by("pk").last()


def _has_signed(entries: Iterable[AuditEntry]) -> bool:
    return any(entry.signature == audit.signature(entry) for entry in entries)
