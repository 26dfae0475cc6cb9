"""A traveller's session. It has a cookie of its own, so staff can use the same browser."""

import time
from datetime import datetime, timedelta
from functools import lru_cache

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.contrib.sessions.models import Session
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import get_random_string

from approvals import statements
from approvals.desk.live import hints
from approvals.desk.live.sockets import PageSocket
from rebooking.travel import names
from rebooking.travel.models import Booking

COOKIE = "traveller"
LIFETIME = timedelta(days=2)


def sign_in(request: HttpRequest, response: HttpResponse, booking: Booking) -> None:
    _clear_expired(hour=time.time() // 3600)
    _end_session(request)
    session = Session(
        session_key=get_random_string(32),
        session_data=SessionStore().encode({"ref": booking.ref, "surname": booking.surname}),
        expire_date=timezone.now() + LIFETIME,
    )
    statements.insert(session)
    response.set_cookie(
        COOKIE,
        session.session_key,
        max_age=LIFETIME,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def sign_out(request: HttpRequest, response: HttpResponse) -> None:
    if ref := _end_session(request):
        hints.changed(ref, desks=())
    response.delete_cookie(COOKIE, samesite="Lax")


def ref_of(request: HttpRequest) -> str | None:
    """The signed-in traveller's booking, until its reference passes to someone else."""
    session = _session(request)
    ref = session.get("ref")
    # A page names its booking, since another tab may have signed in to a different one.
    if not ref or request.GET.get("booking", ref) != ref:
        return None
    is_theirs = any(names.same_surname(session["surname"], name) for (name,) in _surname(ref))
    return ref if is_theirs else None


class TravellerSocket(PageSocket):
    # A tap's commits follow each other within moments, and are worth one or two redraws.
    settle_seconds = 0.04
    merge_seconds = 0.2
    checks_heartbeats = False

    def group_for(self, request: HttpRequest) -> str | None:
        ref = ref_of(request)
        return hints.group_of(ref) if ref else None


def _session(request: HttpRequest) -> dict[str, str]:
    key = request.COOKIES.get(COOKIE, "")
    found = _session_data(key, timezone.now()) if key.isalnum() else []
    return SessionStore().decode(found[0][0]) if found else {}


def _end_session(request: HttpRequest) -> str | None:
    """Returns the booking that it reached, if there was one."""
    if ref := _session(request).get("ref"):
        SessionStore().delete(request.COOKIES[COOKIE])
    return ref


@lru_cache(maxsize=1)
def _clear_expired(hour: float) -> None:
    """The cache makes this run once an hour in each process."""
    SessionStore.clear_expired()


@statements.query
def _session_data(key: str, now: datetime) -> QuerySet[Session, tuple[str]]:
    return Session.objects.filter(pk=key, expire_date__gt=now).values_list("session_data")


@statements.query
def _surname(ref: str) -> QuerySet[Booking, tuple[str]]:
    return Booking.objects.filter(pk=ref).values_list("surname")
