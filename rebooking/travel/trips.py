"""A booking's legs, read as journeys: which one is disrupted, and what of it is left to fly."""

from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from itertools import pairwise

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from approvals import statements
from approvals.quotes import Json
from rebooking.travel import airports
from rebooking.travel.models import Booking, Change, Flight, Hotel, Leg

# A longer stay between two flights ends one journey and begins another.
STOPOVER = timedelta(hours=24)


@dataclass(frozen=True)
class Journey:
    legs: list[Leg]
    now: datetime
    earliest_arrival: dict[object, datetime | None] = field(default_factory=dict, compare=False)
    """By wishes, what each search for its replacement has found, so that none is made twice."""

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
        return "delayed" if any(map(_is_late, self.remaining)) else ""

    @property
    def is_stale(self) -> bool:
        """It was due to go on so long ago that the traveller has surely made other plans."""
        return bool(self.remaining) and (
            self.remaining[0].flight.departs < self.now - settings.SEARCH_AFTER
        )

    @property
    def was_rebooked(self) -> bool:
        return any(leg.stranded_at for leg in self.legs)


@dataclass(frozen=True)
class Booked:
    """Nights in a row, of a stay that was bought here."""

    change: Change
    hotel: Hotel
    first_night: date
    nights: int

    @classmethod
    def of(cls, change: Change) -> "Booked":
        assert change.hotel
        assert change.first_night
        return cls(change, change.hotel, change.first_night, change.nights)

    @property
    def hotel_id(self) -> str:
        return self.hotel.id

    @property
    def rooms(self) -> int:
        return self.change.rooms

    @property
    def dates(self) -> list[date]:
        return nights_from(self.first_night, self.nights)

    @property
    def arguments(self) -> Json:
        """What `cancel_hotel` takes for these nights, besides the booking."""
        return {"hotel_id": self.hotel_id, "first_night": self.first_night.isoformat()}

    def before(self, night: date) -> "Booked":
        return replace(self, nights=sum(one < night for one in self.dates))

    def since(self, night: date) -> "Booked":
        left = sum(one >= night for one in self.dates)
        return replace(self, first_night=max(night, self.first_night), nights=left)


@dataclass(frozen=True, eq=False)
class Trip:
    """A booking as it was read at one moment."""

    booking: Booking
    legs: list[Leg]
    now: datetime

    @cached_property
    def journeys(self) -> list[Journey]:
        """A refund ends them all."""
        runs: list[list[Leg]] = []
        for leg in [] if self.booking.refunded_at else self.legs:
            if runs and _continues(runs[-1][-1], leg):
                runs[-1].append(leg)
            else:
                runs.append([leg])
        return [Journey(legs, self.now) for run in runs for legs in _one_way(run)]

    @cached_property
    def disrupted(self) -> Journey | None:
        """The first that still matters: last week's cancellation must not hide today's."""
        found = [journey for journey in self.journeys if journey.disruption]
        for journey, following in pairwise(found):
            if not journey.is_stale and following.legs[0].flight.departs > self.now:
                return journey
        return found[-1] if found else None

    @property
    def changeable(self) -> Journey | None:
        """The next journey that was rebooked here, while nothing is disrupted."""
        rebooked = (j for j in self.journeys if j.was_rebooked and j.remaining)
        return None if self.disrupted else next(rebooked, None)

    @property
    def to_rebook(self) -> Journey | None:
        """The first disrupted journey, or else the next that was rebooked, or else the next."""
        ahead = (journey for journey in self.journeys if journey.remaining)
        return self.disrupted or self.changeable or next(ahead, None)

    @property
    def to_fly(self) -> list[Leg]:
        return [leg for journey in self.journeys for leg in journey.remaining]

    @property
    def status(self) -> str:
        if self.booking.refunded_at:
            return "refunded"
        if self.disrupted:
            return self.disrupted.disruption
        return "rebooked" if any(leg.stranded_at for leg in self.legs) else "confirmed"

    @cached_property
    def changes(self) -> list[Change]:
        return _changes(self.booking.ref)

    @cached_property
    def stays(self) -> list[Booked]:
        """The hotels that were booked here, less what was cancelled or could not be reserved."""
        return [stay for stay in self._ordered_stays if not stay.change.has_failed]

    @cached_property
    def _ordered_stays(self) -> list[Booked]:
        found: list[Booked] = []
        for change in self.changes:
            if change.kind == Change.Kind.HOTEL:
                found.append(Booked.of(change))
            elif change.kind == Change.Kind.HOTEL_CANCELLED:
                gone = Booked.of(change)
                at = max(
                    at
                    for at, stay in enumerate(found)
                    if stay.hotel == gone.hotel and gone.first_night in stay.dates
                )
                found[at] = found[at].before(gone.first_night)
        return [stay for stay in found if stay.nights]

    @cached_property
    def failures(self) -> list[Change]:
        """The changes that ticketing could not make, and that the traveller still depends on."""
        return [one for one in self.changes if one.has_failed and self.depends_on(one)]

    @property
    def is_unticketed(self) -> bool:
        """Ticketing could not issue its new flight, or pay its refund."""
        return any(not change.hotel_id for change in self.failures)

    def depends_on(self, change: Change) -> bool:
        """False once it is in the past, or something else has taken its place."""
        if change.kind == Change.Kind.REFUND:
            return True
        if change.kind == Change.Kind.REBOOKING:
            later = (one for one in self.changes if one.pk > change.pk)
            replaced = {pk for one in later for pk in one.old_flight_ids}
            ahead = {leg.flight_id for leg in self.to_fly}
            return bool(ahead.intersection(change.new_flight_ids) - replaced)
        stay = Booked.of(change)
        wanted = {n for n in stay.dates if n >= airports.night_of(self.now, stay.hotel.airport)}
        if change.kind == Change.Kind.HOTEL:
            wanted &= {n for one in self._ordered_stays if one.change == change for n in one.dates}
            wanted -= {n for one in self.stays if one.change != change for n in one.dates}
        return bool(wanted)


def load(ref: str, *, lock: bool = False) -> Trip:
    """Raises `Booking.DoesNotExist`."""
    if lock:
        lock_booking(ref)
    legs = _legs(ref)
    return Trip(legs[0].booking if legs else Booking.objects.get(pk=ref), legs, timezone.now())


@statements.query
def lock_booking(ref: str) -> QuerySet[Booking, tuple[str]]:
    return Booking.objects.select_for_update(no_key=True).filter(pk=ref).values_list("pk")


@statements.query
def _legs(ref: str) -> QuerySet[Leg]:
    return Leg.objects.filter(booking=ref).select_related("booking", "flight")


@statements.query
def _changes(ref: str) -> QuerySet[Change]:
    return Change.objects.filter(booking=ref).select_related("hotel")


def nights_from(first: date, count: int) -> list[date]:
    return [first + timedelta(days=day) for day in range(count)]


def is_cancelled(flight: Flight) -> bool:
    return flight.status == Flight.Status.CANCELLED


def is_badly_delayed(flight: Flight, planned: datetime | None = None) -> bool:
    late = flight.departs - (planned or flight.scheduled_departs)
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


def _is_late(leg: Leg) -> bool:
    """A delay that the flight already had when the traveller took it is no new disruption."""
    return is_badly_delayed(leg.flight, leg.promised_departs)


def _continues(last: Leg, leg: Leg) -> bool:
    if last.stranded_at:  # What one rebooking made is one journey's end, whatever its times.
        return leg.stranded_at == last.stranded_at
    is_there = leg.flight.origin in airports.same_city(last.flight.destination)
    return is_there and _planned_stay(last, leg) < STOPOVER


def _planned_stay(last: Leg, leg: Leg) -> timedelta:
    delay = last.flight.departs - last.flight.scheduled_departs
    return (leg.stranded_at or leg.flight.scheduled_departs) - (last.flight.arrives - delay)


def _one_way(legs: list[Leg]) -> list[list[Leg]]:
    """Legs that come back to a city, as a day trip's do, turn round at their longest stay."""
    for end, leg in enumerate(legs):
        city = airports.same_city(leg.flight.destination)
        for start in reversed(range(end)):
            stops = [at for at in range(start + 1, end + 1) if not legs[at - 1].stranded_at]
            if stops and legs[start].flight.origin in city:
                turn = max(stops, key=lambda at: _planned_stay(legs[at - 1], legs[at]))
                return [legs[:turn], *_one_way(legs[turn:])]
    return [legs]
