"""A booking's legs, read as journeys: which one is disrupted, and what of it is left to fly."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import pairwise

from django.conf import settings
from django.utils import timezone

from rebooking.travel import airports
from rebooking.travel.models import Booking, Flight, Leg

# A longer stay between two flights ends one journey and begins another.
STOPOVER = timedelta(hours=24)


@dataclass(frozen=True)
class Journey:
    legs: list[Leg]
    now: datetime

    @cached_property
    def remaining(self) -> list[Leg]:
        """The legs that the traveller has not boarded."""
        for index, leg in enumerate(self.legs):
            missed = index > 0 and not connects(self.legs[index - 1].flight, leg.flight)
            if missed or is_cancelled(leg.flight) or leg.flight.departs > self.now:
                return self.legs[index:]
        return []

    @cached_property
    def disruption(self) -> str:
        """`cancelled`, `broken_connection`, `delayed`, or nothing."""
        flights = [leg.flight for leg in self.remaining]
        if any(map(is_cancelled, flights)):
            return "cancelled"
        ahead = [leg.flight for leg in self.legs[-len(flights) - 1 :]]
        if not all(connects(first, second) for first, second in pairwise(ahead)):
            return "broken_connection"
        return "delayed" if any(map(is_badly_delayed, flights)) else ""

    @property
    def was_rebooked(self) -> bool:
        return any(leg.stranded_at for leg in self.legs)


@dataclass(frozen=True)
class Trip:
    booking: Booking
    legs: list[Leg]
    now: datetime

    @cached_property
    def journeys(self) -> list[Journey]:
        groups: list[list[Leg]] = []
        for leg in self.legs:
            if groups and _continues(groups[-1], leg.flight):
                groups[-1].append(leg)
            else:
                groups.append([leg])
        return [Journey(group, self.now) for group in groups]

    @property
    def disrupted(self) -> Journey | None:
        return next((journey for journey in self.journeys if journey.disruption), None)

    @property
    def to_rebook(self) -> Journey | None:
        """The first disrupted journey, or else the next one."""
        return self.disrupted or next((j for j in self.journeys if j.remaining), None)

    @property
    def status(self) -> str:
        if self.disrupted:
            return self.disrupted.disruption
        return "rebooked" if any(leg.stranded_at for leg in self.legs) else "confirmed"


def load(ref: str, *, lock: bool = False) -> Trip:
    """Raises `Booking.DoesNotExist`."""
    if lock:
        Booking.objects.select_for_update(no_key=True).get(pk=ref)
    legs = list(Leg.objects.filter(booking=ref).select_related("booking", "flight"))
    return Trip(legs[0].booking if legs else Booking.objects.get(pk=ref), legs, timezone.now())


def is_cancelled(flight: Flight) -> bool:
    return flight.status == Flight.Status.CANCELLED


def is_badly_delayed(flight: Flight) -> bool:
    late = flight.departs - flight.scheduled_departs
    return flight.status == Flight.Status.DELAYED and late >= settings.DISRUPTED_DELAY


def connects(first: Flight, second: Flight) -> bool:
    """A connection that the operator sold stands, however short, until a delay eats into it."""
    gap = second.departs - first.arrives
    if first.status != Flight.Status.DELAYED:
        return gap > timedelta(0)
    return gap >= time_to_change(first.destination, second.origin)


def time_to_change(arrival: str, departure: str) -> timedelta:
    minimum: timedelta = settings.MIN_CONNECTION
    return minimum if arrival == departure else minimum + settings.AIRPORT_TRANSFER


def _continues(journey: list[Leg], flight: Flight) -> bool:
    last = journey[-1].flight
    turns_back = any(flight.destination in airports.same_city(leg.flight.origin) for leg in journey)
    return (
        flight.origin in airports.same_city(last.destination)
        and flight.scheduled_departs - last.arrives < STOPOVER
        and not turns_back
    )
