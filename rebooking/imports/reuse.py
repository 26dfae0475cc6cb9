"""Airlines reuse references. This tells whose booking a row with a known reference is."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import batched

from django.conf import settings
from django.utils import timezone

from rebooking.imports import staging
from rebooking.travel import names
from rebooking.travel.models import Booking, Change, Flight, Leg

BATCH = 500

# Leaves out what is plainly the same booking, which is nearly every row: one on a flight that we
# have it on, or under the same name as a trip that is not over, on a reference never reused.
_IN_DOUBT = """
    SELECT new.ref FROM staged new JOIN travel_booking old ON old.ref = new.ref
    WHERE old.surname = '' OR NOT EXISTS (
        SELECT 1 FROM travel_leg ours JOIN staged_leg theirs USING (booking_id, flight_id)
        WHERE ours.booking_id = new.ref
    ) AND NOT (
        old.since IS NULL AND old.surname = new.surname
        AND old.given_name = COALESCE(new.given_name, old.given_name)
        AND EXISTS (
            SELECT 1 FROM travel_leg JOIN travel_flight flight ON flight.id = flight_id
            WHERE booking_id = new.ref AND flight.arrives > %s))
"""
_ERASED = "SELECT ref FROM staged JOIN travel_booking old USING (ref) WHERE old.surname = ''"


@dataclass
class Sorted:
    reused: set[str] = field(default_factory=set)
    erased: set[str] = field(default_factory=set)
    outdated: set[str] = field(default_factory=set)
    """Rows for a booking that is retired already."""


@dataclass
class Holder:
    """A booking that has or had a reference, with every flight that it was ever on."""

    booking: Booking
    flights: dict[str, Flight] = field(default_factory=dict)


def sort_out() -> Sorted:
    """Drops the staged rows that must not be written, and names those of a new booking."""
    return _sort({ref for (ref,) in staging.select(_IN_DOUBT, [timezone.now()])})


def sort_out_again(earlier: Sorted) -> Sorted:
    """Under the lock, since another import or an erasure may have come first."""
    return _sort(earlier.reused | {ref for (ref,) in staging.select(_ERASED)})


def _sort(refs: set[str]) -> Sorted:
    found = Sorted()
    for batch in batched(refs, BATCH):
        holders = _holders(batch)
        for ref, row in _staged(batch):
            current, *retired = holders[ref]
            is_on_our_flights = bool(current.flights.keys() & row.flights)
            if not is_on_our_flights and any(h.flights.keys() & row.flights for h in retired):
                found.outdated.add(ref)
            elif not is_on_our_flights and _is_another(row, current):
                found.reused.add(ref)
            elif current.booking.is_erased:
                found.erased.add(ref)
    staging.run_among("DELETE FROM staged WHERE ref", found.erased | found.outdated)
    staging.run_among("DELETE FROM staged_leg WHERE booking_id", found.erased | found.outdated)
    # A new booking takes over nothing from the old one where its cells are empty.
    empty = dict.fromkeys(("given_name", "email", "cabin", "needs"), "''") | {"priority": "0"}
    blanks = (f"{name} = COALESCE({name}, {sql})" for name, sql in empty.items())
    staging.run_among(f"UPDATE staged SET {', '.join(blanks)} WHERE ref", found.reused)
    return found


def _is_another(row: Holder, known: Holder) -> bool:
    """For a row with none of the known booking's flights: has it another name, or a later trip?"""
    new, old, now = row.booking, known.booking, timezone.now()
    ended = max((flight.arrives for flight in known.flights.values()), default=now)
    over = ended + settings.SEARCH_AFTER
    is_later = min(flight.departs for flight in row.flights.values()) > over
    if old.is_erased:
        return is_later or any(flight.arrives > now for flight in row.flights.values())
    given = (new.given_name, old.given_name)
    is_namesake = _is_alike(new.surname, old.surname) and (not all(given) or _is_alike(*given))
    return not is_namesake or (is_later and over < now)


def _is_alike(name: str, other: str) -> bool:
    return name == other or names.same_surname(name, other)


def _staged(refs: Collection[str]) -> Iterator[tuple[str, Holder]]:
    rows = staging.select(
        "SELECT ref, surname, given_name, flight_id FROM staged JOIN staged_leg "
        f"ON booking_id = ref WHERE ref {staging.among(refs)}",
        list(refs),
    )
    flights = Flight.objects.in_bulk({pk for *_, pk in rows})
    found: dict[str, Holder] = {}
    for ref, surname, given_name, pk in rows:
        booking = Booking(ref=ref, surname=surname, given_name=given_name or "")
        found.setdefault(ref, Holder(booking)).flights[pk] = flights[pk]
    return iter(found.items())


def _holders(refs: Collection[str]) -> dict[str, list[Holder]]:
    """For each reference, the booking that has it and then those that had it."""
    retired = Booking.objects.filter(former_ref__in=refs, retired_at__isnull=False)
    by_key = {b.ref: Holder(b) for b in (*Booking.objects.filter(pk__in=refs), *retired)}
    taken = list(Leg.objects.filter(booking__in=by_key).values_list("booking", "flight"))
    for key, ids in Change.objects.filter(booking__in=by_key).values_list(
        "booking", "old_flight_ids"
    ):
        taken += [(key, pk) for pk in ids]
    flights = Flight.objects.in_bulk({pk for _, pk in taken})
    for key, pk in taken:
        by_key[key].flights[pk] = flights[pk]
    found = defaultdict(list)
    for key, holder in by_key.items():
        found[names.as_issued(key)].append(holder)
    return found
