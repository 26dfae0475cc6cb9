"""The figures by which two ways of seating the same people are compared."""

from bisect import bisect_left
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from pydantic import BaseModel

DELAY_HOURS = (3, 6, 12, 24, 48, 72)
"""Where each bar of `Figures.delays` ends. One more bar holds the longer ones."""


class Figures(BaseModel):
    """Counts are in passengers."""

    placed: int
    unplaced: int
    priority_placed: int
    """Of those with a `priority` above 0."""
    priority_unplaced: int
    amount: Decimal
    mean_delay_hours: float
    """Of those who are placed, against the arrival that they had booked."""
    airport_changes: int
    delays: list[int]


class Seated(NamedTuple):
    """What one party gets. With no `delay_hours`, it has no seat."""

    size: int
    has_priority: bool
    delay_hours: float | None = None
    amount: Decimal = Decimal(0)
    changes_airport: bool = False


def of(parties: Iterable[Seated]) -> Figures:
    placed, unplaced, delays, hours = [], [], [0] * (len(DELAY_HOURS) + 1), 0.0
    for party in parties:
        if party.delay_hours is None:
            unplaced.append(party)
        else:
            placed.append(party)
            delays[bisect_left(DELAY_HOURS, party.delay_hours)] += party.size
            hours += party.delay_hours * party.size
    return Figures(
        placed=sum(delays),
        unplaced=sum(party.size for party in unplaced),
        priority_placed=sum(party.size for party in placed if party.has_priority),
        priority_unplaced=sum(party.size for party in unplaced if party.has_priority),
        amount=sum((party.amount for party in placed), Decimal(0)),
        mean_delay_hours=hours / max(sum(delays), 1),
        airport_changes=sum(party.size for party in placed if party.changes_airport),
        delays=delays,
    )
