import csv
from functools import partial

import pytest
from django.core.management import CommandError
from django.db import connection, transaction
from django.test import Client

from approvals.actors import COMMAND
from rebooking.travel import changes
from rebooking.travel.models import Change
from tests.support.admin import signed_in
from tests.support.stories import at_once
from tests.travel.world import book, buy, cancelled, command, flight, hotel

DOWNLOAD = "/desk/changes.csv"


@pytest.fixture(autouse=True)
def network(today, empty_database):
    cancelled("OUT", "LHR-BER", 2)
    flight("A", "LHR-AMS", 30, price="10.25", seats=99)
    flight("Z", "AMS-BER", 33, price=20, seats=99)
    hotel("INN", "LHR")
    book("OUT", passengers=2)


def exported(*options):
    return list(csv.DictReader(command("export_changes", *options)))


def test_the_command_the_api_and_the_desk_list_the_same_changes(operator):
    buy("A+Z")
    buy("INN", nights=1)

    moved, lodged = exported()
    assert list(moved.values())[2:-1] == [
        *("rebooking", "B", "2", "OUT", "A Z"),
        *("", "", "", "", "60.50", "USD"),
    ]
    assert list(lodged.values())[2:-1] == [
        *("hotel", "B", "2", "", ""),
        *("INN", "2030-03-14", "1", "1", "50.00", "USD"),
    ]
    assert exported("--since", moved["cursor"]) == [lodged]
    assert exported("--since", lodged["cursor"]) == []

    first, second = operator.get("/changes").json()
    assert (first["newFlightIds"], first["amount"]) == (["A", "Z"], 60.5)
    assert (second["cursor"], second["approvalId"]) == (lodged["cursor"], lodged["approval_id"])
    assert operator.get(f"/changes?since={first['cursor']}").json() == [second]

    download = signed_in("rita", "reviewer").get(DOWNLOAD)
    text = b"".join(download.streaming_content).decode("utf-8-sig")
    assert list(csv.DictReader(text.splitlines())) == [moved, lodged]


def test_only_staff_may_download_and_the_api_needs_a_token():
    assert Client().get(DOWNLOAD).status_code == 302
    assert signed_in("back-end", "client").get(DOWNLOAD).status_code == 403
    assert Client().get("/changes").status_code == 401


@pytest.mark.parametrize("cursor", ["yesterday", "-1", "7", "9" * 30])
def test_a_cursor_that_we_never_gave_is_refused(operator, cursor):
    assert operator.get(f"/changes?since={cursor}").status_code == 400
    assert signed_in("rita", "reviewer").get(DOWNLOAD, {"since": cursor}).status_code == 400
    with pytest.raises(CommandError, match="not a cursor"):
        exported(f"--since={cursor}")


def test_a_long_list_comes_in_pages(operator, monkeypatch):
    monkeypatch.setattr(changes, "PAGE", 2)
    for ref in "CDE":
        book("OUT", ref=ref)
        buy("A+Z", ref)

    first = operator.get("/changes")
    last = operator.get(first["Link"].split(">")[0].removeprefix("<"))

    assert [line["bookingRef"] for line in first.json() + last.json()] == ["C", "D", "E"]
    assert "Link" not in last
    assert len(exported()) == 3


def test_no_cell_can_become_a_formula():
    book("OUT", ref="=1+1")
    hotel("@SUM(A1);-2", "LHR")
    buy("@SUM(A1);-2", "=1+1", nights=1)

    [line] = exported()

    assert (line["booking_ref"], line["hotel_id"]) == ("'=1+1", "'@SUM(A1);'-2")


@pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite commits one at a time")
def test_a_purchase_that_commits_after_a_later_one_was_read_is_not_missed():
    book("OUT", ref="QUICK")
    with transaction.atomic():
        buy("A+Z")
        at_once(partial(buy, "INN", "QUICK", 1))
        [[quick]] = at_once(exported)

    [slow] = exported("--since", quick["cursor"])

    assert (quick["booking_ref"], slow["booking_ref"]) == ("QUICK", "B")
    assert [change.booking_id for change in Change.objects.order_by("pk")] == ["B", "QUICK"]


def test_readers_who_follow_the_cursor_during_purchases_each_see_every_change_once():
    refs = [f"C{number}" for number in range(12)]
    for ref in refs:
        book("OUT", ref=ref)
        hotel(ref, "LHR")

    def read_on(seen):
        return seen + list(changes.since(seen[-1].cursor if seen else "", COMMAND))

    def follow():
        seen = []
        for _ in range(40):
            seen = read_on(seen)
        return seen

    followed = at_once(follow, follow, follow, *(partial(buy, ref, ref, 1) for ref in refs))[:3]

    for seen in followed:
        assert sorted(line.booking_ref for line in read_on(seen)) == sorted(refs)
