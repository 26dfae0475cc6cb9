"""Bookings, flights and hotels on the desk's pages."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from django import forms

from agent.presenter import RunPresenter
from approvals import presenters
from approvals.actors import Actor
from approvals.desk.views.base import cleaned
from approvals.models import Approval, Case
from approvals.presenters import (
    Action,
    CaseLabel,
    CasePage,
    Label,
    Link,
    NewCase,
    Panel,
    PublicPage,
    RequestWarning,
    Site,
)
from approvals.quotes import Json
from rebooking.travel import AGENT, airports, names, pricing, trips, wording
from rebooking.travel.desk import lapses, offers, orders
from rebooking.travel.models import Booking
from rebooking.travel.search import Wishes
from rebooking.travel.trips import Trip

SITE = Site(
    name="Rebooking",
    icon="plane",
    favicon="travel/favicon.svg",
    stylesheet="travel/desk.css",
    asker="traveller",
    request_search="Name, booking or route",
    case_search="Name or booking",
    case_heading="Traveller",
    due_heading="Due to leave",
    case_causes=(
        "A rejection, an expiry, a failed run, a second disruption or a traveller’s request"
    ),
    public_page=PublicPage("/", "Your trip", "Travelling?", "Find your trip"),
    downloads=[Link("Changes as CSV", "download-changes", "download")],
)
ACTIONS = {
    "rebook": Action("Rebook", "rebook", "plane", "Rebooked", "the seat had gone"),
    "add_hotel": Action("Hotel", "book", "bed", "Hotel booked", "the room had gone"),
    "refund_booking": Action("Refund", "refund", "left", "Refunded"),
    "cancel_hotel": Action("Cancel stay", "cancel the stay", "cross", "Stay cancelled"),
}
NO_BOOKING = "No booking given"


class Search(forms.Form):
    cheapest = forms.BooleanField(required=False)
    day = forms.DateField(required=False)
    flight = forms.CharField(required=False, max_length=64)
    any_cabin = forms.BooleanField(required=False)


def register() -> None:
    presenters.register(TravelPresenter(), AGENT, SITE)


def trip_of(agent: str, subject: str) -> Trip | None:
    """None unless the subject is a booking."""
    try:
        return trips.load(subject) if agent == AGENT and subject else None
    except Booking.DoesNotExist:
        return None


class TravelPresenter(RunPresenter):
    asker = "traveller"
    by_hand = "Booked by hand"
    events = {
        "case.ordered": "Booking confirmed from the case",
        "change.ticketed": "Ticketed",
        "change.failed": "Ticketing failed",
    }

    def limit_unit(self, per: str | None) -> str:
        if per == "passengers":
            return "passenger"
        return super().limit_unit(per) if per else "booking"

    def action(self, tool: str) -> Action:
        return ACTIONS.get(tool) or super().action(tool)

    def label(self, approval: Approval) -> Label:
        if approval.tool not in ACTIONS:
            return super().label(approval)
        known, ref = _known(approval), approval.subject
        route, party = known.get("route", ""), known.get("passengers", 0)
        what = approval.offer_id
        if legs := known.get("legs"):
            what = " + ".join(leg["number"] for leg in legs)
        elif nights := known.get("nights"):
            what = f"at {known['airport']}, {wording.count(nights, 'night')}"
        in_full = (ref, route, party and wording.count(party, "passenger"))
        return Label(
            who=known.get("traveller") or ref,
            about=f"{ref} · {party} people" if party > 1 else ref,
            about_in_full=" · ".join(filter(None, in_full)),
            what=what,
            place=route,
            shows_arguments=False,
        )

    def search_term(self, word: str) -> str:
        return names.search_term(word)

    def warnings(
        self, approvals: Collection[Approval]
    ) -> Iterator[tuple[Approval, RequestWarning]]:
        yield from super().warnings(approvals)
        yield from lapses.warnings([one for one in approvals if one.tool in ACTIONS])

    def evidence(self, approval: Approval) -> Panel | None:
        if approval.tool not in ACTIONS:
            return None
        known, is_open = _known(approval), approval.is_pending and not approval.is_overdue
        trip = trip_of(AGENT, approval.subject) if is_open else None
        booked = pricing.booked_now(trip, approval.tool) if trip else known.get("current", [])
        may_swap = approval.tool in offers.SWAPPABLE and presenters.is_under_review(approval)
        options = offers.instead_of(approval, trip) if trip and may_swap else []
        context = {
            "travel": known,
            "tool": approval.tool,
            "booking": trip.booking if trip else None,
            "may_swap": may_swap,
            "comparison": offers.compare(booked, known.get("legs", [])),
            "offers": options,
        }
        seen = {
            "Booked then": offers.legs_in_words(booked),
            "Other offers": [option.in_words for option in options],
        }
        return Panel("travel/evidence.html", context, seen)

    def edited_arguments(self, approval: Approval, form: Mapping[str, Any]) -> Json | None:
        if approval.tool in offers.SWAPPABLE and (offer_id := form.get("swap")):
            return {**approval.arguments, offers.NAMED_BY[approval.tool]: offer_id}
        return None

    def new_case(self, subject: str) -> NewCase:
        if not (trip := trip_of(AGENT, subject)):
            return NewCase()
        spellings = names.searchable(trip.booking.name)
        if not trip.to_rebook:
            return NewCase(search_words=spellings)
        flight = trip.to_rebook.remaining[0].flight
        return NewCase(flight.departs, flight.origin, spellings)

    def case_labels(self, cases: Sequence[Case]) -> list[CaseLabel]:
        bookings = Booking.objects.in_bulk([case.subject for case in cases])
        return [_case_label(case, bookings.get(case.subject)) for case in cases]

    def case_page(self, case: Case, query: Mapping[str, Any]) -> CasePage:
        given = cleaned(Search(query))
        wishes = Wishes("cheapest" if given.pop("cheapest") else "earliest", **given)
        if not (trip := trip_of(AGENT, case.subject)):
            return super().case_page(case, query)._replace(who=case.subject or NO_BOOKING)
        booking = trip.booking
        about = (case.subject, wording.count(booking.passengers, "passenger"), booking.email)
        legs = [wording.booked_leg(leg.flight) for leg in trip.legs]
        below = []
        may_order = not (case.closed_at or booking.retired_at)
        if may_order and not booking.refunded_at:
            flights = offers.flights_for(trip, wishes, size=5)
            others = offers.hotels_for(trip) + offers.refund_for(trip)
            found = {"wishes": wishes, "flights": flights, "others": others}
            below.append(Panel("travel/book.html", found))
        booked = {
            "trip": trip,
            "legs": legs,
            "stays": offers.stays_of(trip),
            "may_order": may_order,
        }
        return CasePage(
            who=booking.name or case.subject,
            about=" · ".join(filter(None, about)),
            above=[Panel("travel/booked.html", booked)],
            below=below,
            can_write=True,
            closed_by_itself="Once rebooked",
        )

    def write(self, case: Case, text: str, *, actor: Actor, key: str, version: str | None) -> None:
        orders.write(case, text, actor=actor, key=key, version=version)


def _known(approval: Approval) -> dict[str, Any]:
    return {**approval.evidence, **approval.facts}


def _case_label(case: Case, booking: Booking | None) -> CaseLabel:
    who = (booking.name if booking else "") or case.subject or NO_BOOKING
    label = CaseLabel(who, booking.ref if booking else "", due_detail="No flight")
    if not (case.place and case.needed_by):
        return label
    departs = airports.local(case.needed_by, case.place)
    return label._replace(due=f"{case.place} {departs:%H:%M}", due_detail=wording.day(departs))
