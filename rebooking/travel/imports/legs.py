"""A bookings file's flights, applied around what was rebooked here.

A leg that stays keeps its row, because waiting requests and allowances are bound to its id.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import batched

from django.db import connection
from django.db.models import Max

from rebooking.travel.imports import staging
from rebooking.travel.models import Change, Leg

_SAME = "new.booking_id = old.booking_id AND new.flight_id = old.flight_id"
_STAGED = "booking_id IN (SELECT ref FROM staged)"


def staged() -> AbstractContextManager[None]:
    return staging.table("staged_leg", Leg, ["booking_id", "position", "flight_id"])


def stage(flights: Mapping[str, Sequence[str]]) -> None:
    rows = [(ref, at, pk) for ref, ids in flights.items() for at, pk in enumerate(ids)]
    staging.fill("staged_leg", rows)


class Plan:
    """Worked out before the lock is taken, and again under it for rebookings made meanwhile."""

    def __init__(self) -> None:
        staging.index("staged_leg", "booking_id", "position", "flight_id")
        self.seen = _rebookings()
        kept = _keep_rebookings(self.seen)
        self.changed = {ref for (ref,) in staging.select(_DIFFERING)}
        self.notes = []
        if kept:
            self.notes.append(
                f"Rebooked here, and keeping their flights though the file has others: "
                f"{', '.join(sorted(kept)[:20])}{' and more' * (len(kept) > 20)}."
            )

    def lock(self) -> None:
        if connection.vendor == "postgresql":
            staging.run(
                "SELECT FROM travel_booking WHERE ref IN (SELECT ref FROM staged) "
                "ORDER BY ref FOR NO KEY UPDATE"
            )

    def apply(self) -> None:
        _keep_rebookings(dict(_rebookings().items() - self.seen.items()))
        staging.run(
            f"DELETE FROM travel_leg AS old WHERE {_STAGED} "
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


_IN_PLACE = f"{_SAME} AND new.position = old.position"
_DIFFERING = (
    f"SELECT booking_id FROM travel_leg old WHERE {_STAGED} "
    f"AND NOT EXISTS (SELECT 1 FROM staged_leg new WHERE {_IN_PLACE}) UNION "
    "SELECT booking_id FROM staged_leg new JOIN travel_booking ON ref = booking_id "
    f"WHERE NOT EXISTS (SELECT 1 FROM travel_leg old WHERE {_IN_PLACE})"
)


def _rebookings() -> dict[str, int]:
    """Each rebooked booking's latest change."""
    return dict(Change.objects.filter(hotel=None).values_list("booking").annotate(Max("pk")))


def _keep_rebookings(refs: Mapping[str, int]) -> list[str]:
    """Put our rebookings into the staged legs. Returns the bookings that they did not fit."""
    kept = []
    for batch in batched(refs, 500):
        among = f"FROM staged_leg WHERE booking_id IN ({', '.join(['%s'] * len(batch))})"
        wanted, current = defaultdict(list), defaultdict(list)
        ours: dict[str, set[str]] = defaultdict(set)
        for ref, pk in staging.select(
            f"SELECT booking_id, flight_id {among} ORDER BY position", batch
        ):
            wanted[ref].append(pk)
        changes = Change.objects.filter(booking__in=list(wanted), hotel=None)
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
