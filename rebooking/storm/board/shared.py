"""In a large storm, every desk looks again at each change. They share what was last counted."""

import time
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from approvals.actors import Actor
from rebooking.storm.board import stages, troubles

MANY = 2000
"""Fewer bookings than this are counted afresh for every page."""
REST = 4
"""A count is kept for this many times as long as it took."""

_kept: dict[Hashable, tuple[float, list[Any]]] = {}


def standings(actor: Actor) -> list[stages.Standing]:
    rights = replace(actor, user_id=None, ceilings={}, address="", user_agent="")
    return _shared(rights, lambda: stages.read(actor))


def stranded_passengers() -> int:
    return sum(one.passengers for one in _shared("troubles", troubles.everyone))


def forget() -> None:
    """After a change that its maker must see at once."""
    _kept.clear()


def _shared[Item](key: Hashable, read: Callable[[], list[Item]]) -> list[Item]:
    began = time.monotonic()
    until, found = _kept.get(key, (0, []))
    if began >= until:
        found = read()
        ended = time.monotonic()
        _kept[key] = (ended + (ended - began) * REST if len(found) >= MANY else 0), found
    return found
