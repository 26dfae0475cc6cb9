"""The optional columns of bookings and hotels."""

from decimal import Decimal

import pytest
from django.core.management import CommandError

from rebooking.travel.models import Booking, Hotel
from tests.travel.world import at, command, flight


@pytest.fixture
def load(today, tmp_path):
    flight("OUT", "LHR-BER", 2)

    def run(columns, cells):
        header = f"booking_ref,surname,given_name,email,passengers,flight_ids,{columns}"
        (tmp_path / "b.csv").write_text(f"{header}\nB,Okafor,,,2,OUT,{cells}\n")
        command("import_bookings", tmp_path / "b.csv")
        return Booking.objects.values_list("fare", "currency", "priority", "needs").get()

    return run


def test_an_empty_or_missing_cell_keeps_what_is_known(load):
    every, known = "fare,currency,priority,needs", (Decimal("1240.50"), "EUR", 2, "WCHR, infant")
    assert load(every, ",,,") == (None, "", 0, "")
    assert load(every, '"1.240,50 €",,2,"WCHR, infant"') == known
    assert load(every, ",USD,,") == load("seat", "12A") == known
    assert load("fare,priority,needs", "90,-1,None") == (90, "EUR", -1, "")


@pytest.mark.parametrize(
    ("column", "cell"),
    [("fare", "1.234"), ("fare", "-5"), ("fare", "Y"), ("priority", "gold"), ("priority", "1.5")],
)
def test_a_cell_in_doubt_is_refused(load, column, cell):
    with pytest.raises(CommandError, match=f"Row 2, column {column}"):
        load(column, cell)


def test_needs_are_erased_with_the_name(load, today):
    load("fare,needs", "90,Wheelchair")
    today.move_to(at(24 * 30))

    command("erase_trips", "--before", "2030-04-01")

    assert Booking.objects.values_list("surname", "needs", "fare").get() == ("", "", 90)


def test_a_hotel_keeps_its_address_and_phone(tmp_path):
    for more, cells in ((",address,phone", ',"1 Bath Road, Hounslow",020 7946 0110'), ("", "")):
        rows = f"hotel_id,name,airport,rooms,price{more}\nH,Lodge,LHR,5,90{cells}\n"
        (tmp_path / "h.csv").write_text(rows)
        command("import_hotels", tmp_path / "h.csv")

        kept = Hotel.objects.values_list("address", "phone").get()
        assert kept == ("1 Bath Road, Hounslow", "020 7946 0110")
