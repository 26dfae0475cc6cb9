"""The scenarios, and the made-up airline that they happen to."""

import tomllib
from datetime import datetime, time, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from django.conf import settings
from django.utils import timezone
from pydantic import BaseModel

from rebooking.travel import airports
from rebooking.travel.models import Booking, Flight, Hotel, Leg

IN_THE_AIR = timedelta(minutes=165)
PLENTY = 500
SETS = ("basic", "more", "held_out")


class Scenario(BaseModel, extra="forbid"):
    says: list[str]
    known: bool = True
    flights: list[str] = []
    hotel: tuple[str, int] | None = None
    person: bool = False
    rejects: str = ""
    topics: list[str] | None = None
    earlier: list[str] = []
    cancels_hotel: bool = False
    refund: bool = False

    @property
    def is_order(self) -> bool:
        return bool(self.flights or self.hotel or self.cancels_hotel or self.refund)


def load(name: str) -> dict[str, Scenario]:
    """One of `SETS`."""
    return {key: Scenario(**fields) for key, fields in _file(name)["scenarios"].items()}


def seed() -> None:
    origin, destination = _file()["origin"], _file()["destination"]
    today = airports.local(timezone.now(), origin).date()
    for row in _file()["flights"]:
        day, clock = today + timedelta(days=row["day"]), time.fromisoformat(row["departs"])
        departs = datetime.combine(day, clock, airports.zone(origin))
        Flight.objects.create(
            id=row["id"],
            number=row["id"],
            origin=origin,
            destination=destination,
            departs=departs,
            scheduled_departs=departs,
            arrives=departs + IN_THE_AIR,
            status=row.get("status", Flight.Status.SCHEDULED),
            seats=PLENTY,
            price=row["price"],
            currency=settings.CURRENCY,
        )
    for row in _file()["hotels"]:
        Hotel.objects.create(**row, rooms=PLENTY, currency=settings.CURRENCY)


def strand(ref: str) -> None:
    cancelled = Flight.objects.get(status=Flight.Status.CANCELLED)
    booking = Booking.objects.create(
        ref=ref, surname="Example", passengers=1, fare=cancelled.price, currency=cancelled.currency
    )
    Leg.objects.create(booking=booking, position=0, flight=cancelled)


@cache
def _file(name: str = "basic") -> dict[str, Any]:
    """The airline is in the first set's file."""
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))
