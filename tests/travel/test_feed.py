"""Rows pushed as JSON."""

import csv
import json

import httpx
import pytest
from pydantic.alias_generators import to_camel

from rebooking.imports import pushes
from rebooking.travel.models import Booking, Flight, Hotel, Leg
from tests.support.api import Api
from tests.support.desk import actions
from tests.travel.world import SAMPLES, import_samples

HOTEL = {"hotelId": "H", "name": "Lodge", "airport": "LHR", "rooms": 5, "price": 109.5}


@pytest.fixture
def feed(empty_database):
    return Api("ops", "feed")


def stored():
    tables = [list(model.objects.order_by("pk").values()) for model in (Flight, Hotel, Booking)]
    return tables, list(
        Leg.objects.order_by("booking", "position").values_list("booking", "flight")
    )


def test_a_push_stores_what_the_same_file_would(feed):
    for kind in ("flights", "hotels", "bookings"):
        lines = csv.DictReader((SAMPLES / f"{kind}.csv").read_text().splitlines())
        rows = [{to_camel(name): cell for name, cell in line.items()} for line in lines]
        answer = feed.call("PUT", f"/{kind}", rows).json()
        assert (answer["added"], answer["updated"]) == (len(rows), 0)
    pushed = stored()

    import_samples()

    assert stored() == pushed
    assert actions(user=feed.user) == ["flights.imported", "hotels.imported", "bookings.imported"]


def test_numbers_lists_and_nulls_are_read_as_they_are_meant(feed):
    import_samples()
    row = {"bookingRef": 1234, "surname": "Ng", "passengers": 2, "email": None, "fare": 1.234}
    row |= {"currency": "KWD", "priority": -2, "flightIds": ["ZZ30-0314", "ZZ10-0314"], "x": {}}

    assert feed.call("PUT", "/bookings?dryRun=true", [row]).json()["added"] == 1
    assert not Booking.objects.filter(pk="1234").exists()
    feed.call("PUT", "/bookings", [row])

    booking = Booking.objects.get(pk="1234")
    assert (str(booking.fare), booking.priority, booking.legs.count()) == ("1.234", -2, 2)
    feed.call("PUT", "/hotels?asOf=2020-01-31T18:05Z", [HOTEL])
    assert Hotel.objects.get(pk="H").counted_at.year == 2020


def test_a_bad_push_names_its_fault_and_stores_nothing(feed):
    bad = {
        "Row 2, column airport": [HOTEL, HOTEL | {"hotelId": "I", "airport": "Q1Q"}],
        "is also on row 1": [HOTEL, HOTEL],
        "Row 1, column price: it is empty": [HOTEL | {"price": None}],
        "has more decimals": [HOTEL | {"price": 1.234}],
        "too large": json.dumps([HOTEL]).replace("109.5", "1e99999999999999999999"),
        "'rooms', is not text or a number": [HOTEL | {"rooms": True}],
        "'price', is not text or a number": [HOTEL | {"price": float("nan")}],
        "damaged character": [HOTEL | {"name": "\ud800"}],
        "twice": [HOTEL | {"hotel_id": "I"}],
        "Row 2 has none of the columns": [HOTEL, {}],
        "Row 1 is not an object": [5],
        "must be a JSON array": HOTEL,
        "not valid JSON": "[" * 100_000,
        "over 50,000 rows": [{}] * (pushes.MAX_ROWS + 1),
    }
    for words, body in bad.items():
        answer = feed.call("PUT", "/hotels", body)
        assert (answer.status_code, words in answer.json()["detail"]) == (400, True), answer.json()
    assert not Hotel.objects.exists()


def test_only_a_feed_pushes_and_it_does_nothing_else(feed, operator, supervisor, parked):
    for other in (operator, supervisor):
        assert other.call("PUT", "/hotels", [HOTEL]).status_code == 403
    assert feed.call("PUT", "/hotels", [HOTEL]).status_code == 200

    tried = [feed.approve(parked), feed.get("/approvals"), feed.post("/runs", {"message": "Hi"})]
    assert [answer.status_code for answer in tried] == [403] * 3
    assert feed.get(f"/runs/{parked.run_id}").status_code in (403, 404)


def test_a_real_server_takes_a_large_push_and_refuses_an_oversized_one(feed, serve):
    with httpx.Client(base_url=serve().url, headers=feed.headers, timeout=60) as client:
        rows = [HOTEL | {"hotelId": f"H{number}"} for number in range(5000)]
        assert client.put("/hotels", json=rows).json()["added"] == 5000
        refused = client.put("/hotels", content=b" " * (pushes.MAX_BYTES + 1))

    assert str(pushes.MAX_BYTES) in refused.json()["detail"]
