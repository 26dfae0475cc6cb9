"""An open page is drawn again when it is no longer true, and not otherwise."""

import re
from contextlib import ExitStack

import pytest
from django.contrib.sessions.backends.db import SessionStore
from django.test import Client
from websockets.exceptions import ConnectionClosed

from agent.models import Message
from approvals import audit
from approvals.actors import COMMAND
from approvals.desk.live import listeners
from rebooking.chat import actions
from rebooking.travel.models import Booking, Flight
from tests.chat.travellers import Traveller, pending

pytestmark = pytest.mark.usefixtures("demo")


def version(traveller):
    return re.search(r'data-version="([^"]+)"', traveller.html())[1]


def look(traveller, shown):
    return traveller.get("/", headers={"HX-Request": "true", "X-Page-Version": shown}).status_code


def test_a_look_is_answered_in_full_only_after_a_change(clock, reviewer):
    traveller, chat = Traveller(), actions.conversation_of("BK-1002")
    for change in (
        lambda: clock.shift(11),  # Others may have taken the seats on its cards.
        lambda: Message.objects.create(conversation=chat, speaker="staff", text="Hello"),
        lambda: Booking.objects.update(given_name="Other"),
        lambda: traveller.do("person"),
        lambda: traveller.tap("Request FL-301"),
        lambda: Flight.objects.filter(pk="FL-301").update(status="cancelled"),
        lambda: clock.move_to(pending().expires_at),
    ):
        shown = version(traveller)
        assert look(traveller, shown) == 204
        change()
        assert look(traveller, shown) == 200

    shown = version(traveller)
    assert look(Traveller("BK-1001"), shown) == 200
    assert look(Client(), shown) == 403
    assert {look(traveller, shown + bad) for bad in ("x", ".", "9" * 5000, "²")} == {200}


def test_a_session_that_django_itself_stored_is_valid():
    session, browser = SessionStore(), Client()
    session.update({"ref": "BK-1002", "surname": "Lindqvist"})
    session.set_expiry(3600)
    session.save()
    browser.cookies["traveller"] = session.session_key
    assert look(browser, "") == 200


def test_a_socket_hears_its_own_booking_once_and_an_import_in_its_turn(serve, reviewer):
    owner, other = Traveller(), Traveller("BK-1001")
    owner.tap("Request FL-301")
    server = serve()
    with ExitStack() as stack:
        own = stack.enter_context(owner.listen(server))
        others = stack.enter_context(other.listen(server))
        server.call(reviewer, "POST", f"/approvals/{pending().pk}/extend")
        assert own.recv(20) == "changed"
        # The server has read that change's audit entry by now, and has not repeated it.
        with pytest.raises(TimeoutError):
            own.recv(3 * listeners.LOOK_SECONDS)
        with pytest.raises(TimeoutError):
            others.recv(0)

        other.post("/chat/sign-out")
        audit.record("flights.imported", COMMAND)
        assert own.recv(20) == "changed"
        with pytest.raises(ConnectionClosed):
            others.recv(20)
