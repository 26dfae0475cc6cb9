"""Bookings, flights and hotels on the desk's pages."""

from agent.presenter import RunPresenter
from approvals import presenters
from approvals.presenters import NewCase
from rebooking.travel import AGENT, names, trips
from rebooking.travel.models import Booking
from rebooking.travel.trips import Trip


def register() -> None:
    presenters.register(TravelPresenter(), AGENT)


def trip_of(agent: str, subject: str) -> Trip | None:
    """None unless the subject is a booking."""
    try:
        return trips.load(subject) if agent == AGENT and subject else None
    except Booking.DoesNotExist:
        return None


class TravelPresenter(RunPresenter):
    def new_case(self, subject: str) -> NewCase:
        if not (trip := trip_of(AGENT, subject)):
            return NewCase()
        spellings = names.searchable(trip.booking.name)
        if not trip.to_rebook:
            return NewCase(search_words=spellings)
        flight = trip.to_rebook.remaining[0].flight
        return NewCase(flight.departs, flight.origin, spellings)
