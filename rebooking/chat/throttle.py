"""Finding a booking by reference and surname, without letting anyone guess at leisure."""

import math
import re
from datetime import datetime, timedelta
from ipaddress import IPv6Address, IPv6Network
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac

from approvals import statements
from approvals.errors import TooMany
from rebooking.chat.models import Tally
from rebooking.travel import names, wording
from rebooking.travel.models import BARE_REF, Booking

DASHES = re.compile("[-\u2010-\u2015]")
WINDOW = timedelta(minutes=15)
# A whole terminal shares one address, so its allowance is wide and its pause is short.
ADDRESS_WINDOW = timedelta(minutes=5)
FAILURES_FROM_ONE_PLACE = 5
# More than one place can use up, so that one stranger cannot lock a traveller out.
FAILURES_FROM_ANYWHERE = 20


class Limit(NamedTuple):
    key: str
    most: int
    window: timedelta


def too_many(words: str, wait: timedelta) -> TooMany:
    seconds = max(1, wait.total_seconds())
    minutes = wording.count(math.ceil(seconds / 60), "minute")
    return TooMany(f"{words} Try again in {minutes}, or ask staff at the airport.", seconds)


@transaction.atomic
def find(reference: str, surname: str, address: str) -> Booking | None:
    """Only failures count, and only they write.

    Guesses made together count in turn. A right guess cannot pass the wrong ones ahead of it: it
    waits for the booking's lock, and for that of its address's tally.
    """
    typed, place, now = names.reference(reference), _place(address), timezone.now()
    # Every spelling of a reference counts as one, or each would bring more guesses.
    ref = "".join(DASHES.sub("", typed).split())
    limits = [
        Limit(_key(place, ""), settings.SIGN_IN_FAILURES_PER_ADDRESS, ADDRESS_WINDOW),
        Limit(_key("", ref), FAILURES_FROM_ANYWHERE, WINDOW),
        Limit(_key(place, ref), FAILURES_FROM_ONE_PLACE, WINDOW),
    ]
    # AB-12 and AB12 may both exist. Then the one that was typed comes first.
    bookings = sorted(_locked_bookings(ref), key=lambda booking: booking.ref != typed)
    # Before the surname is looked at, so that not even a refusal's speed tells if it was right.
    for limit in limits:
        for tally in _tally(limit.key, lock=limit is limits[0]):
            _check(tally, limit, now)
    for booking in bookings or [Booking()]:  # A wrong reference takes as long as a wrong surname.
        if names.same_surname(surname, booking.surname):
            return booking
    for limit in limits:
        _count_failure(limit, now)
    ended = Tally.objects.select_for_update(skip_locked=True).filter(ends_at__lt=now)
    Tally.objects.filter(pk__in=ended).delete()
    return None


def _check(tally: Tally, limit: Limit, now: datetime) -> None:
    if tally.ends_at > now and tally.failures >= limit.most:
        raise too_many("There have been too many attempts.", tally.ends_at - now)


def _count_failure(limit: Limit, now: datetime) -> None:
    locked = Tally.objects.select_for_update()
    tally, _ = locked.get_or_create(key=limit.key, defaults={"ends_at": now})
    _check(tally, limit, now)
    if tally.ends_at <= now:
        tally.failures, tally.ends_at = 0, now + limit.window
    tally.failures += 1
    tally.save()


def _key(place: str, ref: str) -> str:
    return salted_hmac(__name__, f"{place} {ref}", algorithm="sha256").hexdigest()


@statements.query
def _locked_bookings(bare: str) -> QuerySet[Booking]:
    found = Booking.objects.alias(bare=BARE_REF).filter(bare=bare)
    return found.select_for_update(no_key=True).order_by("pk")


@statements.query
def _tally(key: str, lock: bool) -> QuerySet[Tally]:
    return (Tally.objects.select_for_update() if lock else Tally.objects).filter(pk=key)


def _place(address: str) -> str:
    """One IPv6 subscriber has a whole /64 to choose from."""
    try:
        parsed = IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or IPv6Network((int(parsed), 64), strict=False))
