"""A flight that we rebooked someone onto is disrupted in turn."""

import pytest
from django.core.management import call_command

from approvals.models import Case, Cause
from approvals.sweeper import sweep
from rebooking.travel.models import Flight
from tests.chat.travellers import Traveller
from tests.support.desk import Desk

ADA = "bk-1001@example.com"


@pytest.fixture
def mark(demo, smtp, clock, tmp_path):
    """Ada is rebooked onto FL-201. `mark(status)` imports it, and returns her new mail."""
    Traveller("BK-1001").tap("Book FL-201")
    sweep()
    flight = Flight.objects.get(pk="FL-201")

    def run(status, seats=9):
        times = f"{flight.departs.isoformat()},{flight.arrives.isoformat()}"
        (tmp_path / "flights.csv").write_text(
            "flight_id,number,origin,destination,departs,arrives,status,seats,price\n"
            f"FL-201,FL-201,LHR,BER,{times},{status},{seats},180\n"
        )
        smtp.messages.clear()
        call_command("import_flights", tmp_path / "flights.csv")
        clock.shift(60)
        sweep()
        return [message.get_content() for message in smtp.to(ADA)]

    return run


def test_they_get_one_case_and_one_mail(mark, reviewer):
    assert (mark("scheduled", seats=5), Case.objects.count()) == ([], 0)

    [mail] = mark("cancelled")
    assert "your flight is cancelled" in mail
    desk = Desk(reviewer)
    assert "Disrupted again after rebooking" in desk.reads("cases/")

    desk.post(f"cases/{Case.objects.get().pk}/", do="close")
    assert (mark("cancelled", seats=0), Cause.objects.count()) == ([], 1)


def test_they_hear_when_it_is_restored_and_when_it_goes_again(mark):
    mark("cancelled")
    [restored], [gone] = mark("scheduled"), mark("cancelled")
    assert ("You are on FL-201" in restored, "is cancelled" in gone) == (True, True)
