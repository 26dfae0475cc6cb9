"""A traveller's session. It has a cookie of its own, so staff can use the same browser."""

from datetime import timedelta

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, HttpResponse

from approvals.desk.live import hints
from approvals.desk.live.sockets import PageSocket
from rebooking.travel import names
from rebooking.travel.models import Booking

COOKIE = "traveller"
LIFETIME = timedelta(days=2)


def sign_in(request: HttpRequest, response: HttpResponse, booking: Booking) -> None:
    SessionStore.clear_expired()
    session = _session(request)
    session.flush()
    session.update({"ref": booking.ref, "surname": booking.surname})
    session.set_expiry(LIFETIME)
    session.save()
    response.set_cookie(
        COOKIE,
        str(session.session_key),
        max_age=LIFETIME,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def sign_out(request: HttpRequest, response: HttpResponse) -> None:
    session = _session(request)
    if ref := session.get("ref"):
        session.flush()
        hints.changed(ref)
    response.delete_cookie(COOKIE, samesite="Lax")


def ref_of(request: HttpRequest) -> str | None:
    """The signed-in traveller's booking, until its reference passes to someone else."""
    session = _session(request)
    ref: str | None = session.get("ref")
    # A page names its booking, since another tab may have signed in to a different one.
    if not ref or request.GET.get("booking", ref) != ref:
        return None
    surname = Booking.objects.filter(pk=ref).values_list("surname", flat=True).first()
    return ref if names.same_surname(session["surname"], surname or "") else None


class TravellerSocket(PageSocket):
    # A tap's commits follow each other within moments, and are worth one or two redraws.
    settle_seconds = 0.04
    merge_seconds = 0.2
    checks_heartbeats = False

    def group_for(self, request: HttpRequest) -> str | None:
        ref = ref_of(request)
        return hints.group_of(ref) if ref else None


def _session(request: HttpRequest) -> SessionStore:
    return SessionStore(request.COOKIES.get(COOKIE))
