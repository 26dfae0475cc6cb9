"""What a stranded traveller is mailed. It is written as it is sent, so it is true then."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from approvals.models import Approval, Delivery, Kind, Outcome
from approvals.notifications import wording as mails
from approvals.notifications.transports import Message
from rebooking.storm import stranded, waiting_list
from rebooking.storm.board import links, troubles
from rebooking.storm.models import Line
from rebooking.travel import AGENT, airports, search, trips, wording
from rebooking.travel.models import Booking
from rebooking.travel.trips import Trip

TROUBLES = {
    "cancelled": "is cancelled",
    "delayed": "is badly delayed",
    "broken_connection": "no longer connects with the rest of your trip",
}


@dataclass
class News:
    title: str
    paragraphs: list[str]
    invitation: str
    link_needed_until: datetime | None = None


def message(deliveries: Sequence[Delivery]) -> Message | None:
    """One address can have several bookings, as a travel agent's does."""
    newest = {delivery.subject: delivery for delivery in deliveries}
    parts = [
        (booking, news, links.to(booking, news.link_needed_until))
        for booking in Booking.objects.filter(pk__in=newest).order_by("pk")
        if _is_still_theirs(booking, newest[booking.ref])
        and (news := _news(trips.load(booking.ref)))
    ]
    if not parts:
        return None
    booking, news, _ = parts[0]
    title = f"{news.title} (booking {booking.ref})" if len(parts) == 1 else "News of your bookings"
    return mails.written(" ".join(title.split()), "storm/notice.txt", parts=parts)


def _is_still_theirs(booking: Booking, delivery: Delivery) -> bool:
    has_passed_on = booking.since is not None and booking.since > delivery.created_at
    return booking.email == delivery.address and not has_passed_on


def _news(trip: Trip) -> News | None:
    if not stranded.is_stranded(trip):
        return _rebooked(trip)
    assert trip.disrupted
    flight = troubles.at_fault([leg.flight for leg in trip.disrupted.remaining])
    day = wording.day(airports.local(flight.scheduled_departs, flight.origin))
    trouble = TROUBLES[trip.disrupted.disruption]
    news = _way_on(trip)
    news.title = f"{flight.number} {trouble}: {news.title}"
    if _has_lost_a_hold(trip.booking):
        news.paragraphs.insert(0, "The flight that we held for you earlier is no longer available.")
    news.paragraphs.insert(
        0,
        f"We are sorry: your flight {flight.number} from {airports.city(flight.origin)} "
        f"to {airports.city(flight.destination)} on {day} {trouble}.",
    )
    return news


def _has_lost_a_hold(booking: Booking) -> bool:
    ended = booking.plan_lines.exclude(approval=None).exclude(state=Line.State.OFFERED)
    last = ended.order_by("approval__requested_at").last()
    return last is not None and last.has_lost_its_hold


def _rebooked(trip: Trip) -> News | None:
    if not (journey := trip.changeable) or trip.is_unticketed:
        return None
    flights = wording.journey([wording.leg(leg.flight) for leg in journey.remaining])
    words = f"We are sorry that your trip was disrupted. We have rebooked you on {flights}."
    return News(
        "You have a new flight",
        [words, "It costs you nothing, and you need do nothing."],
        "See your trip, or choose another flight",
    )


def _way_on(trip: Trip) -> News:
    need = search.need_of(trip)
    assert need
    requests = Approval.objects.filter(agent=AGENT, subject=trip.booking.ref, tool="rebook")
    held = requests.filter(outcome=Outcome.PENDING, expires_at__gt=timezone.now()).first()
    if held and held.expires_at and (legs := held.facts.get("legs")):
        if held.kind != Kind.CONSENT:
            words = f"A person is reviewing your request for {wording.journey(legs)}."
            return News("we are looking at your request", [words], "See how it stands")
        ends = airports.local(held.expires_at, need.origin)
        seats = wording.count(trip.booking.passengers, "seat")
        words = (
            f"We are holding {seats} for you on {wording.journey(legs)}, at no cost to you. "
            f"Nothing is booked until you accept. Please answer by {ends:%H:%M} on "
            f"{wording.day(ends)}, {airports.city(need.origin)} time."
        )
        return News("we are holding a new flight", [words], "Accept it, or see others", ends)
    if offer := search.shortlist(need, search.Wishes(), 1).earliest:
        flights = wording.journey([wording.leg(hop) for hop in offer.hops])
        words = (
            f"The earliest way on is {flights}, at no cost to you. "
            "It is not held, so please choose soon."
        )
        return News("choose a new flight", [words], "Choose your flight")
    if need.journey.disruption == "delayed":
        words = "You keep your seat on it. We have no other flight with room for you just now."
        return News("you keep your seat", [words], "See your trip, or ask for a person")
    waiting_list.add([trip.booking.ref])  # Only this search has shown that they have no seat.
    words = (
        "No flight has room for you yet. You are on the waiting list, "
        "and we will write as soon as we can offer you one."
    )
    return News("you are on the waiting list", [words], "See what else we can do for you")
