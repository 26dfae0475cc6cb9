"""A bookings file's flights, applied around what was rebooked here.

A leg that stays keeps its row, because waiting requests and allowances are bound to its id.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import batched

from django.db import connection
from django.db.models import Max

from approvals.errors import Invalid
from rebooking.imports import staging
from rebooking.travel.models import Booking, Change, Leg

MAX_WRITTEN = 1_000_000

_SAME = "new.booking_id = old.booking_id AND new.flight_id = old.flight_id"
_LEGS = "SELECT position, flight_id FROM {} WHERE booking_id = new.ref"
_OLD, _NEW = _LEGS.format("travel_leg"), _LEGS.format("staged_leg")
DIFFER = f"EXISTS ({_OLD} EXCEPT {_NEW}) OR EXISTS ({_NEW} EXCEPT {_OLD})"
"""SQL for whether the staged booking `new` has other legs than we do."""


def staged() -> AbstractContextManager[None]:
    return staging.table("staged_leg", Leg, ["booking_id", "position", "flight_id"])


def stage(flights: Mapping[str, Sequence[str]]) -> None:
    rows = [(ref, at, pk) for ref, ids in flights.items() for at, pk in enumerate(ids)]
    staging.fill("staged_leg", rows)


def drop_unchanged() -> None:
    staging.run(
        "DELETE FROM staged_leg WHERE NOT EXISTS (SELECT 1 FROM staged WHERE ref = booking_id)"
    )
    count = "SELECT (SELECT COUNT(*) FROM staged) + (SELECT COUNT(*) FROM staged_leg)"
    if connection.vendor == "sqlite" and staging.select(count)[0][0] > MAX_WRITTEN:
        raise Invalid(
            f"The file changes over {MAX_WRITTEN:,} bookings and legs together, which would "
            "hold up decisions on SQLite. Split it into smaller ones."
        )


def lock_bookings() -> None:
    if connection.vendor == "postgresql":
        staging.run(
            "SELECT FROM travel_booking WHERE ref IN (SELECT ref FROM staged) "
            "ORDER BY ref FOR NO KEY UPDATE"
        )


def apply() -> None:
    staging.run(
        "DELETE FROM travel_leg AS old WHERE booking_id IN (SELECT ref FROM staged) "
        f"AND NOT EXISTS (SELECT 1 FROM staged_leg new WHERE {_SAME})"
    )
    staging.run(
        "UPDATE travel_leg AS old SET position = new.position FROM staged_leg new "
        f"WHERE {_SAME} AND new.position <> old.position"
    )
    staging.run(
        "INSERT INTO travel_leg (booking_id, position, flight_id) SELECT * FROM staged_leg new "
        f"WHERE NOT EXISTS (SELECT 1 FROM travel_leg old WHERE {_SAME}) ORDER BY 1, 2"
    )


def rebookings(but: Collection[str]) -> dict[str, int]:
    """Each staged booking's latest rebooking, unless it was refunded since."""
    changes = Change.objects.filter(
        booking__in=staging.keys("ref"), kind=Change.Kind.REBOOKING, booking__refunded_at=None
    )
    latest = changes.values_list("booking").annotate(Max("pk"))
    return {ref: pk for ref, pk in latest if ref not in but}


def keep_refunds(but: Collection[str]) -> list[str]:
    """A refunded booking keeps the legs that it has, whatever the file says. Returns those."""
    refunded = Booking.objects.filter(pk__in=staging.keys("ref"), refunded_at__isnull=False)
    refs = [ref for ref in refunded.values_list("pk", flat=True) if ref not in but]
    staging.run_among("DELETE FROM staged_leg WHERE booking_id", refs)
    staging.run_among(
        "INSERT INTO staged_leg SELECT booking_id, position, flight_id FROM travel_leg "
        "WHERE booking_id",
        refs,
    )
    return refs


def staged_for(ref: str) -> list[str]:
    sql = "SELECT flight_id FROM staged_leg WHERE booking_id = %s ORDER BY position"
    return [pk for (pk,) in staging.select(sql, [ref])]


def keep_rebookings(refs: Mapping[str, int]) -> list[str]:
    """Put our rebookings into the staged legs. Returns the bookings that they did not fit."""
    kept = []
    for batch in batched(refs, 500):
        among = f"FROM staged_leg WHERE booking_id {staging.among(batch)}"
        wanted, current = defaultdict(list), defaultdict(list)
        ours: dict[str, set[str]] = defaultdict(set)
        for ref, pk in staging.select(
            f"SELECT booking_id, flight_id {among} ORDER BY position", batch
        ):
            wanted[ref].append(pk)
        changes = Change.objects.filter(booking__in=list(wanted), kind=Change.Kind.REBOOKING)
        for ref, old, new in changes.values_list("booking", "old_flight_ids", "new_flight_ids"):
            wanted[ref] = _replaced(wanted[ref], old, new)
            ours[ref] = (ours[ref] - set(old)) | set(new)
        for ref, pk in Leg.objects.filter(booking__in=list(wanted)).values_list(
            "booking", "flight"
        ):
            current[ref].append(pk)
        for ref, ids in wanted.items():
            if not ours[ref] <= set(ids) or len(set(ids)) < len(ids):
                wanted[ref] = current[ref]
                kept.append(ref)
        staging.run(f"DELETE {among}", batch)
        stage(wanted)
    return kept


def _replaced(ids: list[str], old: list[str], new: list[str]) -> list[str]:
    for start in range(len(ids)):
        if ids[start : start + len(old)] == old:
            return [*ids[:start], *new, *ids[start + len(old) :]]
    return ids
