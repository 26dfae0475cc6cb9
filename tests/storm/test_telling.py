import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from approvals import sweeper
from approvals.models import Approval, Case, Delivery
from approvals.notifications import outbox, sending, transports
from rebooking.storm import free_seats
from rebooking.storm.board import telling
from rebooking.storm.models import Waiting
from rebooking.travel.models import Booking, Change, Flight
from tests.notifications.conftest import smtp  # noqa: F401
from tests.storm.stories import approve, clear, small_storm, solve
from tests.support.desk import Desk, words
from tests.support.stories import at_once, park
from tests.travel.world import book, cancel, cancelled, flight


@pytest.fixture
def mail(smtp):  # noqa: F811
    """A storm of A and B, with one seat, and C, who has no address."""
    small_storm("A", "B", "C", seats=1)
    Booking.objects.update(email="")
    for ref in "AB":
        Booking.objects.filter(pk=ref).update(email=f"{ref}@example.com", priority=ref == "A")
    return smtp


def sent(server):
    """Each address's newest mail."""
    sending.deliver(transports.MAIL)
    return {message["To"][0]: message.get_content() for message in server.messages}


def link_in(body):
    return re.search(r"https://rebook.example.com(/trip/\S+)", body)[1]


def test_each_is_mailed_once_and_only_on_a_supervisors_order(mail, supervisor, reviewer):
    cancelled("Y", "LHR-JFK", 3)
    book("Y", ref="D")
    Booking.objects.filter(pk="D").update(email="D@example.com")
    assert Desk(reviewer).post("board/tell/").status_code == 403
    assert "1 has no email address" in Desk(supervisor).reads("board/tell/")
    assert not sent(mail)

    assert sum(at_once(*[lambda: telling.tell({"X"}, actor=supervisor.actor)] * 2)) == 2
    assert "on its way for 1 booking." in words(Desk(supervisor).post("board/tell/"))
    assert "nobody left" in words(Desk(supervisor).post("board/tell/"))

    bodies = sent(mail)
    assert len(mail.messages) == 3
    assert "The earliest way on is EARLY" in bodies["A"]
    assert "waiting list" in bodies["D"]
    assert Waiting.objects.get().booking_id == "D"
    row = supervisor.get("/disruptions").json()[0]
    assert (row["told"], row["untouched"]) == (2, 1)


def test_a_mail_that_was_refused_tells_nobody_and_can_be_sent_again(mail, supervisor):
    mail.answers["A@example.com"] = "550 No such user"
    telling.tell(None, actor=supervisor.actor)
    sent(mail)
    assert supervisor.get("/disruptions").json()[0]["told"] == 1

    Booking.objects.filter(pk="A").update(email="corrected@example.com")
    assert [telling.tell(None, actor=supervisor.actor) for _ in range(2)] == [1, 0]
    sent(mail)
    assert len(mail.to("corrected@example.com")) == 1


def test_without_a_mail_server_the_page_says_so(supervisor):
    small_storm("A")
    refused = Desk(supervisor).post("board/tell/")
    assert (refused.status_code, "No mail server is set" in words(refused)) == (409, True)
    assert supervisor.get("/disruptions").json()[0]["told"] == 0


def test_a_plan_mails_once_approved_and_its_link_buys_nothing(mail, supervisor):
    plan = solve(supervisor, "offer")
    assert not sent(mail)
    approve(supervisor, plan)
    bodies = sent(mail)
    assert "We are holding 1 seat for you on EARLY" in bodies["A"]
    assert "waiting list" in bodies["B"]

    for visitor in (Client(), Client()):  # The mail's scanner, then its reader.
        assert 'id="confirm-' in visitor.get(link_in(bodies["A"]), follow=True).text
    assert not Change.objects.exists()
    assert not Approval.objects.get(subject="A").consented


def test_a_second_plan_does_not_repeat_that_there_is_no_seat(mail, supervisor):
    clear(supervisor)
    assert "We have rebooked you on EARLY" in sent(mail)["A"]
    cancelled("Y", "LHR-BER", 3)
    book("Y", ref="D")
    Booking.objects.filter(pk="D").update(priority=9)
    Flight.objects.filter(pk="EARLY").update(seats=2)
    clear(supervisor)
    assert Delivery.objects.filter(subject="B").count() == 1


def test_a_plan_that_seats_nobody_tells_them_once_and_calls_those_with_needs(mail, supervisor):
    Flight.objects.filter(pk="EARLY").update(seats=0)
    Booking.objects.filter(pk="C").update(needs="Wheelchair")
    for _ in range(2):
        assert solve(supervisor).state == "done"
        bodies = sent(mail)
    assert ["waiting list" in bodies[ref] for ref in "AB"] == [True, True]
    assert (len(mail.messages), Waiting.objects.count()) == (2, 3)
    assert Case.objects.get().causes.get().case.subject == "C"


@pytest.mark.parametrize("change", [{"seats": 0}, {"price": 101}], ids=["seat gone", "dearer"])
def test_someone_with_needs_whose_line_is_set_aside_gets_a_case(supervisor, change):
    small_storm("A", "B")
    Booking.objects.filter(pk="B").update(needs="Wheelchair")
    plan = solve(supervisor)
    Flight.objects.filter(pk="EARLY").update(**change)
    approve(supervisor, plan)
    assert Case.objects.get().subject == "B"


def test_an_offer_whose_flight_is_cancelled_is_taken_back_and_replaced(mail, supervisor, clock):
    plan = clear(supervisor, "offer")
    sweeper.sweep()
    assert "We are holding 1 seat for you on EARLY" in sent(mail)["A"]

    clock.shift(timedelta(minutes=10))  # Mails to one address are spaced out.
    cancel("EARLY")
    sweeper.sweep()
    assert plan.lines.get(booking="A").why == "seat_gone"
    assert re.search(r"no longer available\.\s+No flight has room", sent(mail)["A"])

    clock.shift(timedelta(minutes=10))
    flight("LATE", "LHR-BER", 9, seats=1)
    free_seats.offer()
    assert "We are holding 1 seat for you on LATE" in sent(mail)["A"]
    assert (len(mail.to("A@example.com")), len(mail.to("B@example.com"))) == (3, 1)


ENDINGS = {
    "erased": {"surname": "", "email": ""},
    "another address": {"email": "else@example.com"},
    "reference reused": {"since": timezone.now() + timedelta(hours=1)},
}


@pytest.mark.parametrize("change", ENDINGS.values(), ids=ENDINGS)
def test_a_link_and_an_unsent_mail_end_when_the_booking_is_not_theirs(mail, supervisor, change):
    telling.tell(None, actor=supervisor.actor)
    Booking.objects.filter(pk="B").update(**change)
    bodies = sent(mail)
    assert list(bodies) == ["A"]
    assert Client().get(link_in(bodies["A"])).status_code == 302
    Booking.objects.filter(pk="A").update(**change)
    dead = Client().get(link_in(bodies["A"]))
    assert (dead.status_code, "traveller" in dead.cookies) == (410, False)


def test_a_link_expires_and_a_mangled_one_opens_nothing(mail, supervisor, clock):
    telling.tell(None, actor=supervisor.actor)
    link = link_in(sent(mail)["A"])
    assert Client().get(link[:-2]).status_code == 410
    clock.shift(timedelta(days=3, minutes=-1))
    assert Client().get(link).status_code == 302
    clock.shift(timedelta(minutes=2))
    assert Client().get(link).status_code == 410


def test_staff_do_not_wait_behind_the_crowd(demo, mail, supervisor, operator, model, monkeypatch):
    approval = park(operator, model)
    supervisor.user.email = "staff@example.com"
    supervisor.user.save()
    telling.tell(None, actor=supervisor.actor)
    send = transports._email

    def while_the_first_is_sent(*arguments):
        if not mail.messages:
            outbox.tell_supervisors(approval)
        send(*arguments)

    monkeypatch.setattr(transports, "_email", while_the_first_is_sent)
    sent(mail), sent(mail)
    assert [message["To"] for message in mail.messages].index("staff@example.com") == 1
    assert len(mail.messages) == 3
