from functools import partial

import pytest
from django.core.management import CommandError
from django.db import connection

from approvals import audit
from approvals.actors import COMMAND
from approvals.models import AuditEntry, Case
from rebooking.imports import kinds, legs, loading
from rebooking.travel import stock, trips
from rebooking.travel.models import Booking, Flight, Hotel, RoomClaim
from tests.support.stories import at_once, flights
from tests.travel.world import (
    SAMPLES,
    at,
    buy,
    carry_out,
    command,
    import_samples,
    request,
    seats_left,
)

PARTY_OF_TWO = "K7Q2ZD"


@pytest.fixture
def again(today, tmp_path):
    """Imports the samples. `again("flights", old, new)` imports one again, with an edit."""
    today.move_to(at(-1))
    import_samples()

    def run(kind, old="", new="", *options):
        text = (SAMPLES / f"{kind}.csv").read_text()
        assert old in text
        (tmp_path / "file.csv").write_text(text.replace(old, new))
        return command(f"import_{kind}", tmp_path / "file.csv", *options)

    return run


def test_prices_seats_and_statuses_are_updated_and_nothing_is_deleted(again):
    again("flights", "ZZ21-0314", "NEW")
    printed = again("flights", "scheduled,12,489.99", "cancelled,0,10")

    assert printed == [
        "Known rows that differ from our records: 1 of 10 (status in 1, seats in 1, price in 1).",
        "From scheduled to cancelled: ZZ14-0314.",
        "0 added, 10 updated",
    ]
    assert Flight.objects.filter(pk="ZZ14-0314", status="cancelled", seats=0, price=10).exists()
    assert Flight.objects.count() == 11


def test_a_dry_run_changes_nothing(again):
    assert again("hotels", "JFK-1", "JFK-2", "--dry-run")[-1] == "1 added, 3 updated"

    assert Hotel.objects.count() == 4
    assert AuditEntry.objects.count() == 3


def test_a_column_left_out_keeps_what_we_have(again):
    Flight.objects.filter(pk="ZZ12-0314").update(cabin="business", currency="JPY")

    again("flights", "1210.50", "90000")

    assert Flight.objects.filter(cabin="business", currency="JPY", price=90000).exists()


def test_empty_cells_keep_a_travellers_name_and_address(again):
    before = list(Booking.objects.values())

    again("bookings", "Linh,p2h6wn@example.com", ",")

    assert list(Booking.objects.values()) == before


def test_a_party_that_outgrows_the_seats_bought_for_it_goes_to_the_desk(again, reviewer, operator):
    reviewer.approve(approval := request("ZZ12-0314", PARTY_OF_TWO))
    carry_out(approval)

    printed = again("bookings", ",2,ZZ10-0314", ",4,ZZ10-0314")

    assert printed[-2].startswith("More passengers than the seats")
    assert PARTY_OF_TWO in printed[-2]
    assert operator.get(f"/bookings/{PARTY_OF_TWO}").json()["passengers"] == 2
    assert seats_left("ZZ12-0314") == 1
    assert Case.objects.filter(subject=PARTY_OF_TWO, closed_at=None).update(closed_at=at(0)) == 1
    again("bookings", ",2,ZZ10-0314", ",4,ZZ10-0314")
    assert not Case.objects.filter(closed_at=None).exists()


def test_a_file_that_cancels_a_flight_bought_here_opens_a_case(again):
    buy("ZZ40-0315", "R8C3VF")

    again("flights", "scheduled,30", "cancelled,30")

    assert Case.objects.get(closed_at=None).subject == "R8C3VF"


@pytest.mark.parametrize(
    ("status", "expected"), [("delayed", "delayed"), ("scheduled", "confirmed")]
)
def test_a_delay_is_measured_from_the_last_scheduled_time(again, status, expected):
    again("bookings", "2,ZZ10-0314 ZZ11-0321", "2,ZZ12-0314")

    for hour in (18, 20):
        times = f"2030-03-14 {hour}:15,2030-03-14 23:59,{status}"
        again("flights", "2030-03-14 16:15,2030-03-14 20:20,scheduled", times)

    assert trips.load(PARTY_OF_TWO).status == expected


def test_seats_sold_or_held_here_stay_taken_unless_the_file_counts_them(again, today):
    buy("ZZ40-0315", "R8C3VF")
    today.move_to(at(-0.5))
    request("ZZ40-0315", "P2H6WN")

    again("flights")
    assert seats_left("ZZ40-0315") == 30 - 1 - 3
    again("flights", "scheduled,30", "scheduled,29", "--as-of", at(-0.6).isoformat())
    assert seats_left("ZZ40-0315") == 29 - 3
    again("flights", "", "", "--as-of", at(-2).isoformat())
    assert seats_left("ZZ40-0315") == 30 - 1 - 3


def test_rooms_sold_here_stay_taken_unless_the_file_counts_them(again, today):
    buy("LHR-1", "R8C3VF", nights=1)
    today.move_to(at(0))

    def left():
        return stock.rooms_left(Hotel.objects.get(pk="LHR-1"), [RoomClaim.objects.get().night])

    again("hotels")
    assert left() == 119
    again("hotels", "", "", "--as-of", "2030-03-14T05:30Z")
    assert left() == 120
    assert "each row keeps its last: 2030-03-14T05:30Z" in again("hotels")[1]
    assert left() == 120


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2030-03-14 04:00", "needs an offset"),
        ("2030-03-15T04:00Z", "future"),
        ("now", "not a date"),
    ],
)
def test_an_as_of_time_that_could_oversell_is_refused(again, text, cause):
    with pytest.raises(CommandError, match=cause):
        again("flights", "", "", "--as-of", text)


@pytest.mark.parametrize(
    ("in_file", "expected"),
    [
        ("ZZ10-0314 ZZ11-0321", ["ZZ12-0314", "ZZ11-0321"]),
        ("ZZ12-0314 ZZ11-0321", ["ZZ12-0314", "ZZ11-0321"]),
        ("ZZ14-0314 ZZ11-0321", ["ZZ12-0314", "ZZ11-0321"]),
        ("ZZ30-0314 ZZ10-0314", ["ZZ30-0314", "ZZ12-0314"]),
    ],
    ids=["stale", "caught up", "contradicts", "changes the rest"],
)
def test_a_journey_rebooked_here_is_never_replaced(again, reviewer, in_file, expected):
    reviewer.approve(approval := request("ZZ12-0314", PARTY_OF_TWO))
    carry_out(approval)

    printed = again("bookings", "k7q2zd@example.com,2,ZZ10-0314 ZZ11-0321", f"n@x.org,2,{in_file}")

    assert flights(PARTY_OF_TWO) == expected
    assert trips.load(PARTY_OF_TWO).status == "rebooked"
    assert Booking.objects.get(pk=PARTY_OF_TWO).email == "n@x.org"
    assert (PARTY_OF_TWO in printed[-2]) == in_file.startswith("ZZ14")


def test_a_waiting_request_survives_a_change_to_other_legs(again, reviewer):
    approval = request("ZZ12-0314", PARTY_OF_TWO)

    again("bookings", "ZZ10-0314 ZZ11-0321", "ZZ10-0314")
    reviewer.approve(approval)
    carry_out(approval)

    assert flights(PARTY_OF_TWO) == ["ZZ12-0314"]


def test_purchases_go_on_while_a_file_is_checked_and_are_not_undone(again, monkeypatch):
    """Each purchase is on another connection, and would time out if the import held a lock."""
    compare = kinds.Bookings.drop_unchanged

    def compare_then_buy(kind):
        compare(kind)
        at_once(partial(buy, "ZZ40-0315", "R8C3VF"))

    monkeypatch.setattr(kinds.Bookings, "drop_unchanged", compare_then_buy)
    content = (SAMPLES / "bookings.csv").read_bytes().replace(b"Emre", b"Emir")

    def progress(done, total):
        at_once(partial(buy, "LHR-1", "P2H6WN", 1))

    loading.load("bookings", content, loading.Options(), actor=COMMAND, progress=progress)

    assert flights("R8C3VF") == ["ZZ40-0315"]
    assert Booking.objects.get(pk="R8C3VF").given_name == "Emir"
    assert RoomClaim.objects.exists()


def test_an_import_that_fails_at_the_last_leaves_nothing_and_can_be_repeated(again, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(audit, "record", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            again("bookings", "R8C3VF", "NEW123")
    assert Booking.objects.count() == 4

    assert again("bookings", "R8C3VF", "NEW123")[-1] == "1 added, 3 updated"


@pytest.mark.skipif(connection.vendor != "sqlite", reason="only SQLite has one write lock")
def test_a_file_that_would_hold_the_write_lock_too_long_is_refused(again, monkeypatch):
    monkeypatch.setattr(legs, "MAX_WRITTEN", 2)

    assert again("bookings", "R8C3VF", "ONELEG")[-1] == "1 added, 3 updated"
    with pytest.raises(CommandError, match="would hold up decisions"):
        again("bookings", "K7Q2ZD", "TWOLEG")
