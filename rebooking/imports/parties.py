"""A party that grows after it was rebooked here has only the seats that were bought for it."""

from collections.abc import Collection
from itertools import batched

from django.utils import timezone

from rebooking.imports import staging
from rebooking.travel.models import Change, Flight, Leg


def keep_to_seats(refs: Collection[str]) -> dict[str, bool]:
    """Moves staged passengers without a seat to `unseated`.

    Returns the bookings that have any, and for each whether it has more than before.
    """
    grown = {}
    for batch in batched(refs, 500):
        seats = _seats_bought(batch)
        for ref, party, before in staging.select(
            "SELECT ref, new.passengers + new.unseated, old.unseated FROM staged new "
            f"JOIN travel_booking old USING (ref) WHERE ref {staging.among(batch)}",
            batch,
        ):
            if party > seats.get(ref, party):
                unseated = party - seats[ref]
                staging.run(
                    "UPDATE staged SET passengers = %s, unseated = %s WHERE ref = %s",
                    [seats[ref], unseated, ref],
                )
                grown[ref] = unseated > before
    return grown


def _seats_bought(refs: Collection[str]) -> dict[str, int]:
    """The fewest on any flight that was bought here and is still to be flown."""
    legs = Leg.objects.filter(booking__in=refs, flight__departs__gt=timezone.now())
    ahead = set(
        legs.exclude(flight__status=Flight.Status.CANCELLED).values_list("booking", "flight")
    )
    changes = Change.objects.filter(booking__in=refs)
    latest = {
        (ref, pk): seats
        for ref, ids, seats in changes.values_list("booking", "new_flight_ids", "passengers")
        for pk in ids
    }
    fewest: dict[str, int] = {}
    for ref, pk in ahead & latest.keys():
        fewest[ref] = min(latest[ref, pk], fewest.get(ref, latest[ref, pk]))
    return fewest
