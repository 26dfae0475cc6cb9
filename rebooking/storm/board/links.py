"""The link in a mail, which signs its traveller in and does nothing else."""

from datetime import datetime, timedelta

from django.conf import settings
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from rebooking.chat import access
from rebooking.travel.models import Booking

LIFETIME = timedelta(days=3)
SALT = "traveller's link"
DEAD = "That link no longer works. Sign in with your booking reference and surname."


def to(booking: Booking, at_least_until: datetime | None = None) -> str:
    ends = timezone.now() + LIFETIME
    ends = max(ends, at_least_until or ends)
    token = signing.Signer(salt=SALT).sign_object(
        [booking.ref, _holder(booking), int(ends.timestamp())]
    )
    return (settings.SITE_URL or "http://127.0.0.1:8000") + reverse("storm:link", args=[token])


@never_cache
@require_safe
def follow(request: HttpRequest, token: str) -> HttpResponse:
    """Mail scanners open links too, so this must never use the link up, or buy anything."""
    if not (booking := _booking(token)):
        return render(request, "chat/sign_in.html", {"problem": DEAD}, status=410)
    response = redirect("chat:home")
    if access.ref_of(request) != booking.ref:
        access.sign_in(request, response, booking)
    return response


def _booking(token: str) -> Booking | None:
    try:
        ref, holder, ends = signing.Signer(salt=SALT).unsign_object(token)
    except signing.BadSignature:
        return None
    booking = Booking.objects.filter(pk=ref).first()
    is_live = booking and holder == _holder(booking) and timezone.now().timestamp() < ends
    return booking if is_live else None


def _holder(booking: Booking) -> str:
    """Changes when the booking is erased, its address is corrected, or its reference passes on."""
    whose = repr((booking.surname, booking.email, booking.since and booking.since.timestamp()))
    return salted_hmac(SALT, whose, algorithm="sha256").hexdigest()[:16]
