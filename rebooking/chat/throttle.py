"""Finding a booking by reference and surname, without letting anyone guess at leisure."""

import math
from datetime import timedelta
from ipaddress import IPv6Address, IPv6Network

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.crypto import salted_hmac

from approvals.errors import TooMany
from rebooking.chat.models import Tally
from rebooking.travel import names, wording
from rebooking.travel.models import Booking

WINDOW = timedelta(minutes=15)
# A whole terminal shares one address, so its allowance is wide and its pause is short.
ADDRESS_WINDOW = timedelta(minutes=5)
FAILURES_FROM_ONE_PLACE = 5
# More than one place can use up, so that one stranger cannot lock a traveller out.
FAILURES_FROM_ANYWHERE = 20


def too_many(words: str, wait: timedelta) -> TooMany:
    seconds = max(1, wait.total_seconds())
    minutes = wording.count(math.ceil(seconds / 60), "minute")
    return TooMany(f"{words} Try again in {minutes}, or ask staff at the airport.", seconds)


@transaction.atomic
def find(reference: str, surname: str, address: str) -> Booking | None:
    """Only failures count. The tallies stay locked, so guesses made together count in turn."""
    ref, place, now = names.reference(reference), _place(address), timezone.now()
    limits = [
        (f"{place} ", settings.SIGN_IN_FAILURES_PER_ADDRESS, ADDRESS_WINDOW),
        (f" {ref}", FAILURES_FROM_ANYWHERE, WINDOW),
        (f"{place} {ref}", FAILURES_FROM_ONE_PLACE, WINDOW),
    ]
    tallies = []
    for name, most, window in limits:
        key = salted_hmac(__name__, name, algorithm="sha256").hexdigest()
        tally, _ = Tally.objects.select_for_update().get_or_create(
            key=key, defaults={"ends_at": now}
        )
        if tally.ends_at <= now:
            tally.failures, tally.ends_at = 0, now + window
        if tally.failures >= most:
            raise too_many("There have been too many attempts.", tally.ends_at - now)
        tally.failures += 1
        tallies.append(tally)

    booking = Booking.objects.filter(pk=ref).first()
    if names.same_surname(surname, booking.surname if booking else ""):
        transaction.set_rollback(True)
        return booking
    Tally.objects.bulk_update(tallies, ["failures", "ends_at"])
    ended = Tally.objects.select_for_update(skip_locked=True).filter(ends_at__lt=now)
    Tally.objects.filter(pk__in=ended).delete()
    return None


def _place(address: str) -> str:
    """One IPv6 subscriber has a whole /64 to choose from."""
    try:
        parsed = IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or IPv6Network((int(parsed), 64), strict=False))
