"""The three files: their columns, the checks on a row, and what a row does to a known record."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, ClassVar

from babel.numbers import get_currency_precision
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db.models import Max, Model

from approvals.actors import Actor
from rebooking.imports import legs, parties, retiring, reuse, staging
from rebooking.imports.cells import ID_SEPARATORS, Cells, Fault
from rebooking.travel import airports, names, signals
from rebooking.travel.models import Booking, Flight, Hotel

Row = tuple[object, ...]

MAX_STOCK = 100_000
MAX_PARTY = 99
MAX_LEGS = 16
MAX_NAMED = 20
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
        self.weighty: list[object] = []
        """The changes that must be as the preview had them, for its button to import the file."""
        values = {name: f"new.{name}" for name in self.fields}
        values |= {name: f"COALESCE(new.{name}, {sql})" for name, sql in self.fallbacks().items()}
        self.merge = staging.Merge(self.model, values)

    def read(self, cells: Cells) -> Row:
        raise NotImplementedError

    def shown(self, record: Any) -> dict[str, object]:
        """A record under the file's headings, for a preview."""
        headings = zip(self.required + self.optional, self.fields, strict=False)
        return {heading: getattr(record, name) for heading, name in headings}

    def fallbacks(self) -> dict[str, str]:
        """SQL for the fields that a row may leave out, where `old` is the record that we have."""
        raise NotImplementedError

    def note(self, heading: str, items: Collection[str]) -> None:
        if items:
            more = f" and {len(items) - MAX_NAMED:,} more" * (len(items) > MAX_NAMED)
            self.notes.append(f"{heading}: {', '.join(sorted(items)[:MAX_NAMED])}{more}.")
            self.weighty.append((heading, sorted(items)))

    @contextmanager
    def staged(self) -> Iterator[None]:
        with staging.table("staged", self.model, self.fields):
            yield

    def stage(self, rows: Sequence[Row]) -> None:
        staging.fill("staged", rows)

    def compare(self) -> None:
        """Fits the staged rows to our records, and notes what the operator should know."""

    def drop_unchanged(self) -> None:
        self.merge.drop_unchanged()

    def apply(self, actor: Actor) -> None:
        self.merge.apply()


class Stock(Kind):
    """What is for sale, at a price and with a count."""

    model: ClassVar[type[Flight | Hotel]]

    def fallbacks(self) -> dict[str, str]:
        return {"counted_at": "old.counted_at"}

    @contextmanager
    def staged(self) -> Iterator[None]:
        foreign = self.model.objects.exclude(currency=settings.CURRENCY)
        self.currencies = dict(foreign.values_list("pk", "currency").iterator())
        with super().staged():
            yield

    def price(self, cells: Cells, pk: str) -> Row:
        return cells.price(self.currencies.get(pk, settings.CURRENCY))

    def shown(self, record: Any) -> dict[str, object]:
        price = f"{record.price:.{get_currency_precision(record.currency)}f}"
        return super().shown(record) | {"price": price}

    def compare(self) -> None:
        if not self.as_of and (last := self.model.objects.aggregate(at=Max("counted_at"))["at"]):
            self.notes.append(
                f"No as-of time is given, so each row keeps its last: {last:%Y-%m-%dT%H:%MZ} "
                "at the latest."
            )
        self.note_changes("currency")

    def note_changes(self, name: str) -> None:
        moves = defaultdict(list)
        for pk, old, new in self.merge.changes(name):
            moves[f"From {old} to {new}"].append(pk)
        for heading in sorted(moves):
            self.note(heading, moves[heading])


class Flights(Stock):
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
        return *route, seats, *self.price(cells, flight_id), cells.cabin(), planned, self.as_of

    def shown(self, record: Flight) -> dict[str, object]:
        shown = super().shown(record)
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

    def compare(self) -> None:
        super().compare()
        self.note_changes("status")

    def apply(self, actor: Actor) -> None:
        moved = {
            pk for name in ("status", "departs", "arrives") for pk, *_ in self.merge.changes(name)
        }
        super().apply(actor)
        if moved:
            signals.flights_changed.send(Flight, flight_ids=sorted(moved), actor=actor)


class Hotels(Stock):
    name, model = "hotels", Hotel
    required = ["hotel_id", "name", "airport", "rooms", "price"]
    optional = ["currency"]
    fields = ["id", *required[1:], *optional, "counted_at"]
    options = ["as_of"]

    def read(self, cells: Cells) -> Row:
        hotel = cells.text("hotel_id", 64), cells.text("name", 200), cells.airport("airport")
        return *hotel, cells.count("rooms", 0, MAX_STOCK), *self.price(cells, hotel[0]), self.as_of


class Bookings(Kind):
    name, model = "bookings", Booking
    required = ["booking_ref", "surname", "given_name", "email", "passengers", "flight_ids"]
    optional = ["cabin"]
    fields = ["ref", *required[1:-1], *optional, "unseated"]

    def read(self, cells: Cells) -> Row:
        if len(ref := names.reference(cells.id("booking_ref", 32))) > 32:
            raise cells.fault("booking_ref", "is longer than 32 characters in capitals")
        name = cells.text("surname", 200), cells.text("given_name", 200, required=False) or None
        if email := cells.text("email", 254, required=False):
            try:
                validate_email(email)
            except ValidationError:
                raise cells.fault("email", "is not an email address") from None
        passengers = cells.count("passengers", 1, MAX_PARTY)
        return ref, *name, email or None, passengers, self._flight_ids(cells), cells.cabin()

    def fallbacks(self) -> dict[str, str]:
        return {name: f"old.{name}, ''" for name in ("given_name", "email", "cabin")}

    def shown(self, record: Booking) -> dict[str, object]:
        flight_ids = " ".join(legs.staged_for(record.ref))
        return super().shown(record) | {"flight_ids": flight_ids, "cabin": record.cabin}

    @contextmanager
    def staged(self) -> Iterator[None]:
        self.flights = set(Flight.objects.values_list("pk", flat=True).iterator())
        with super().staged(), legs.staged():
            yield

    def stage(self, rows: Sequence[Row]) -> None:
        super().stage([(*booking, cabin, 0) for *booking, _, cabin in rows])
        legs.stage({str(ref): str(ids).split() for ref, *_, ids, _ in rows})

    def compare(self) -> None:
        staging.index("staged_leg", "booking_id", "position", "flight_id")
        self.sorted = reuse.sort_out()
        self.note("A new booking on a used reference, starting with no history", self.sorted.reused)
        self.note("Left out, because they were erased", self.sorted.erased)
        self.note("Left out, because a newer booking has the reference", self.sorted.outdated)
        self.rebookings = legs.rebookings(but=self.sorted.reused)
        self.note(
            "Rebooked here, so keeping their flights though the file has others",
            legs.keep_rebookings(self.rebookings),
        )
        self.note(
            "More passengers than the seats bought here, so a case asks the desk to seat the rest",
            parties.keep_to_seats(self.rebookings),
        )

    def drop_unchanged(self) -> None:
        self.merge.drop_unchanged(unless=legs.DIFFER)
        legs.drop_unchanged()

    def apply(self, actor: Actor) -> None:
        retiring.lock_budgets(self.sorted.reused)
        legs.lock_bookings()
        retiring.retire(reuse.sort_out_again(self.sorted).reused, actor)
        # Purchases have gone on since the rows were compared.
        rebookings = legs.rebookings(but=())
        legs.keep_rebookings(dict(rebookings.items() - self.rebookings.items()))
        grown = parties.keep_to_seats(rebookings)
        legs.apply()
        super().apply(actor)
        for ref in sorted(ref for ref, is_news in grown.items() if is_news):
            signals.party_outgrew_seats.send(Booking, ref=ref, actor=actor)

    def _flight_ids(self, cells: Cells) -> str:
        ids = ID_SEPARATORS.sub(" ", cells.text("flight_ids", 2000)).split()
        if not 0 < len(ids) <= MAX_LEGS or len(set(ids)) < len(ids):
            raise cells.fault("flight_ids", f"is not a list of 1 to {MAX_LEGS} different flights")
        if unknown := [pk for pk in ids if pk not in self.flights]:
            raise Fault("flight_ids", f"there is no flight {unknown[0]!r}; import flights first")
        return " ".join(ids)


KINDS = {kind.name: kind for kind in (Flights, Hotels, Bookings)}
