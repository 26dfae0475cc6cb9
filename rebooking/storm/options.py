from typing import NamedTuple


class Option(NamedTuple):
    """One way to travel. Its delay and penalty are in hours, for each passenger."""

    flights: tuple[str, ...]
    """One or two, on which it takes seats."""
    delay: float
    penalty: float
