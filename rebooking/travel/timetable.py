"""The queries behind a search: flights between two places that have seats for a party."""

from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from approvals import statements
from rebooking.travel import stock
from rebooking.travel.models import Flight


class Hop(NamedTuple):
    """As much of a flight as a search needs."""

    id: str
    number: str
    origin: str
    destination: str
    departs: datetime
    arrives: datetime
    cabin: str
    price: Decimal
    currency: str


class Ends(NamedTuple):
    """Where and when a route can start, and where it can end on a flight that leaves by `last`."""

    origins: list[str]
    destinations: list[str]
    start: datetime
    end: datetime
    last: datetime

    @property
    def out(self) -> Q:
        return Q(origin__in=self.origins, departs__range=(self.start, self.end))

    @property
    def into(self) -> Q:
        return Q(destination__in=self.destinations, departs__range=(self.start, self.last))


class Party(NamedTuple):
    passengers: int
    cabin: str | None
    own: list[str]


@statements.query
def direct(ends: Ends, party: Party) -> QuerySet[Flight, Any]:
    return _open_to(party, ends.out & Q(destination__in=ends.destinations))


@statements.query
def connecting(
    ends: Ends, party: Party, by: datetime | None, fare: Decimal | None
) -> QuerySet[Flight, Any]:
    wanted = ends.out & Q(destination__in=Flight.objects.filter(ends.into).values("origin"))
    wanted |= ends.into & Q(origin__in=Flight.objects.filter(ends.out).values("destination"))
    wanted &= ~Q(origin__in=ends.origins, destination__in=ends.destinations)
    if by:
        wanted &= Q(arrives__lte=by) | Q(price__lte=fare) | Q(pk__in=party.own)
    return _open_to(party, wanted)


def _open_to(party: Party, wanted: Q) -> QuerySet[Flight, Any]:
    """The wanted flights that the whole party can take."""
    for_sale = Q(left__gte=party.passengers)
    if party.cabin is not None:
        for_sale = Q(cabin=party.cabin) & for_sale
    flights = Flight.objects.alias(left=stock.seats_left()).filter(
        wanted, ~Q(status=Flight.Status.CANCELLED), for_sale | Q(pk__in=party.own)
    )
    return flights.values_list(*Hop._fields)
