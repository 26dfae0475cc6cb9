"""The same data, saved in the ways that people save it, and files that must be refused."""

import csv
import io
import re
from datetime import datetime
from decimal import Decimal

import openpyxl
import pytest
from django.core.management import CommandError

from approvals.models import AuditEntry
from rebooking.imports import tables
from rebooking.travel.models import Booking, Flight, Hotel, Leg
from tests.support import database
from tests.travel.world import SAMPLES, at, command, import_samples

pytestmark = pytest.mark.usefixtures("today")

HEADER = "flight_id,number,origin,destination,departs,arrives,status,seats,price"
GOOD = {
    "flight_id": "F1",
    "number": "ZZ1",
    "origin": "LHR",
    "destination": "BER",
    "departs": "2030-03-14 10:05",
    "arrives": "2030-03-14 23:00",
    "status": "scheduled",
    "seats": "9",
    "price": "180",
}


def as_csv(rows, **dialect):
    csv.writer(out := io.StringIO(), **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue().encode()


def as_xlsx(rows):
    def typed(cell):
        if re.fullmatch(r"[\d.]+", cell):
            return float(cell)
        return datetime.fromisoformat(cell) if cell.startswith("2030-") else cell

    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes come first"])
    sheet = workbook.create_sheet()
    for row in [[], ["Title"], *rows]:
        sheet.append([None, *map(typed, row)])
    workbook.save(out := io.BytesIO())
    return out.getvalue()


def cells(rows, pattern, change):
    return [[change(cell) if re.fullmatch(pattern, cell) else cell for cell in row] for row in rows]


def dates(form):
    def write(cell):
        return datetime.fromisoformat(cell).strftime(form)

    return lambda rows: as_csv(cells(rows, "2030-.*", write))


def prices(form, **dialect):
    return lambda rows: as_csv(cells(rows, r"\d+\.\d\d", lambda c: form(Decimal(c))), **dialect)


WAYS = {
    "xlsx": as_xlsx,
    "european": prices(lambda p: f"{p:,}".translate(str.maketrans(".,", ",.")), delimiter=";"),
    "accounting": prices(lambda price: f" ${price:,} "),
    "scientific": prices(lambda price: f"{price:.5E}"),
    "thousands": lambda rows: as_csv(cells(rows, "1200", lambda _: "1,200")),
    "windows": lambda rows: b"\xef\xbb\xbf" + as_csv(rows, lineterminator="\r\n"),
    "old mac": lambda rows: as_csv(rows, lineterminator="\r"),
    "tabs": lambda rows: as_csv(rows, delimiter="\t", quoting=csv.QUOTE_ALL),
    "header": lambda rows: as_csv(
        [[f" {c.replace('_', ' ').title()}" for c in rows[0]], *rows[1:]]
    ),
    "title": lambda rows: as_csv([["Duty desk; today"], [], rows[0], ["", ""], *rows[1:], []]),
    "columns": lambda rows: as_csv([["note", *reversed(row), ""] for row in rows]),
    "day first": dates("%d/%m/%Y %H:%M"),
    "month first": dates("%m/%d/%y %I:%M %p"),
    "dots": dates("%d.%m.%Y %H:%M:%S"),
    "words": dates("%A, %B %d, %Y at %I:%M%p"),
    "airline": dates("%d%b%y %H:%M"),
}


def records():
    models = [list(model.objects.order_by("pk").values()) for model in (Flight, Hotel, Booking)]
    return models, sorted(Leg.objects.values_list("booking", "position", "flight"))


@pytest.fixture
def load(tmp_path):
    def run(content, *options, kind="flights"):
        (tmp_path / "file").write_bytes(content)
        return command(f"import_{kind}", tmp_path / "file", *options)

    return run


def flights_with(*changes):
    rows = [GOOD | {"flight_id": f"F{n}"} | change for n, change in enumerate(changes, 1)]
    return as_csv([list(rows[-1]), *(row.values() for row in rows)])


def test_the_samples_are_read_rightly():
    import_samples()

    dear = Flight.objects.get(pk="ZZ12-0314")
    assert (dear.departs, dear.arrives) == (at("2030-03-14T16:15Z"), at("2030-03-15T00:20Z"))
    assert (dear.price, dear.currency, dear.seats) == (Decimal("1210.50"), "USD", 3)
    assert Hotel.objects.get(name="Gästehaus Schönefeld").rooms == 18
    legs = Booking.objects.get(surname="Søndergaard").legs
    assert [leg.flight_id for leg in legs.all()] == ["ZZ30-0314", "ZZ10-0314"]
    assert AuditEntry.objects.filter(action__endswith=".imported").count() == 3


@pytest.mark.parametrize("way", WAYS)
def test_a_file_saved_another_way_gives_the_same_records(load, way):
    import_samples()
    clean = records()
    database.empty()

    for kind in ("flights", "hotels", "bookings"):
        rows = list(csv.reader((SAMPLES / f"{kind}.csv").read_text().splitlines()))
        assert load(WAYS[way](rows), kind=kind) == [f"{len(rows) - 1} added, 0 updated"]

    assert records() == clean


@pytest.mark.parametrize(
    ("column", "text", "cause"),
    [
        ("departs", "03/04/2030 10:05", "could be 04 March 2030 or 03 April 2030"),
        ("departs", "2030-03-31 01:30", "does not exist at LHR"),
        ("departs", "2030-10-27 01:30", "happens twice at LHR"),
        ("departs", "2030-03-14", "is not a date and time"),
        ("departs", "2030-03-14 10:05 EST", "is not a date and time"),
        ("departs", "2030-02-30 10:05", "is not a date and time"),
        ("departs", "0001-01-01 00:00", "is in the year 1"),
        ("arrives", "2030-03-14 10:30", "after the departure"),
        ("origin", "XXQ", "is not a known IATA airport code"),
        ("flight_id", "F1", "is also on row 2"),
        ("flight_id", "A+B", "ids cannot"),
        ("number", "#REF!", "spreadsheet's error"),
        ("number", "Z\0", "damaged"),
        ("status", "gone", "is not scheduled, delayed or cancelled"),
        ("seats", "2.5", "is not a whole number"),
        ("seats", "", "is empty"),
        ("price", "1.234", "could be 1.234 or 1234"),
        ("price", "12.3456", "has more decimals than USD"),
        ("number", "9.00E+123", "was turned into a number"),
        ("departs", "2030-03-14 24:01", "is not a date and time"),
        ("price", "-5", "is not a number of zero or more"),
        ("price", "NaN", "is not a number"),
        ("price", "12k", "is not an amount in USD"),
        ("price", "9" * 30, "is too large"),
        ("currency", "DOLLARS", "ISO 4217"),
    ],
)
def test_a_fault_is_named_with_its_place_and_nothing_is_imported(load, column, text, cause):
    with pytest.raises(CommandError, match=f"Row 3, column {column}: .*{cause}"):
        load(flights_with({}, {column: text}))

    assert not Flight.objects.exists()
    assert not AuditEntry.objects.exists()


def test_the_rest_of_a_file_or_an_option_settles_what_a_cell_leaves_open(load):
    open_date = {"departs": "03/04/2030 10:05", "arrives": "03/04/2030 13:00", "price": "1.234"}
    day_first = {"departs": "14/04/2030 10:05", "arrives": "14/04/2030 13:00", "price": "9,50"}
    month_first = {"departs": "04/14/2030 10:05", "arrives": "04/14/2030 13:00"}

    load(flights_with(open_date, day_first))
    assert Flight.objects.filter(pk="F1", departs__month=4, price=1234).exists()

    load(flights_with(open_date | {"price": "1"}), "--date-order", "month-first")
    assert Flight.objects.get(pk="F1").departs.month == 3

    with pytest.raises(CommandError, match=r"Row 2, column departs: .* could be"):
        load(flights_with(open_date, day_first, month_first))


def test_a_number_has_no_more_decimals_than_its_currency(load):
    euros = {"price": "99,50", "currency": "EUR"}
    yen = [{"price": text, "currency": "JPY", "seats": "1,000"} for text in ("12,800", "12,000")]

    load(flights_with(*yen, euros))
    stored = Flight.objects.order_by("pk").values_list("price", "seats")
    assert list(stored) == [(12800, 1000), (12000, 1000), (Decimal("99.5"), 9)]

    load(flights_with({"price": "13,000"}))  # It is still in yen.
    assert stored.all()[0][0] == 13000
    with pytest.raises(CommandError, match=r"Row 2, column price: '1,200' could be"):
        load(flights_with({"price": "1,200", "currency": "USD"}, euros))
    load(
        flights_with(
            {"price": "180.000", "currency": "USD"}, {"price": "1210.500", "currency": "USD"}
        )
    )
    assert stored.all()[0][0] == 180


@pytest.mark.parametrize("text", ["2030-03-14 24:00", "2030-03-14T24:00:00Z", "14/03/2030 24:00"])
def test_24_00_is_the_end_of_that_day(load, text):
    load(flights_with({"departs": text, "arrives": "2030-03-15 03:00"}))

    assert Flight.objects.get().departs == at("2030-03-15T00:00Z")


def test_a_currency_sign_is_never_dropped(load):
    load(flights_with({"price": "180,50 €"}, {"price": "CHF 99"}))

    assert set(Flight.objects.values_list("currency", flat=True)) == {"EUR", "CHF"}
    with pytest.raises(CommandError, match="is not an amount in USD"):
        load(flights_with({"price": "€5", "currency": "USD"}))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no header row"),
        (HEADER.replace("seats", "free").encode(), "with these columns: seats"),
        (f"{HEADER},Price".encode(), "Row 1, column price: the header has it twice"),
        (flights_with({}).replace(b"180", b"180,50"), "Row 2, column 10: it has no heading"),
        (flights_with({}, {}, {}).replace(b"F2", b'"F2'), "Row 3 has a stray or unclosed quote"),
        (flights_with({}).replace(b"ZZ1", b"Z\xe9"), "Row 2 is not utf-8 text"),
        (as_xlsx([])[:-40], "workbook cannot be read"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(load, content, cause):
    with pytest.raises(CommandError, match=cause):
        load(content)


def test_another_encoding_can_be_named(load):
    load((SAMPLES / "hotels.csv").read_text().encode("cp1252"), "--encoding=cp1252", kind="hotels")

    assert Hotel.objects.get(pk="BER-1").name == "Gästehaus Schönefeld"


def test_a_booking_needs_known_flights_and_a_reference_of_its_own(load):
    load(flights_with({}))
    rows = b"booking_ref,surname,given_name,email,passengers,flight_ids\n"
    rows += b"ab1,Kim,,,1,F1\nAB1,Kim,,,1,F1\nAB2,Kim,,,1,F1 F9\nAB3,Kim,,,0,F1\n"

    with pytest.raises(CommandError) as refusal:
        load(rows, kind="bookings")

    assert str(refusal.value).splitlines()[1:] == [
        "Row 3, column booking_ref: 'AB1' is also on row 2.",
        "Row 4, column flight_ids: there is no flight 'F9'; import flights first.",
        "Row 5, column passengers: '0' is not a whole number from 1 to 99.",
    ]


def test_a_file_past_the_limit_is_refused_before_any_row_is_checked(load, tmp_path):
    with pytest.raises(CommandError, match="over 500,000 rows"):
        load(f"{HEADER}\n".encode() + b"x\n" * 500_001)

    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(tables.MAX_BYTES + 1)
    with pytest.raises(CommandError, match="over 100 MB"):
        command("import_flights", tmp_path / "huge")


def test_a_stray_cell_in_a_sheets_far_corner_does_not_exhaust_memory(load):
    workbook = openpyxl.Workbook()
    workbook.active.append(HEADER.split(","))
    workbook.active["XFD5000"] = "x"
    workbook.save(out := io.BytesIO())

    with pytest.raises(CommandError, match="as far as cell XFD5000"):
        load(out.getvalue())


def test_a_second_sheet_of_the_same_kind_is_not_left_out_silently(load):
    workbook = openpyxl.load_workbook(io.BytesIO(as_xlsx([GOOD, GOOD.values()])))
    copy = workbook.copy_worksheet(workbook.worksheets[1])
    workbook.save(both := io.BytesIO())
    copy.sheet_state = "hidden"
    workbook.save(one := io.BytesIO())

    with pytest.raises(CommandError, match="2 sheets have these columns"):
        load(both.getvalue())
    assert load(one.getvalue()) == ["1 added, 0 updated"]
