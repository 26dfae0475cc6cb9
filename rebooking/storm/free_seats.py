"""Offering the seats that have appeared to those on the waiting list."""

import math
import time
from contextlib import suppress
from datetime import timedelta
from itertools import batched

from django.db import transaction
from django.utils import timezone

from approvals import batches, sweeper
from approvals.desk.live.listeners import latest_entry
from approvals.errors import Conflict
from rebooking.storm import drafts, leases, lines, signals, waiting_list
from rebooking.storm.choices import Timetable
from rebooking.storm.drafts import Party
from rebooking.storm.models import Line, Plan, Waiting
from rebooking.storm.pacing import Pace

MOST_A_SWEEP = 200
QUIET_SECONDS = 30
"""Seats appear through changes that are audited. With none, the list is read only this often."""
REST_FACTOR = 5
"""After each reading, the list rests for this many times as long."""


class Watch:
    """A step of the sweeper."""

    def __init__(self) -> None:
        self._entry, self._ended, self._took = 0, -math.inf, 0.0

    def __call__(self) -> None:
        rested = time.monotonic() - self._ended
        if rested < self._took * REST_FACTOR or not Waiting.objects.exists():
            return
        entry, began = latest_entry(), time.monotonic()
        if entry != self._entry or rested > QUIET_SECONDS:
            offer()
            self._entry, self._ended = entry, time.monotonic()
            self._took = self._ended - began


def offer() -> None:
    """Each in turn gets the best offer that has room. A large party holds up nobody behind it."""
    if Plan.objects.filter(state__in=leases.AT_WORK).exists():
        return  # It is about to share out the same seats.
    holds = dict(waiting_list.in_order().values_list("booking", "hold_seconds"))
    table, pace = Timetable(), Pace()
    found = drafts.parties(list(holds), None, table, lambda _: pace.give_way())
    parties = {party.need.trip.booking.ref: party for party in found}
    for refs in batched(holds.keys() - parties.keys(), 500):  # They are no longer stranded.
        Waiting.objects.filter(booking__in=refs).delete()

    offered = 0
    for ref, hold_seconds in holds.items():
        pace.give_way()
        if offered == MOST_A_SWEEP or sweeper.stopping.is_set():
            return
        if party := parties.get(ref):
            party.taken = party.take_first(range(len(party.choices.options)), table.seats)
            if party.taken is not None:
                offered += 1
                with suppress(Conflict):  # Someone came first. They stay on the list.
                    _hold(party, hold_seconds)


@transaction.atomic
def _hold(party: Party, seconds: int) -> None:
    line, until = party.line(), timezone.now() + timedelta(seconds=seconds)
    lines.follow(line, batches.offer_alone(lines.call_of(line), party.quote, until))
    line.save(force_insert=True)
    waiting_list.update([line], seconds)
    signals.lines_settled.send(Line, lines=[line])
