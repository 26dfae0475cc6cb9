"""The three files: their columns, the checks on a row, and what a row does to a known record."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import ClassVar

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db.models import Model

from rebooking.travel import airports, names
from rebooking.travel.imports import legs, staging
from rebooking.travel.imports.cells import ID_SEPARATORS, Cells, Fault
from rebooking.travel.models import Booking, Flight, Hotel

Row = tuple[object, ...]

MAX_STOCK = 100_000
MAX_PARTY = 99
MAX_LEGS = 16
STATUSES = {"canceled": Flight.Status.CANCELLED.value} | {s: s for s in Flight.Status.values}


class Kind:
    name: ClassVar[str]
    model: ClassVar[type[Model]]
    required: ClassVar[list[str]]
    """The file's columns, the id first."""
    optional: ClassVar[list[str]]
    fields: ClassVar[list[str]]
    """The model's columns, in the same order."""

    options: ClassVar[list[str]] = []
    """Which of `as_of` and `date_order` it takes."""

    def __init__(self, as_of: datetime | None = None) -> None:
        self.as_of = as_of
        self.notes: list[str] = []
        values = {name: f"new.{name}" for name in self.fields}
        values |= {name: f"COALESCE(new.{name}, {sql})" for name, sql in self.fallbacks().items()}
        self.merge = staging.Merge(self.model, values)

    def read(self, cells: Cells) -> Row:
        raise NotImplementedError

    def shown(self, row: Row) -> dict[str, object]:
        """What `read` made of a row, for a preview."""
        return dict(zip(self.required + self.optional, row, strict=False))

    def fallbacks(self) -> dict[str, str]:
        """SQL for the fields that a row may leave out, where `old` is the record that we have."""
        return {"currency": f"old.currency, '{settings.CURRENCY}'"}

    @contextmanager
    def staged(self) -> Iterator[None]:
        with staging.table("staged", self.model, self.fields):
            yield

    def stage(self, rows: Sequence[Row]) -> None:
        staging.fill("staged", rows)

    def drop_unchanged(self) -> int:
        return self.merge.drop_unchanged()

    def apply(self) -> None:
        self.merge.apply()


class Flights(Kind):
    name, model = "flights", Flight
    _alike = ["number", "origin", "destination", "departs", "arrives", "status", "seats", "price"]
    required = ["flight_id", *_alike]
    optional = ["currency", "cabin", "scheduled_departs"]
    fields = ["id", *_alike, *optional, "counted_at"]
    options = ["as_of", "date_order"]

    def read(self, cells: Cells) -> Row:
        flight_id, number = cells.id("flight_id", 64), cells.text("number", 20)
        origin, destination = cells.airport("origin"), cells.airport("destination")
        if origin == destination:
            raise cells.fault("destination", "is also the origin")
        departs, arrives = cells.moment("departs", origin), cells.moment("arrives", destination)
        if not timedelta(0) < arrives - departs <= timedelta(hours=48):
            raise cells.fault(
                "arrives", "is not within 48 hours after the departure, each in its airport's time"
            )
        if not (status := STATUSES.get(cells.code("status").lower())):
            raise cells.fault("status", "is not scheduled, delayed or cancelled")
        planned = departs if status == Flight.Status.SCHEDULED else None
        if cells.code("scheduled_departs", required=False):
            planned = cells.moment("scheduled_departs", origin)
        route = (flight_id, number, origin, destination, departs, arrives, status)
        seats = cells.count("seats", 0, MAX_STOCK)
        return *route, seats, *cells.price(), cells.cabin(), planned, self.as_of

    def shown(self, row: Row) -> dict[str, object]:
        shown = super().shown(row)
        for name, moment in shown.items():
            if isinstance(moment, datetime):
                airport = str(shown["destination" if name == "arrives" else "origin"])
                shown[name] = f"{airports.local(moment, airport):%d %b %Y %H:%M %Z}"
        return shown

    def fallbacks(self) -> dict[str, str]:
        return super().fallbacks() | {
            "cabin": "old.cabin, 'economy'",
            "scheduled_departs": "old.scheduled_departs, new.departs",
        }


class Hotels(Kind):
    name, model = "hotels", Hotel
    required = ["hotel_id", "name", "airport", "rooms", "price"]
    optional = ["currency"]
    fields = ["id", *required[1:], *optional, "counted_at"]
    options = ["as_of"]

    def read(self, cells: Cells) -> Row:
        hotel = cells.text("hotel_id", 64), cells.text("name", 200), cells.airport("airport")
        return *hotel, cells.count("rooms", 0, MAX_STOCK), *cells.price(), self.as_of


class Bookings(Kind):
    name, model = "bookings", Booking
    required = ["booking_ref", "surname", "given_name", "email", "passengers", "flight_ids"]
    optional = ["cabin"]
    fields = ["ref", *required[1:-1], *optional]

    def read(self, cells: Cells) -> Row:
        if len(ref := names.reference(cells.id("booking_ref", 32))) > 32:
            raise cells.fault("booking_ref", "is longer than 32 characters in capitals")
        name = cells.text("surname", 200), cells.text("given_name", 200, required=False)
        if email := cells.text("email", 254, required=False):
            try:
                validate_email(email)
            except ValidationError:
                raise cells.fault("email", "is not an email address") from None
        passengers = cells.count("passengers", 1, MAX_PARTY)
        return ref, *name, email, passengers, self._flight_ids(cells), cells.cabin()

    def fallbacks(self) -> dict[str, str]:
        return {"cabin": "old.cabin, ''"}

    @contextmanager
    def staged(self) -> Iterator[None]:
        self.flights = set(Flight.objects.values_list("pk", flat=True).iterator())
        with super().staged(), legs.staged():
            yield

    def stage(self, rows: Sequence[Row]) -> None:
        super().stage([(*booking, cabin) for *booking, _, cabin in rows])
        legs.stage({str(ref): str(ids).split() for ref, *_, ids, _ in rows})

    def drop_unchanged(self) -> int:
        staging.index("staged_leg", "booking_id", "position", "flight_id")
        self.rebookings = legs.rebookings()
        if kept := sorted(legs.keep_rebookings(self.rebookings)):
            self.notes.append(
                "Rebooked here, so keeping their flights though the file has others: "
                f"{', '.join(kept[:20])}{' and more' * (len(kept) > 20)}."
            )
        unchanged = self.merge.drop_unchanged(unless=legs.DIFFER)
        legs.drop_unchanged()
        return unchanged

    def apply(self) -> None:
        legs.lock_bookings()
        # Purchases have gone on since the rows were compared.
        legs.keep_rebookings(dict(legs.rebookings().items() - self.rebookings.items()))
        legs.apply()
        super().apply()

    def _flight_ids(self, cells: Cells) -> str:
        ids = ID_SEPARATORS.sub(" ", cells.text("flight_ids", 2000)).split()
        if not 0 < len(ids) <= MAX_LEGS or len(set(ids)) < len(ids):
            raise cells.fault("flight_ids", f"is not a list of 1 to {MAX_LEGS} different flights")
        if unknown := [pk for pk in ids if pk not in self.flights]:
            raise Fault("flight_ids", f"there is no flight {unknown[0]!r}; import flights first")
        return " ".join(ids)


KINDS = {kind.name: kind for kind in (Flights, Hotels, Bookings)}
