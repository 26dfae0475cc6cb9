"""What was done here, for the operator's ticketing, from a cursor that misses nothing.

Ids and times cannot be that cursor: a purchase may take its id, and commit after a later one has
been read. So readers give the cursors, to committed rows only, and purchases share no lock.
"""

import re
from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

from django.db import connection, transaction
from django.db.models import F, Max, QuerySet, Subquery

from approvals.actors import STAFF, Actor
from approvals.errors import Invalid
from rebooking.travel import AGENT, names
from rebooking.travel.models import Change

PAGE = 1000
_READERS_LOCK = 0x6368616E676573  # Any number that nothing else uses.


class Line(NamedTuple):
    cursor: str
    at: datetime
    kind: str
    booking_ref: str
    passengers: int
    old_flight_ids: list[str]
    new_flight_ids: list[str]
    hotel_id: str | None
    first_night: date | None
    nights: int | None
    rooms: int | None
    amount: Decimal | None
    currency: str
    approval_id: UUID


COLUMNS = Line._fields


def readable(reader: Actor) -> QuerySet[Change]:
    """Staff read the purchases whose requests they may read. Ticketing reads them all."""
    reader.require_agent(AGENT)
    every = Change.objects.all()
    return reader.only_visible(every) if reader.has(*STAFF) else every


def since(cursor: str, reader: Actor) -> Iterator[Line]:
    """Raises `Invalid` at once, before any line is read."""
    changes = readable(reader)
    if not re.fullmatch("[0-9]{0,18}", cursor) or int(cursor or 0) > _give_cursors():
        raise Invalid(f"{cursor[:40]!r} is not a cursor that this database gave out.")
    return _lines(changes, int(cursor or 0))


def rows(cursor: str, reader: Actor) -> Iterator[list[object]]:
    """The same, as a CSV file's cells."""
    lines = since(cursor, reader)
    return ([" ".join(cell) if isinstance(cell, list) else cell for cell in line] for line in lines)


def _give_cursors() -> int:
    """Returns the highest."""
    waiting = Change.objects.filter(cursor=None)
    if waiting.exists():
        with transaction.atomic():  # On SQLite, this is the lock.
            if connection.vendor == "postgresql":
                with connection.cursor() as sql:
                    sql.execute("SELECT pg_advisory_xact_lock(%s)", [_READERS_LOCK])
            first = Subquery(waiting.order_by("pk").values("pk")[:1])
            waiting.update(cursor=F("pk") - first + _highest() + 1)
    return _highest()


def _highest() -> int:
    return Change.objects.aggregate(highest=Max("cursor"))["highest"] or 0


def _lines(changes: QuerySet[Change], after: int) -> Iterator[Line]:
    while page := list(changes.filter(cursor__gt=after).order_by("cursor")[:PAGE]):
        yield from map(_line, page)
        after = page[-1].cursor or 0


def _line(change: Change) -> Line:
    return Line(
        cursor=str(change.cursor),
        at=change.at,
        kind=change.kind,
        booking_ref=names.as_issued(change.booking_id),
        passengers=change.passengers,
        old_flight_ids=change.old_flight_ids,
        new_flight_ids=change.new_flight_ids,
        hotel_id=change.hotel_id,
        first_night=change.first_night,
        nights=change.nights or None,
        rooms=change.rooms or None,
        amount=change.amount,
        currency=change.currency,
        approval_id=change.approval_id,
    )
