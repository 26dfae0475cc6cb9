"""A traveller's session. It has a cookie of its own, so staff can use the same browser."""

from datetime import timedelta

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, HttpResponse

from rebooking.live import hints
from rebooking.live.sockets import PageSocket
from rebooking.travel import names, trips
from rebooking.travel.models import Booking
from rebooking.travel.trips import Trip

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


def trip_of(request: HttpRequest) -> Trip | None:
    """The signed-in traveller's trip. None once its reference has passed to someone else."""
    session = _session(request)
    if not (ref := _ref(request, session)):
        return None
    try:
        trip = trips.load(ref)
    except Booking.DoesNotExist:
        return None
    return trip if names.same_surname(session["surname"], trip.booking.surname) else None


class TravellerSocket(PageSocket):
    # One booking's hints are few, and its purchase follows its approval within moments.
    merge_seconds = 0

    def group_for(self, request: HttpRequest) -> str | None:
        ref = _ref(request, _session(request))
        return hints.group_of(ref) if ref else None


def _session(request: HttpRequest) -> SessionStore:
    return SessionStore(request.COOKIES.get(COOKIE))


def _ref(request: HttpRequest, session: SessionStore) -> str:
    """A page names its booking, since another tab may have signed in to a different one."""
    ref: str = session.get("ref", "")
    return ref if request.GET.get("booking", ref) == ref else ""
