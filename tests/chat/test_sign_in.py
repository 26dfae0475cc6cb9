import re
from collections import Counter

import pytest
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext

from agent.models import Message
from rebooking.chat.models import Tally
from rebooking.travel.models import Booking
from tests.chat.travellers import Traveller
from tests.support.browser import signed_in
from tests.support.stories import at_once, charges

pytestmark = pytest.mark.usefixtures("demo")


def attempt(reference="BK-1002", surname="Wrong", address="192.0.2.1"):
    return Client(REMOTE_ADDR=address).post("/", {"reference": reference, "surname": surname})


def is_signed_in(client):
    return client.get("/", headers={"HX-Request": "true"}).status_code == 200


def test_case_spaces_and_accents_do_not_matter():
    Booking.objects.filter(pk="BK-1003").update(surname="Müller-O'Neil")
    assert "FL-400" in Traveller(" bk-1003 ", "mueller oneil").reads()


@pytest.mark.parametrize("typed", ["BK1001", "bk 1001", "BK – 1001"])
def test_nor_do_the_spaces_and_hyphens_of_a_reference(typed):
    assert "FL-200" in Traveller(typed, "Okafor").reads()


def test_every_spelling_of_a_reference_shares_its_guesses():
    spellings = ["BK1002", "B-K1002", "bk 1002", "BK-1002", "BK10 02", "BK--1002"]
    assert [attempt(typed).status_code for typed in spellings] == [400] * 5 + [429]


def test_references_that_differ_by_a_hyphen_each_reach_their_own_booking():
    Booking.objects.create(ref="BK1002", surname="Lindqvist", given_name="Other", passengers=1)
    assert "Hello, Jonas" in Traveller("BK-1002").reads()
    assert "Hello, Other" in Traveller("BK1002", "Lindqvist").reads()


def test_a_reference_is_found_by_an_index():
    with CaptureQueriesContext(connection) as queries:
        attempt("bk 1002")
    [sql] = [query["sql"] for query in queries if 'FROM "travel_booking"' in query["sql"]]
    with transaction.atomic(), connection.cursor() as cursor:
        if connection.vendor == "postgresql":  # Or it would rightly read so small a table whole.
            cursor.execute("SET LOCAL enable_seqscan = off")
        cursor.execute(f"{connection.ops.explain_query_prefix()} {sql}")
        assert "bare_ref" in str(cursor.fetchall())


def test_a_wrong_reference_and_a_wrong_surname_are_answered_alike():
    def answers(reference):
        found = [attempt(reference) for _ in range(6)]
        assert not any("traveller" in response.cookies for response in found)
        return [(r.status_code, re.sub(r'(value|now)="[^"]*"', "", r.text)) for r in found]

    real = answers("BK-1002")
    assert [status for status, _ in real] == [400] * 5 + [429]
    assert real == answers("BK-9999")


@pytest.mark.parametrize("text", ["", " ", "-", "\0", "x" * 5000, "<b>"])
def test_bad_input_signs_nobody_in(text):
    for response in (attempt(text, "Lindqvist"), attempt("BK-1002", text), attempt(text, text)):
        assert response.status_code == 400
        assert "<b>" not in response.text


def test_guessing_pauses_only_the_guesser_and_only_for_a_time(clock):
    for _ in range(5):
        attempt()
    paused = attempt(surname="Lindqvist")
    assert paused.status_code == 429
    assert 0 < int(paused["Retry-After"]) <= 900
    assert attempt(surname="Lindqvist", address="192.0.2.2").status_code == 302
    assert attempt("BK-1001", "Okafor").status_code == 302

    clock.shift(901)
    assert attempt(surname="Lindqvist").status_code == 302
    attempt("BK-1001", address="192.0.2.3")
    assert Tally.objects.count() == 3


def test_guessing_from_many_addresses_pauses_the_reference_but_not_its_open_page():
    traveller = Traveller()
    statuses = [attempt(address=f"192.0.2.{n}").status_code for n in range(21)]
    assert statuses == [400] * 20 + [429]
    assert is_signed_in(traveller)


def test_a_shared_address_counts_only_failures(settings):
    settings.SIGN_IN_FAILURES_PER_ADDRESS = 3
    assert {attempt(surname="Lindqvist", address="2001:db8::1").status_code for _ in "12345"} == {
        302
    }
    statuses = [attempt(f"X{n}", address=f"2001:db8::{n}").status_code for n in range(4)]
    assert statuses == [400, 400, 400, 429]
    assert attempt("X9", address="2001:db8:0:1::1").status_code == 400


def test_a_success_writes_only_its_session():
    attempt("BK-1001", "Okafor")  # A process's first also clears expired sessions.
    with CaptureQueriesContext(connection) as queries:
        assert attempt(surname="Lindqvist").status_code == 302
    writes = [q["sql"] for q in queries if q["sql"].startswith(("INSERT", "UPDATE", "DELETE"))]
    assert [sql.split('"')[1] for sql in writes] == ["django_session"]


def test_guesses_made_at_once_are_all_counted():
    statuses = at_once(*[lambda: attempt().status_code] * 8)
    assert Counter(statuses) == {400: 5, 429: 3}


def test_signing_in_again_or_out_ends_the_old_session():
    traveller, copy = Traveller(), Client()
    for path, fields in (
        ("/", {"reference": "BK-1001", "surname": "Okafor"}),
        ("/chat/sign-out", {}),
    ):
        copy.cookies["traveller"] = traveller.cookies["traveller"].value
        assert is_signed_in(copy)
        traveller.post(path, fields)
        assert not is_signed_in(copy)


def test_a_session_ends_with_time_or_when_the_reference_passes_to_someone_else(clock):
    first, second = Traveller("BK-1001"), Traveller("BK-1002")
    Booking.objects.filter(pk="BK-1001").update(surname="Other")
    assert (is_signed_in(first), is_signed_in(second)) == (False, True)
    clock.shift(2 * 86400 + 1)
    assert not is_signed_in(second)


def test_a_session_reaches_one_booking_and_not_the_desk(parked):
    other, owner = Traveller("BK-1001"), Traveller("BK-1002")
    assert other.get("/desk/").status_code == other.get("/admin/").status_code == 302
    assert other.get("/bookings/BK-1001").status_code == 401
    assert "BK-1002" not in other.get("/?booking=BK-1002").text
    assert other.do(f"withdraw/{parked.pk}").status_code == 409
    assert owner.do("choose", card=other.cards()["Book FL-201"]).status_code == 400
    parked.refresh_from_db()
    assert (parked.outcome, charges("BK-1001")) == ("pending", [])

    owner.do(f"withdraw/{parked.pk}")
    parked.refresh_from_db()
    assert parked.outcome == "withdrawn"


def test_a_tab_left_open_on_another_booking_sends_nothing():
    Traveller("BK-1002").do("send?booking=BK-1001", text="The cheapest")
    Client().post("/chat/send", {"text": "The cheapest"})
    assert not Message.objects.exists()


def test_staff_and_a_traveller_share_a_browser(reviewer):
    browser = signed_in(reviewer.user)
    assert not is_signed_in(browser)
    browser.post("/", {"reference": "BK-1002", "surname": "Lindqvist"})
    assert browser.get("/desk/").status_code == 200
    browser.post("/accounts/logout/")
    assert is_signed_in(browser)
    assert browser.get("/desk/").status_code == 302
