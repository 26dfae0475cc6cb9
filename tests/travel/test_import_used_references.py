"""Airlines reuse references, and send again what we have erased."""

import csv
from datetime import timedelta

import pytest

from agent.models import Message
from approvals.models import Approval, AuditDetail, Case, Delivery
from approvals.notifications import outbox, resending, sending, transports
from rebooking.travel.models import Booking
from tests.chat.travellers import Traveller
from tests.notifications.conftest import smtp  # noqa: F401
from tests.support.stories import drain, flights
from tests.travel.world import NOW, buy, cancelled, command, flight, hotel, request, seats_left

OLD = "Okafor,Ada,ada@example.com,1,OLD"
BEFORE = (NOW + timedelta(days=27)).date()


@pytest.fixture
def send(today, tmp_path):
    """Ada Okafor's booking AB12CD. `send(row)` imports another row with that reference."""
    cancelled("OLD", "LHR-BER", 4)
    flight("BOUGHT", "LHR-BER", 6, price=250)
    cancelled("NEXT", "JFK-MIA", 24 * 30)
    flight("CHEAP", "JFK-MIA", 24 * 30 + 2, price=250)
    flight("DEAR", "LHR-BER", 7, price=900)
    hotel("INN", "LHR", price=40)

    def run(row):
        header = "booking_ref,surname,given_name,email,passengers,flight_ids"
        (tmp_path / "file.csv").write_text(f"{header}\nAB12CD,{row}\n")
        return "\n".join(command("import_bookings", tmp_path / "file.csv"))

    run(OLD)
    return run


@pytest.mark.parametrize("name", ["Berg,Liv", "Okafor,Chidi"])
def test_a_reused_reference_is_a_new_booking_with_no_history(send, today, operator, reviewer, name):
    ada = Traveller("AB12CD", "Okafor")
    ada.do("send", text="What is my status? My insulin is in the bag.")
    assert "insulin" in ada.reads()
    buy("INN", "AB12CD", nights=1)
    buy("BOUGHT", "AB12CD")
    reviewer.reject(request("DEAR", "AB12CD"), note="Too dear")
    exported = command("export_changes")
    today.move_to(NOW + timedelta(days=29))

    assert "starting with no history: AB12CD" in send(f"{name},,1,NEXT")

    assert "Find my trip" in ada.reads()
    new = Traveller("AB12CD", name.split(",")[0])
    new.do("send", text="What is my status?")
    assert not [word for word in ("insulin", "BOUGHT", "INN", "DEAR") if word in new.reads()]
    booking = operator.get("/bookings/AB12CD").json()
    assert (booking["flightIds"], booking["hotelIds"], booking["charges"]) == (["NEXT"], [], [])
    assert Booking.objects.get(pk="AB12CD").email == ""
    assert not Case.objects.filter(subject="AB12CD").exists()
    assert Case.objects.exists()
    buy("CHEAP", "AB12CD")  # Neither the rejection nor what was spent counts against it.
    assert command("export_changes")[:3] == exported
    cursor = list(csv.DictReader(exported))[-1]["cursor"]
    assert len(command("export_changes", "--since", cursor)) == 2
    command("verify_audit")

    command("erase_trips", "--before", BEFORE)
    assert not Message.objects.filter(text__contains="insulin").exists()
    assert not AuditDetail.objects.filter(note="Too dear").exists()
    assert Booking.objects.exclude(surname="").get().ref == "AB12CD"

    assert "a newer booking has the reference: AB12CD" in send(OLD)
    assert flights("AB12CD") == ["CHEAP"]


def test_the_last_travellers_request_buys_nothing_for_the_next(send, reviewer):
    approval = request("DEAR", "AB12CD")

    send("Berg,Liv,,1,NEXT")
    send("Roy,Ann,,1,BOUGHT")
    drain()

    assert reviewer.approve(approval).status_code == 409
    assert Approval.objects.get().outcome == "withdrawn"
    assert seats_left("DEAR") == 9
    assert Booking.objects.count() == 3


@pytest.mark.parametrize("status", ["waiting", "failed"])
def test_mail_stays_with_the_last_traveller_and_is_erased_with_them(
    send,
    smtp,  # noqa: F811
    today,
    supervisor,
    status,
):
    outbox.tell_subject("rebooking", "AB12CD")
    Delivery.objects.update(status=status)
    today.move_to(NOW + timedelta(days=29))

    send("Berg,Liv,liv@example.com,1,NEXT")
    resending.send_again(Delivery.objects.all(), actor=supervisor.actor)
    sending.deliver(transports.MAIL)

    assert smtp.messages == []
    assert Delivery.objects.get().address == "ada@example.com"
    command("erase_trips", "--before", BEFORE)
    assert not Delivery.objects.exists()


@pytest.mark.parametrize("row", ["Okafor-Berg,Ada,,1,OLD", "OKAFOR,Ada,,1,BOUGHT"])
def test_a_corrected_name_or_other_flights_alone_are_the_same_booking(send, row):
    buy("INN", "AB12CD", nights=1)

    send(row)

    assert Booking.objects.get().changes.count() == 1


def test_an_erased_booking_stays_erased_until_its_reference_is_reused(send, today):
    buy("BOUGHT", "AB12CD")
    today.move_to(NOW + timedelta(days=29))
    command("erase_trips", "--before", BEFORE)

    for flight_id in ("OLD", "BOUGHT", "DEAR"):
        assert "were erased: AB12CD" in send(OLD.replace("OLD", flight_id))
        assert Booking.objects.values_list("surname", "given_name", "email").get() == ("", "", "")

    send("Berg,Liv,,1,NEXT")
    assert "BOUGHT" not in Traveller("AB12CD", "Berg").reads()
    send(OLD)
    assert not Booking.objects.filter(surname="Okafor").exists()
