"""The figures by which two ways of seating the same people are compared."""

from decimal import Decimal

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
