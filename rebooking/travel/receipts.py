"""What a traveller is told at the end of a run. What was booked comes from booking rows."""

from agent.spec import Ending
from approvals.models import Approval, Outcome, Use
from rebooking.travel import trips, wording
from rebooking.travel.models import Change
from rebooking.travel.trips import Trip

FAILED = "Something went wrong on our side, and we could not finish this."
DISRUPTIONS = {
    "cancelled": "your flight is cancelled",
    "delayed": "your flight is badly delayed",
    "broken_connection": "your connection no longer works",
}


def receipt(ending: Ending) -> str:
    if not ending.subject:
        return f"{FAILED} Please try again." if ending.failed else ending.words
    lines = [line for approval in ending.approvals if (line := _not_bought(approval))]
    if ending.failed:
        lines.append(f"{FAILED} Please try again, or ask for a person.")
    elif not ending.approvals:
        lines.append(ending.words)
    lines.append(status(trips.load(ending.subject)))
    return "\n\n".join(filter(None, lines))


def status(trip: Trip) -> str:
    """What is booked now."""
    ref = trip.booking.ref
    if journey := trip.disrupted:
        lines = [f"Booking {ref}: {DISRUPTIONS[journey.disruption]}, and no new flight is booked."]
    else:
        lines = [f"Booking {ref} is {'rebooked' if trip.status == 'rebooked' else 'unchanged'}."]
    for journey in trip.journeys:
        if journey.remaining and not journey.disruption:
            legs = [wording.leg(leg.flight) for leg in journey.remaining]
            lines.append(f"You are on {wording.journey(legs)}.")
    for change in trip.booking.changes.filter(nights__gt=0).select_related("hotel"):
        lines.append(f"You have {lodging(change)}.")
    return " ".join(lines)


def lodging(change: Change) -> str:
    assert change.hotel
    assert change.first_night
    return wording.stay(change.hotel.name, change.first_night, change.nights, change.rooms)


def _not_bought(approval: Approval) -> str:
    what = f"the {'flight' if approval.tool == 'rebook' else 'hotel'} you asked for"
    match approval.outcome, approval.use:
        case _, Use.DONE:
            return ""
        case Outcome.REJECTED, _:
            return f"A reviewer declined {what}. You can choose another, or ask for a person."
        case Outcome.EXPIRED, _:
            return f"Time ran out before {what} was confirmed. You can ask again."
        case Outcome.WITHDRAWN, _:
            return f"The request for {what} was withdrawn."
        case _:
            return f"We could not get {what}: it is no longer available. You can choose another."
