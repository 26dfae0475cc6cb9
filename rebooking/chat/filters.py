"""What the cards are chosen by. Buttons and typed messages fill the same `Conversation.wishes`."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date, datetime, time
from functools import lru_cache
from typing import Any

from django import forms
from django.http import QueryDict
from django.template.loader import render_to_string

from approvals.errors import Invalid
from approvals.quotes import Json
from rebooking.assistant import wishes as stored
from rebooking.travel import airports, stays, trips, wording
from rebooking.travel.models import Airport
from rebooking.travel.search import Need, Wishes

# The page's own keys, beside those of the wishes for a flight.
STAY = "stay"
CHANGING = "changing"

DAYS = 7
HOURS = [time(hour) for hour in (6, 9, 12, 15, 18, 21)]
UNTIL_FLIGHT = 0
NO_CHOICE = "That is not one of the choices. Reload the page and choose again."


class Flights(forms.Form):
    day = forms.DateField(required=False)
    not_before = forms.TimeField(required=False)
    arrive_by = forms.RegexField(r"^2\d{3}-\d\d-\d\dT\d\d:\d\d$", required=False)
    direct_only = forms.BooleanField(required=False)


class Stay(forms.Form):
    first_night = forms.DateField(required=False)
    nights = forms.IntegerField(min_value=UNTIL_FLIGHT, max_value=stays.MAX_NIGHTS)


def for_flights(old: Json, sent: QueryDict) -> Json:
    """The form's fields replace their own wishes. Those that can only be typed are kept."""
    given, avoid = _cleaned(Flights(sent)), sent.getlist("avoid")
    if len(avoid) > 20 or not all(len(place) < 60 and place.isprintable() for place in avoid):
        raise Invalid(NO_CHOICE)
    try:
        given["arrive_by"] = datetime.fromisoformat(by) if (by := given["arrive_by"]) else None
    except ValueError:
        raise Invalid(NO_CHOICE) from None
    return _own(old) | stored.dump(replace(stored.load(old), avoid=tuple(avoid), **given))


def without(old: Json, name: str) -> Json:
    """Less one wish for a flight, or with no `name` less all of them."""
    return {key: value for key, value in old.items() if key != name} if name else _own(old)


def for_stay(old: Json, sent: QueryDict) -> Json:
    given = _cleaned(Stay(sent))
    return old | {STAY: [given["first_night"] and str(given["first_night"]), given["nights"]]}


def after_tap(old: Json, tool: str) -> Json:
    """Filters end with the choice that they led to, so a refusal brings every offer back."""
    if tool == "rebook":
        return {key: value for key, value in old.items() if key == STAY}
    return without(old, STAY) if tool == "add_hotel" else old


def stay_wishes(kept: Json) -> stays.Wishes:
    match kept.get(STAY):
        case [first, int(nights)]:
            first_night = date.fromisoformat(str(first)) if first else None
            return stays.Wishes(first_night, nights or 1, until_flight=nights == UNTIL_FLIGHT)
    return stays.USUAL


def labels(wishes: Wishes) -> dict[str, str]:
    """For each wish that is set, its words."""
    every = {
        "order": wishes.order == "cheapest" and "Cheapest first",
        "flight": wishes.flight and f"Flight {wishes.flight}",
        "day": wishes.day and f"Leaves {wording.day(wishes.day)}",
        "not_before": wishes.not_before and f"Leaves from {wishes.not_before:%H:%M}",
        "not_after": wishes.not_after and f"Leaves by {wishes.not_after:%H:%M}",
        "arrive_by": wishes.arrive_by and f"Arrives by {_moment(wishes.arrive_by)}",
        "direct_only": wishes.direct_only and "Direct only",
        "via": wishes.via and f"Via {_place(wishes.via)}",
        "avoid": wishes.avoid and f"Not via {' or '.join(map(_place, wishes.avoid))}",
        "same_airports": wishes.same_airports and "Same airports",
        "any_cabin": wishes.any_cabin and "Any cabin",
    }
    return {name: words for name, words in every.items() if words}


def flight_fields(need: Need, wishes: Wishes, stops: Iterable[str]) -> str:
    first = airports.local(min(need.ready.values()), need.origin).date()
    last = airports.local(need.last_departure, need.origin).date()
    places = tuple(sorted({*stops, *wishes.avoid}))
    return _flight_fields(first, min((last - first).days + 1, DAYS), wishes, places)


@lru_cache(maxsize=1024)
def _flight_fields(first: date, count: int, wishes: Wishes, places: tuple[str, ...]) -> str:
    """Most travellers are offered the same choices, so they are drawn once. They name nobody."""
    days = trips.nights_from(first, count)
    moments = [datetime.combine(day, at) for day in days for at in (*HOURS[1:], time(23, 59))]
    context = {
        "days": [
            (str(day), wording.day(day), day == wishes.day) for day in _with(days, wishes.day)
        ],
        "times": [
            (f"{at:%H:%M}", f"{at:%H:%M}", at == wishes.not_before)
            for at in _with(HOURS, wishes.not_before)
        ],
        "arrivals": [
            (f"{at:%Y-%m-%dT%H:%M}", _moment(at), at == wishes.arrive_by)
            for at in _with(moments, wishes.arrive_by)
        ],
        "places": [(place, _place(place), place in wishes.avoid) for place in places],
        "direct_only": wishes.direct_only,
    }
    return render_to_string("chat/fields.html#flights", context)


@lru_cache(maxsize=256)
def stay_fields(first: date, wishes: stays.Wishes, has_flight: bool) -> str:
    nights = _with(trips.nights_from(first, stays.MAX_NIGHTS), wishes.first_night)
    chosen = UNTIL_FLIGHT if wishes.until_flight else wishes.nights
    lengths = {count: wording.count(count, "night") for count in range(1, stays.MAX_NIGHTS + 1)}
    lengths |= {UNTIL_FLIGHT: "Until my flight"} if has_flight or wishes.until_flight else {}
    context = {
        "nights": [(str(one), wording.day(one), one == wishes.first_night) for one in nights],
        "lengths": [(count, words, count == chosen) for count, words in lengths.items()],
    }
    return render_to_string("chat/fields.html#stay", context)


def _cleaned(form: forms.Form) -> dict[str, Any]:
    if not form.is_valid():
        raise Invalid(NO_CHOICE)
    return form.cleaned_data


def _own(kept: Json) -> Json:
    return {key: value for key, value in kept.items() if key in (STAY, CHANGING)}


def _with[T: date | time](choices: Iterable[T], chosen: T | None) -> list[T]:
    """What was typed may lie between the usual choices."""
    return sorted({*choices, *([chosen] if chosen else [])}, key=str)


def _moment(at: datetime) -> str:
    return f"{at:%H:%M}, {wording.day(at)}"


def _place(name: str) -> str:
    """A typed wish may name a city, or a code that is no airport's."""
    try:
        return airports.city(name.upper())
    except Airport.DoesNotExist:
        return name.title()
