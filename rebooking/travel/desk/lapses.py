"""Which waiting requests have sold out or changed. A page of them is quoted again at once."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from datetime import date
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import F, Q, Sum
from django.utils import timezone

from approvals.errors import Unavailable
from approvals.models import Approval
from approvals.money import money
from approvals.presenters import About, RequestWarning
from approvals.quotes import Quote
from rebooking.travel import pricing, stays, stock
from rebooking.travel.models import Booking, Change, Flight, Hotel, Leg, RoomClaim, SeatClaim
from rebooking.travel.trips import Trip


def warnings(approvals: Sequence[Approval]) -> Iterator[tuple[Approval, RequestWarning]]:
    records = Records(approvals)
    for approval in approvals:
        try:
            fresh = records.quote(approval)
        except Unavailable as gone:
            yield approval, RequestWarning(About.GONE, f"{gone} Approving this would buy nothing.")
            continue
        if fresh and approval.amount is not None and not approval.quote.covers(fresh):
            change = "Its times or its details have changed."
            if fresh.amount is not None and fresh.amount != approval.amount:
                change = f"It now costs {money(fresh.amount, fresh.currency)}."
            words = f"{change} Approving this opens a new request."
            yield approval, RequestWarning(About.CHANGED, words, str(fresh.amount))


class Records:
    """What quoting these requests reads, with one query for each kind of record."""

    def __init__(self, approvals: Sequence[Approval]) -> None:
        self.refs = {one.subject for one in approvals}
        self.rebookings = [one for one in approvals if one.tool == "rebook"]
        self.stays = [one for one in approvals if one.tool == "add_hotel"]

    def quote(self, approval: Approval) -> Quote | None:
        """As `pricing.quote_for` gives it. None if the booking has been erased."""
        if not (trip := self.trips.get(approval.subject)):
            return None
        if approval.tool == "rebook":
            given, flights = approval.arguments, list(self._flights_for(approval))
            return pricing.rebooking_on(
                trip, given["flight_id"], flights, given.get("instead_of", "")
            )
        hotel = approval.tool == "add_hotel" and self.hotels.get(approval.arguments["hotel_id"])
        if not hotel:
            return pricing.quote_for(trip, approval.tool, approval.arguments, approval.pk)
        stay = stays.plan(trip, hotel, pricing.stay_wishes(approval.arguments))
        taken, own = self.rooms_taken
        fullest = max(taken[hotel.pk, n] - own[approval.pk, hotel.pk, n] for n in stay.nights)
        stays.check_rooms(stay, hotel.rooms - fullest)
        return pricing.stay_quote(trip, stay)

    def _flights_for(self, approval: Approval) -> Iterator[Flight]:
        """The seats that a request holds count as free for that request."""
        for flight_id in dict.fromkeys(_flight_ids(approval)):
            if flight := copy(self.flights.get(flight_id)):
                flight.left += self.seats_held[approval.pk, flight_id]
                yield flight

    @cached_property
    def trips(self) -> dict[str, Trip]:
        legs, bought, now = defaultdict(list), defaultdict(list), timezone.now()
        for leg in Leg.objects.filter(booking__in=self.refs).select_related("flight"):
            legs[leg.booking_id].append(leg)
        for change in Change.objects.filter(booking__in=self.refs).select_related("hotel"):
            bought[change.booking_id].append(change)
        bookings = Booking.objects.filter(pk__in=self.refs)
        trips = {booking.ref: Trip(booking, legs[booking.ref], now) for booking in bookings}
        for ref, trip in trips.items():
            vars(trip)["changes"] = bought[ref]  # Fills the cached property.
        return trips

    @cached_property
    def flights(self) -> dict[str, Any]:
        ids = {flight_id for one in self.rebookings for flight_id in _flight_ids(one)}
        return Flight.objects.annotate(left=stock.seats_left()).in_bulk(ids)

    @cached_property
    def seats_held(self) -> Counter[tuple[UUID, str]]:
        ids = [one.pk for one in self.rebookings]
        held = SeatClaim.objects.filter(approval_id__in=ids, sold_at=None)
        rows = held.values_list("approval_id", "flight").annotate(Sum("seats"))
        return Counter({(holder, flight): seats for holder, flight, seats in rows})

    @cached_property
    def hotels(self) -> dict[str, Hotel]:
        return Hotel.objects.in_bulk({one.arguments["hotel_id"] for one in self.stays})

    @cached_property
    def rooms_taken(self) -> tuple[Counter[tuple[str, date]], Counter[tuple[UUID, str, date]]]:
        """For each hotel and night: all that are held or sold, and each request's own holds."""
        claims = RoomClaim.objects.filter(hotel__in=self.hotels)
        uncounted = Q(hotel__counted_at=None) | Q(sold_at__gt=F("hotel__counted_at"))
        taken = claims.filter(Q(sold_at=None) | uncounted).values_list("hotel", "night")
        own = claims.filter(approval_id__in=[one.pk for one in self.stays], sold_at=None)
        held = own.values_list("approval_id", "hotel", "night")
        return (
            Counter({row[:2]: row[2] for row in taken.annotate(Sum("rooms"))}),
            Counter({row[:3]: row[3] for row in held.annotate(Sum("rooms"))}),
        )


def _flight_ids(approval: Approval) -> list[str]:
    return str(approval.arguments["flight_id"]).split("+")
