"""The chain over the audit log: sealed in batches by the sweeper, so runs never wait for it."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta

from django.db.models import Model, Q, QuerySet
from django.utils import timezone

from approvals import audit
from approvals.actors import Actor
from approvals.audit import keys
from approvals.models import AuditEntry, AuditSeal

BATCH = 900
# PostgreSQL hands out ids before commit, so a skipped id may still appear. Most never do.
GAP_SECONDS = 3600
STALLED_AFTER = timedelta(minutes=1)

Gap = list[int]
Sealed = list[tuple[int, str]]
"""The ids and signatures of a seal's entries."""


def head() -> AuditSeal:
    """The latest seal, or the empty one that the chain starts from."""
    return AuditSeal.objects.order_by("number").last() or _origin()


def unchained(after: AuditSeal) -> QuerySet[AuditEntry]:
    ranges = [Q(pk__range=(first, last)) for first, last, _ in after.gaps]
    return AuditEntry.objects.filter(Q(Q(pk__gt=after.last_id), *ranges, _connector=Q.OR))


def seal_next() -> bool:
    """Chain one batch. False when there was nothing to chain."""
    previous = head()
    entries = list(unchained(previous).order_by("pk").values_list("pk", "signature")[:BATCH])
    if not entries:
        return False
    ids = [pk for pk, _ in entries]
    seal = AuditSeal(number=previous.number + 1, entry_ids=ids)
    seal.last_id = max(previous.last_id, ids[-1])
    now = int(timezone.now().timestamp())
    watched = [gap for gap in previous.gaps if now - gap[2] < GAP_SECONDS]
    seal.gaps = list(_without(ids, [*watched, [previous.last_id + 1, seal.last_id, now]]))
    seal.digest = _digest(seal, previous, entries)
    # Another sweeper may have written this number first; its seal is as good as ours.
    AuditSeal.objects.bulk_create([seal], ignore_conflicts=True)
    return True


def _without(ids: list[int], gaps: Iterable[Gap]) -> Iterator[Gap]:
    for first, last, noticed in gaps:
        for found in [*(pk for pk in ids if first <= pk <= last), last + 1]:
            if found > first:
                yield [first, found - 1, noticed]
            first = found + 1


def _origin() -> AuditSeal:
    return AuditSeal(number=0, last_id=0, gaps=[], digest="")


def _digest(seal: AuditSeal, previous: AuditSeal, entries: Sealed) -> str:
    own = [seal.number, seal.at.isoformat(), seal.last_id, seal.gaps]
    return audit.sign("seal", previous.digest, own, entries)


@dataclass
class Report:
    chained: int = 0
    unchained: int = 0
    head: str = ""
    faults: list[str] = field(default_factory=list)
    foreign: keys.Foreign = field(default_factory=keys.Foreign)


def verify(saved_head: str = "") -> Report:
    """Check every entry and seal. A head saved earlier also shows an end that was cut off."""
    report, accepted = Report(), keys.accepted()
    # Seals first: the entries of any seal that we see have committed before we read them.
    last = head()
    signatures = _check_entries(report, accepted.entries)
    if len(set(signatures.values())) != len(signatures):
        report.faults.append("An entry was copied: two have the same signature.")

    previous = _origin()
    found_head = not saved_head
    for seal in _in_batches(AuditSeal.objects.filter(number__lte=last.number), 100):
        entries = [(pk, signatures.pop(pk, "")) for pk in seal.entry_ids]
        if seal.digest != (digest := _digest(seal, previous, entries)):
            report.foreign.seals.add(seal.number, previous.number, digest, seal.digest)
            if seal.number not in accepted.seals:
                report.faults += _seal_faults(seal, previous, entries)
            else:
                report.faults += _removals(seal, previous, entries)
        report.chained += len(seal.entry_ids)
        found_head |= str(seal) == saved_head
        previous = seal
    if accepted and report.foreign != accepted and not report.faults:
        report.faults.append(f"Of the {accepted} that an earlier key signed, some have changed.")
    if not found_head:
        report.faults.append(f"The saved head {saved_head} is not in the chain: its end was cut.")
    report.unchained = len(signatures)
    report.head = str(previous) if previous.number else ""
    return report


def _check_entries(report: Report, accepted: keys.Stretch) -> dict[int, str]:
    """Returns each entry's signature."""
    signatures: dict[int, str] = {}
    previous = 0
    for entry in _in_batches(AuditEntry.objects.select_related("detail"), 2000):
        faults = list(entry_faults(entry))
        if faults and entry.signature != (ours := audit.signature(entry)):
            report.foreign.entries.add(entry.pk, previous, ours, entry.signature)
        if faults and entry.pk not in accepted:
            report.faults += faults
        signatures[entry.pk], previous = entry.signature, entry.pk
    return signatures


def _in_batches[Row: Model](rows: QuerySet[Row], size: int) -> Iterator[Row]:
    """By primary key. `iterator` would need a server-side cursor, which PgBouncer cannot keep."""
    rest = rows = rows.order_by("pk")
    while batch := list(rest[:size]):
        yield from batch
        rest = rows.filter(pk__gt=batch[-1].pk)


def unverified() -> keys.Foreign | None:
    """What this key did not sign, unless just that was accepted already."""
    foreign = verify().foreign
    return foreign if foreign != keys.accepted() else None


def accept_key(foreign: keys.Foreign, *, actor: Actor) -> None:
    """Sign a digest of what another key signed. That proves nothing of its past, but fixes it."""
    audit.record(keys.ACCEPTED, actor, subject=keys.SUBJECT, data=asdict(foreign))
    while seal_next():
        pass


@dataclass(frozen=True)
class Status:
    head: AuditSeal
    faults: list[str]
    waiting_since: datetime | None

    @property
    def stalled(self) -> bool:
        return bool(self.waiting_since and timezone.now() - self.waiting_since > STALLED_AFTER)


def status() -> Status:
    """A check of the newest seal alone, which costs the same however long the log is."""
    last, previous, *_ = [*AuditSeal.objects.order_by("-number")[:2], _origin(), _origin()]
    faults = []
    if last.number:
        sealed = AuditEntry.objects.filter(pk__in=last.entry_ids).values_list("pk", "signature")
        signatures = dict(sealed)
        entries = [(pk, signatures.get(pk, "")) for pk in last.entry_ids]
        faults = _seal_faults(last, previous, entries)
    newer = AuditEntry.objects.filter(pk__gt=last.last_id).order_by("pk")
    return Status(last, faults, newer.values_list("at", flat=True).first())


def entry_faults(entry: AuditEntry) -> Iterator[str]:
    if entry.signature != audit.signature(entry):
        yield f"Entry {entry.pk} was changed, or signed with another AUDIT_KEY."
    elif (detail := getattr(entry, "detail", None)) and (
        entry.detail_digest != audit.detail_digest(entry, detail)
    ):
        yield f"The erasable detail of entry {entry.pk} was changed."


def _seal_faults(seal: AuditSeal, previous: AuditSeal, entries: Sealed) -> list[str]:
    if seal.digest == _digest(seal, previous, entries):
        return []
    return _removals(seal, previous, entries) or [
        f"Seal {seal.number} does not match: it was changed, or its entries were reordered."
    ]


def _removals(seal: AuditSeal, previous: AuditSeal, entries: Sealed) -> list[str]:
    """These show without the key."""
    if seal.number != previous.number + 1:
        return [f"Seal {previous.number + 1} was removed."]
    return [f"Entry {pk} was removed." for pk, signature in entries if not signature]
