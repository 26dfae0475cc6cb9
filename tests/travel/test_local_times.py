from datetime import date, time

import pytest

from rebooking.travel import wording
from rebooking.travel.models import Flight
from tests.travel.world import at, book, cancelled, command, flight, offered

pytestmark = pytest.mark.usefixtures("today")


@pytest.mark.parametrize(
    ("row", "departs", "minutes", "words"),
    [
        (  # The clocks go forward in London during the flight.
            "JFK,LHR,2030-03-30 19:00,2030-03-31 07:00",
            "2030-03-30T23:00Z",
            7 * 60,
            "leaving JFK Sat 30 Mar at 19:00 and reaching LHR at 07:00 (+1 day)",
        ),
        (  # They go back in Chicago, and the flight lands at the second 01:30.
            "LAX,ORD,2030-11-02 20:45,2030-11-03 01:30-06:00",
            "2030-11-03T03:45Z",
            3 * 60 + 45,
            "leaving LAX Sat 2 Nov at 20:45 and reaching ORD at 01:30 (+1 day)",
        ),
        (
            "AKL,HNL,2030-03-15 10:00,2030-03-14 19:45",
            "2030-03-14T21:00Z",
            8 * 60 + 45,
            "leaving AKL Fri 15 Mar at 10:00 and reaching HNL at 19:45 (-1 day)",
        ),
        (
            "LAX,SYD,2030-03-14 22:30,2030-03-16 07:30",
            "2030-03-15T05:30Z",
            15 * 60,
            "leaving LAX Thu 14 Mar at 22:30 and reaching SYD at 07:30 (+2 days)",
        ),
        (
            "DEL,KTM,2030-03-14T18:30Z,2030-03-15 02:00",
            "2030-03-14T18:30Z",
            105,
            "leaving DEL Fri 15 Mar at 00:00 and reaching KTM at 02:00",
        ),
    ],
)
def test_times_are_kept_in_utc_and_shown_at_their_airports(tmp_path, row, departs, minutes, words):
    header = "flight_id,number,origin,destination,departs,arrives,status,seats,price"
    (tmp_path / "f.csv").write_text(f"{header}\nF,ZZ1,{row},scheduled,1,1\n")

    command("import_flights", tmp_path / "f.csv")

    stored = Flight.objects.get(departs=at(departs))
    assert (stored.arrives - stored.departs).total_seconds() == minutes * 60
    assert wording.journey([wording.leg(stored)]) == f"ZZ1, {words}"


def test_a_day_and_a_time_of_day_are_the_airports():
    cancelled("OUT", "AKL-SYD", "2030-03-15T09:00+13:00")
    book("OUT")
    flight("LAST", "AKL-SYD", "2030-03-15T23:59+13:00")
    flight("MIDNIGHT", "AKL-SYD", "2030-03-16T00:00+13:00")
    flight("NOON", "AKL-SYD", "2030-03-16T12:00+13:00")

    assert offered(day=date(2030, 3, 15)) == ["LAST"]
    assert offered(day=date(2030, 3, 16)) == ["MIDNIGHT", "NOON"]
    assert offered(day=date(2030, 3, 16), not_before=time(12)) == ["NOON"]
    assert offered(day=date.max) == offered(day=date.min) == []


def test_a_connection_is_measured_in_real_minutes_when_the_clocks_change(today):
    today.move_to(at("2030-03-30T12:00Z"))
    cancelled("OUT", "DUB-OSL", "2030-03-30T20:00Z")
    book("OUT")
    flight("IN", "DUB-AMS", "2030-03-30T23:00Z", "2030-03-31T01:45+01:00")
    flight("HALF-HOUR", "AMS-OSL", "2030-03-31T03:15+02:00")
    flight("ENOUGH", "AMS-OSL", "2030-03-31T03:30+02:00")

    assert offered() == ["IN+ENOUGH"]
