"""The board, its people, its report, and telling them."""

from datetime import UTC, datetime, time
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from approvals import spreadsheets
from approvals.actors import Actor
from approvals.desk.views.base import PAGE, ListFilters, Page, cleaned, show, staff_page
from approvals.errors import Invalid, Refusal
from approvals.models import Role
from rebooking.storm import plans
from rebooking.storm.board import api, bookings, rows, shared, stages, telling
from rebooking.storm.board.stages import CLEARED, Stage
from rebooking.travel import airports, wording
from rebooking.travel.models import Booking, Flight

VIEWS = {"": "To clear", "cleared": "Cleared", "all": "All"}
STRANDED = "stranded"
PEOPLE_VIEWS = {"": "All", STRANDED: "Still stranded", **dict(Stage.choices)}


class Filters(ListFilters):
    view = forms.ChoiceField(required=False, choices=VIEWS)


class PeopleFilters(ListFilters):
    view = forms.ChoiceField(required=False, choices=PEOPLE_VIEWS)
    flight = forms.CharField(required=False, max_length=64)


class Period(forms.Form):
    since = forms.DateField(required=False)


@staff_page
def board(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters, refusal = Filters(request.GET).read()
    standings = shared.standings(actor)
    every = rows.by_flight(standings)
    found = [row for row in every if _matches(row.flight, filters.get("q", ""))]
    if (view := filters.get("view")) != "all":
        found = [row for row in found if bool(row.stranded) != (view == "cleared")]
    context: dict[str, object] = {
        "filters": filters,
        "views": VIEWS,
        "total": rows.Tally(standings),
        "flight_count": sum(bool(row.stranded) for row in every),
        "page": _page_of(found, filters.get("page")),
        "plans": plans.visible(actor).order_by("-made_at")[:3],
        "supervises": actor.has(Role.SUPERVISOR),
    }
    return show(request, actor, "storm/board.html", context, refusal)


@staff_page
def people(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters, refusal = PeopleFilters(request.GET).read()
    flight = Flight.objects.get(pk=filters["flight"]) if filters.get("flight") else None
    theirs = [one for one in shared.standings(actor) if not flight or one.flight.id == flight.id]
    view = filters.get("view")
    wanted = set(Stage) - set(CLEARED) if view == STRANDED else {view} if view else set(Stage)
    found = [one for one in theirs if one.stage in wanted]
    if typed := filters.get("q"):
        refs = set(bookings.matching(typed).values_list("pk", flat=True))
        found = [one for one in found if one.ref in refs]
    page = _page_of(_in_order(found), filters.get("page"))
    named = Booking.objects.in_bulk([one.ref for one in page.rows])
    total = rows.Tally(theirs)
    empty = {stage for stage, count in total.counts.items() if not count and stage != view}
    context: dict[str, object] = {
        "section": "storm:board",
        "filters": filters,
        "flight": flight,
        "total": total,
        "views": {k: v for k, v in PEOPLE_VIEWS.items() if k not in empty},
        "page": page,
        "rows": [(one, named[one.ref], rows.Tally([one]).cost) for one in page.rows],
        "supervises": actor.has(Role.SUPERVISOR),
    }
    return show(request, actor, "storm/people.html", context, refusal)


@staff_page
def tell(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Role.SUPERVISOR)
    flights, refusal = chosen_flights(request), None
    ids = {flight.id for flight in flights}
    if request.method == "POST":
        try:
            count = telling.tell(ids, actor=actor)
        except Refusal as caught:
            refusal = caught
        else:
            shared.forget()
            sent = f"Mail is on its way for {wording.count(count, 'booking')}."
            messages.success(request, sent if count else "There was nobody left to mail.")
            return redirect("storm:board")
    context: dict[str, object] = {
        "section": "storm:board",
        "flights": flights,
        "audience": telling.audience(ids),
        "no_mail": not settings.MAILERS and telling.NO_MAIL,
    }
    return show(request, actor, "storm/tell.html", context, refusal)


@staff_page
def report(request: HttpRequest, actor: Actor) -> Any:
    """The rows of `GET /disruptions`. With `since`, a date, it reaches back to a past storm."""
    try:
        day = cleaned(Period(request.GET))["since"]
    except Invalid as error:
        raise BadRequest(error) from None
    found = rows.by_flight(stages.read(actor, day and datetime.combine(day, time.min, UTC)))
    lines = [[*{**dict(api.shown(row)), **_in_words(row)}.values()] for row in found]
    return spreadsheets.download(request, "storm.csv", list(api.Disruption.model_fields), lines)


def chosen_flights(request: HttpRequest) -> list[Flight]:
    """None means all, so one that does not exist must never be passed over."""
    ids = set(request.GET.getlist("flight"))
    known = Flight.objects.filter(pk__in=[pk for pk in ids if "\0" not in pk])
    if len(found := list(known.order_by("scheduled_departs"))) < len(ids):
        raise Flight.DoesNotExist
    return found


def _in_words(row: rows.Row) -> dict[str, object]:
    others = (f"{sum_:.2f} {code}" for code, sum_ in row.costs.items() if code != settings.CURRENCY)
    departs = airports.local(row.flight.departs, row.flight.origin)
    return {"departs": departs, "other_costs": " + ".join(others)}


def _matches(flight: Flight, typed: str) -> bool:
    if not typed:
        return True
    ends = (flight.origin, flight.destination)
    known = " ".join((flight.id, flight.number, *ends, *map(airports.city, ends))).casefold()
    return all(word in known for word in typed.casefold().split())


def _in_order(standings: list[stages.Standing]) -> list[stages.Standing]:
    """Those still stranded first. Among them, those with needs, then higher priority."""
    marked = Booking.objects.exclude(needs="", priority=0).filter(retired_at=None)
    rank = {ref: (not needs, -n) for ref, needs, n in marked.values_list("pk", "needs", "priority")}
    return sorted(
        standings, key=lambda one: (one.stage in CLEARED, rank.get(one.ref, (True, 0)), one.ref)
    )


def _page_of[Row](found: list[Row], number: int | None) -> Page[Row]:
    page = Paginator(found, PAGE).get_page(number)
    return Page(list(page), page.number - 1 or None, page.number + 1 if page.has_next() else None)
