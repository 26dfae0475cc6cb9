"""What a traveller is told at the end of a run. What was booked comes from booking rows."""

import re

from agent.spec import CUT_SHORT, Ending
from approvals import outcomes
from approvals.models import Approval, Closed, Kind, Outcome, Use
from rebooking.assistant import claims, picks, planner
from rebooking.travel import search, stays, trips, wording
from rebooking.travel.trips import Booked, Trip

OUR_FAULT = "Something went wrong on our side."
PERSON = "We have asked a person at the desk to take this up."
UNCHANGED = "Nothing was booked or changed just now."
QUOTATION = "The automated assistant adds this, which is not a confirmation:"
FAILED = "Something went wrong on our side, and we could not finish this."
NOUNS = {
    "rebook": "flight",
    "add_hotel": "hotel",
    "refund_booking": "refund",
    "cancel_hotel": "hotel cancellation",
}
DISRUPTIONS = {
    "cancelled": "your flight is cancelled",
    "delayed": "your flight is badly delayed",
    "broken_connection": "your connection no longer works",
}


def receipt(ending: Ending) -> str:
    trip = trips.load(ending.subject) if ending.subject else None
    # What went wrong on the way to a purchase is no news.
    served = {approval.tool for approval in ending.approvals if approval.use == Use.DONE}
    served -= {"rebook"} if trip and trip.disrupted else set()
    gone = [why for tool, why in ending.unavailable if tool not in served]
    lines = [f"We could not book that. {why}" for why in gone]
    latest = {approval.tool: approval for approval in ending.approvals}
    for approval in ending.approvals:
        is_superseded = (
            approval.closed_as == Closed.SET_ASIDE and approval is not latest[approval.tool]
        )
        if not (is_superseded or approval.tool in served):
            lines.append(_not_bought(approval))
    lines += [
        f"We have cancelled {wording.booked(Booked.of(change))}."
        for change in (trip.changes if trip and "cancel_hotel" in served else [])
        if change.kind == change.Kind.HOTEL_CANCELLED
        if any(approval.pk == change.approval_id for approval in ending.approvals)
    ]
    state = status(trip) if trip else ""

    words = str(ending.notes.get("words") or (ending.words if ending.by_rules else ""))

    if ending.failed:
        lines += [f"{FAILED} {PERSON} You can also try again.", state]
    elif ending.cut_short:
        lines += [state, CUT_SHORT]
    elif words or (ending.asks_person and not ending.words):
        is_apart = words and ending.notes.get("omits_status") and not ending.approvals
        told = ["" if is_apart else state, words]
        lines += [*told, PERSON if ending.asks_person else ""] if words else [PERSON, state]
    elif not ending.unavailable and claims.may_be_quoted(ending.words):
        quoted = " ".join(re.sub('["“”]', "'", ending.words).split())
        lines += [f"{UNCHANGED} {state}".strip(), f"{QUOTATION} “{quoted}”"]
    elif trip is None:
        lines += [UNCHANGED, planner.WHICH_BOOKING]
    else:
        lines += [state, _options(trip) if trip.disrupted and not ending.approvals else ""]
    if trip and served:
        lines += _useless(trip)
    return "\n\n".join(dict.fromkeys(filter(None, lines)))


def _options(trip: Trip) -> str:
    need = search.need_of(trip)
    return picks.options(search.shortlist(need, search.Wishes())) if need else ""


def _useless(trip: Trip) -> list[str]:
    """A stay that a new flight or a refund has left behind is offered for cancelling."""
    return [
        f"You no longer need {wording.booked(stay)}. To give it up, write “cancel my hotel"
        f"{'' if stay in trip.stays else f' from {stay.first_night.day} {stay.first_night:%b}'}”."
        for stay in stays.useless(trip)
    ]


def status(trip: Trip) -> str:
    """What is booked now."""
    ref = trip.booking.ref
    if journey := trip.disrupted:
        lines = [f"Booking {ref}: {DISRUPTIONS[journey.disruption]}, and no new flight is booked."]
    else:
        lines = [f"Booking {ref} is {'unchanged' if trip.status == 'confirmed' else trip.status}."]
    for journey in trip.journeys:
        if journey.remaining and not (journey.disruption or trip.is_unticketed):
            legs = [wording.leg(leg.flight) for leg in journey.remaining]
            lines.append(f"You are on {wording.journey(legs)}.")
    if unseated := trip.booking.unseated:
        lines.append(f"The new flight has no seat yet for {unseated} of your party.")
    lines += [f"You have {wording.booked(stay)}." for stay in trip.stays]
    return " ".join(lines + wording.failures(trip))


def is_swap(approval: Approval) -> bool:
    """A reviewer's offer in place of what the traveller asked for, which they have not accepted."""
    return approval.rule == "edited" and approval.kind == Kind.CONSENT


def _not_bought(approval: Approval) -> str:
    what = f"the {NOUNS.get(approval.tool, 'change')} you asked for"
    told = outcomes.words(approval, what).person
    match outcomes.ending(approval):
        case Use.DONE:
            return ""
        case Outcome.REJECTED:
            return f"{told} You can choose another, or ask for a person."
        case Outcome.EXPIRED if approval.kind == Kind.REVIEW:
            return f"{told} A person at the desk will take it up. You can choose again meanwhile."
        case Outcome.EXPIRED:
            return f"{told} You can ask again."
        case Outcome.WITHDRAWN if is_swap(approval):
            return (
                f"A reviewer suggested something else in place of {what}, and you did not take "
                "it, so neither is booked. You can choose again."
            )
        case Outcome.WITHDRAWN if approval.closed_as == Closed.SET_ASIDE:
            return "You did not confirm what was proposed, so it is set aside."
        case Use.FAILED:
            return f"{told} {_why(approval)} You can choose another."
        case _:
            return told


def _why(approval: Approval) -> str:
    """The gate's or the tool's reason. For an unknown offer it would quote the model."""
    if approval.amount is None:
        return "We do not offer it."
    is_our_fault = approval.closed_as in (Closed.TOOL_FAILED, Closed.RUN_FAILED)
    return OUR_FAULT if is_our_fault else approval.result
