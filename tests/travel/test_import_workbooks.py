"""A workbook is read as its sheet shows it, by a process that cannot take the server down."""

import io
import re
import zipfile
from datetime import date
from decimal import Decimal

import openpyxl
import pytest
from django.core.management import CommandError

from rebooking.travel.models import Booking, Flight
from tests.support.processes import manage
from tests.travel.world import command, flight

pytestmark = pytest.mark.usefixtures("today")

FLIGHT = {
    "flight_id": "F1",
    "number": "ZZ1",
    "origin": "LHR",
    "destination": "BER",
    "departs": "2030-03-14 10:05",
    "arrives": "2030-03-14 23:00",
    "status": "scheduled",
    "seats": 9,
    "price": 180,
}
BOOKING = {"booking_ref": "A", "surname": "Kim", "given_name": "", "email": ""}
BOOKING |= {"passengers": 1, "flight_ids": "F1"}


@pytest.fixture
def sheet(tmp_path):
    """Saves one row, away from the sheet's corner, with one cell changed and formatted."""

    def save(row, column, value, code="General"):
        workbook = openpyxl.Workbook()
        for cells in ([], row, (row | {column: value}).values()):
            workbook.active.append([None, None, *cells])
        workbook.active.cell(3, 3 + list(row).index(column)).number_format = code
        workbook.save(tmp_path / "file.xlsx")
        return tmp_path / "file.xlsx"

    return save


@pytest.mark.parametrize(
    ("value", "code", "price", "currency"),
    [
        (280, "£#,##0.00", "280", "GBP"),
        (1280.5, r"#,##0.00\ [$€-407];[Red]\-#,##0.00", "1280.5", "EUR"),
        (280, '_-"CHF"* #,##0.00_-', "280", "CHF"),
        (280 / 3, "[$-409]#,##0.00", "93.33", "USD"),
    ],
)
def test_a_price_is_in_the_currency_that_its_format_shows(sheet, value, code, price, currency):
    command("import_flights", sheet(FLIGHT, "price", value, code))

    assert Flight.objects.values_list("price", "currency").get() == (Decimal(price), currency)


@pytest.mark.parametrize(("code", "ref"), [("000000", "012345"), ('"BK"000\\-000', "BK012-345")])
def test_a_reference_keeps_the_zeros_and_letters_of_its_format(sheet, code, ref):
    flight("F1", "LHR-BER", 4)

    command("import_bookings", sheet(BOOKING, "booking_ref", 12345, code))

    assert Booking.objects.get().ref == ref


@pytest.mark.parametrize(
    ("column", "value", "code", "cause"),
    [
        ("flight_id", 234e12, "General", "was turned into a number"),
        ("number", 9e3, "0.00E+00", "was turned into a number"),
        ("number", date(2030, 3, 1), "d-mmm", "was turned into a date"),
        ("departs", date(2030, 3, 14), "yyyy-mm-dd", "is not a date and time"),
        ("seats", 1, "0%", "is a percentage"),
        ("price", 280, "[$¥-411]#,##0", "is not an amount in USD"),
    ],
)
def test_a_cell_that_has_lost_its_meaning_is_refused(sheet, column, value, code, cause):
    with pytest.raises(CommandError, match=f"Row 3, column {column}: .*{cause}"):
        command("import_flights", sheet(FLIGHT, column, value, code))


def test_midnight_is_a_time_where_the_sheet_shows_one(sheet):
    command("import_flights", sheet(FLIGHT, "departs", date(2030, 3, 14), "yyyy-mm-dd hh:mm"))

    assert Flight.objects.get().departs.hour == 0


@pytest.mark.parametrize(
    "rows",
    [
        '<row r="1"><c r="A1"><v>1</v></c></row><row r="6000"><c r="XFD6000"><v>1</v></c></row>',
        '<row><c t="s"><v>0</v></c></row>' * 100_000,
    ],
    ids=["a far cell", "one long text many times"],
)
def test_a_small_workbook_that_unpacks_to_gigabytes_is_refused(sheet, tmp_path, rows):
    with (
        zipfile.ZipFile(io.BytesIO(sheet(FLIGHT, "seats", 9).read_bytes())) as plain,
        zipfile.ZipFile(tmp_path / "huge.xlsx", "w", zipfile.ZIP_DEFLATED) as huge,
    ):
        huge.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 32_000}</t></si></sst>")
        for name in set(plain.namelist()) - {"xl/sharedStrings.xml"}:
            text = re.sub("<dimension .*?>", "", plain.read(name).decode())
            huge.writestr(name, re.sub("(?<=<sheetData>).*(?=</sheetData>)", rows, text))

    result = manage("import_flights", tmp_path / "huge.xlsx")

    assert result.returncode == 1
    assert "The workbook is too large to read" in result.stderr
