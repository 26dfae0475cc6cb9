"""The three files: their columns, the checks on a row, and what a row does to a known record."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import Any, ClassVar

from babel.numbers import get_currency_precision
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db.models import Max, Model, QuerySet

from approvals.actors import Actor
from rebooking.imports import legs, parties, retiring, reuse, staging
from rebooking.imports.cells import ID_SEPARATORS, Cells, Fault
from rebooking.travel import airports, names, signals
from rebooking.travel.models import Booking, Flight, Hotel

Row = tuple[object, ...]

MAX_STOCK = 100_000
MAX_PARTY = 99
MAX_LEGS = 16
MAX_PRIORITY = 10**9
MAX_NAMED = 20
FEW = 100
"""For up to so many rows, it is cheaper to look up what each names than to read a whole table."""
NO_NEEDS = {"-", "none", "n/a", "no"}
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
        self.has_few_rows = False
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

    def finder(self, records: QuerySet[Any], column: str) -> Callable[[str], str | None]:
        """From an id to that column of its record, if it is among `records`."""
        if self.has_few_rows:
            return cache(lambda pk: records.filter(pk=pk).values_list(column, flat=True).first())
        return dict(records.values_list("pk", column).iterator()).get

    def amount(self, cells: Cells, column: str, pk: str) -> tuple[Decimal, str]:
        """With its currency, which is the known record's unless the row gives one."""
        currency = cells.currency(column) or self.currency_of(pk) or settings.CURRENCY
        return cells.amount(column, currency), currency

    @contextmanager
    def staged(self) -> Iterator[None]:
        foreign = self.model._default_manager.exclude(currency__in=[settings.CURRENCY, ""])
        self.currency_of = self.finder(foreign, "currency")
        with staging.table("staged", self.model, self.fields):
            yield

    def stage(self, rows: Sequence[Row]) -> None:
        staging.fill("staged", rows)

    def compare(self) -> None:
        """Fits the staged rows to our records, and notes what the operator should know."""

    def note_changes(self, name: str) -> None:
        moves = defaultdict(list)
        for pk, old, new in self.merge.changes(name):
            if old:
                moves[f"From {old} to {new}"].append(pk)
        for heading in sorted(moves):
            self.note(heading, moves[heading])

    def drop_unchanged(self) -> None:
        self.merge.drop_unchanged()

    def apply(self, actor: Actor) -> None:
        self.merge.apply()


class Stock(Kind):
    """What is for sale, at a price and with a count."""

    model: ClassVar[type[Flight | Hotel]]

    def fallbacks(self) -> dict[str, str]:
        return {"counted_at": "old.counted_at"}

    def shown(self, record: Any) -> dict[str, object]:
        return super().shown(record) | {"price": _figure(record.price, record.currency)}

    def compare(self) -> None:
        known = self.model.objects.filter(pk__in=staging.keys("id"))
        if not self.as_of and (last := known.aggregate(at=Max("counted_at"))["at"]):
            self.notes.append(
                f"No as-of time is given, so each row keeps its last: {last:%Y-%m-%dT%H:%MZ} "
                "at the latest."
            )
        self.note_changes("currency")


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
        price, currency = self.amount(cells, "price", flight_id)
        return *route, seats, price, currency, cells.cabin(), planned, self.as_of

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
    optional = ["currency", "address", "phone"]
    fields = ["id", *required[1:], *optional, "counted_at"]
    options = ["as_of"]

    def read(self, cells: Cells) -> Row:
        hotel = cells.text("hotel_id", 64), cells.text("name", 200), cells.airport("airport")
        rooms, price = cells.count("rooms", 0, MAX_STOCK), self.amount(cells, "price", hotel[0])
        address = cells.text("address", 300, required=False) or None
        phone = cells.text("phone", 50, required=False) or None
        return *hotel, rooms, *price, address, phone, self.as_of

    def fallbacks(self) -> dict[str, str]:
        return super().fallbacks() | {name: f"old.{name}, ''" for name in ("address", "phone")}


class Bookings(Kind):
    name, model = "bookings", Booking
    required = ["booking_ref", "surname", "given_name", "email", "passengers", "flight_ids"]
    optional = ["cabin", "fare", "currency", "priority", "needs"]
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
        trip = passengers, self._flight_ids(cells), cells.cabin()
        return ref, *name, email or None, *trip, *self._fare(cells, ref), *self._care(cells)

    def fallbacks(self) -> dict[str, str]:
        texts = {name: f"old.{name}, ''" for name in ("given_name", "email", "cabin", "needs")}
        usual = f"CASE WHEN new.fare IS NULL THEN '' ELSE '{settings.CURRENCY}' END"
        return texts | {
            "fare": "old.fare",
            "currency": f"NULLIF(old.currency, ''), {usual}",
            "priority": "old.priority, 0",
        }

    def shown(self, record: Booking) -> dict[str, object]:
        shown = super().shown(record) | {"flight_ids": " ".join(legs.staged_for(record.ref))}
        shown |= {name: getattr(record, name) for name in self.optional}
        return shown | {"fare": _figure(record.fare, record.currency)}

    @contextmanager
    def staged(self) -> Iterator[None]:
        self.status_of = self.finder(Flight.objects.all(), "status")
        with super().staged(), legs.staged():
            yield

    def stage(self, rows: Sequence[Row]) -> None:
        at = self.required.index("flight_ids")
        super().stage([(*row[:at], *row[at + 1 :], 0) for row in rows])
        legs.stage({str(row[0]): str(row[at]).split() for row in rows})

    def compare(self) -> None:
        staging.index("staged_leg", "booking_id", "position", "flight_id")
        self.sorted = reuse.sort_out()
        self.note("A new booking on a used reference, starting with no history", self.sorted.reused)
        self.note("Left out, because they were erased", self.sorted.erased)
        self.note("Left out, because a newer booking has the reference", self.sorted.outdated)
        self.note_changes("currency")
        self.note("Refunded here, so given no flights", legs.keep_refunds(but=self.sorted.reused))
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
        legs.keep_refunds(but=())
        rebookings = legs.rebookings(but=())
        legs.keep_rebookings(dict(rebookings.items() - self.rebookings.items()))
        grown = parties.keep_to_seats(rebookings)
        legs.apply()
        super().apply(actor)
        for ref in sorted(ref for ref, is_news in grown.items() if is_news):
            signals.party_outgrew_seats.send(Booking, ref=ref, actor=actor)

    def _fare(self, cells: Cells, ref: str) -> Row:
        """A currency counts only beside a fare, or it would change what a known fare is worth."""
        if not cells.code("fare", required=False):
            return None, None
        return self.amount(cells, "fare", ref)[0], cells.currency("fare") or None

    def _care(self, cells: Cells) -> Row:
        has_priority = cells.code("priority", required=False)
        priority = cells.count("priority", -MAX_PRIORITY, MAX_PRIORITY) if has_priority else None
        needs = cells.text("needs", 500, required=False)
        return priority, "" if needs.lower() in NO_NEEDS else needs or None

    def _flight_ids(self, cells: Cells) -> str:
        ids = ID_SEPARATORS.sub(" ", cells.text("flight_ids", 2000)).split()
        if not 0 < len(ids) <= MAX_LEGS or len(set(ids)) < len(ids):
            raise cells.fault("flight_ids", f"is not a list of 1 to {MAX_LEGS} different flights")
        if unknown := [pk for pk in ids if not self.status_of(pk)]:
            raise Fault("flight_ids", f"there is no flight {unknown[0]!r}; import flights first")
        return " ".join(ids)


def _figure(amount: Decimal | None, currency: str) -> str:
    return "" if amount is None else f"{amount:.{get_currency_precision(currency)}f}"


KINDS = {kind.name: kind for kind in (Flights, Hotels, Bookings)}
