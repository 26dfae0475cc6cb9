"""Seats that are held for a traveller: by a plan, or from the waiting list."""

from datetime import timedelta

import pytest
from django.test import Client

from approvals import sweeper
from approvals.models import Approval, Case
from rebooking.storm import free_seats
from rebooking.storm.models import Line, Waiting
from rebooking.travel.models import Change, Flight
from tests.storm.stories import clear, outcomes, settle, small_storm, solve
from tests.support.rules import check_rules
from tests.support.stories import charges, flights
from tests.travel.world import NOW, book, buy, flight, seats_left


@pytest.fixture(autouse=True)
def today(clock):
    clock.move_to(NOW)


def offer_to(ref):
    return Approval.objects.get(subject=ref, outcome="pending")


def tap(ref, button):
    """Finds the button on the traveller's own page."""
    client = Client()
    page = client.post("/", {"reference": ref, "surname": "Okafor"}, follow=True).text
    address = f"/chat/{button}/{offer_to(ref).pk}"
    assert address in page
    assert client.post(address).status_code == 302
    settle()


def offered():
    return sorted(Line.objects.filter(state="offered").values_list("booking", flat=True))


def test_an_offer_holds_its_seats_until_it_is_answered_or_its_time_is_up(supervisor, clock):
    small_storm("YES", "NO", "SILENT", "OWN", "DEARER", seats=5, price=900)
    flight("CHEAP", "LHR-BER", 80)
    plan = clear(supervisor, "offer", holdSeconds=3600)

    assert (plan.state, seats_left("EARLY"), Change.objects.count()) == ("done", 0, 0)
    assert abs(offer_to("YES").expires_at - NOW - timedelta(hours=1)) < timedelta(minutes=1)
    tap("YES", "confirm")
    tap("NO", "withdraw")
    buy("CHEAP", "OWN")
    Flight.objects.filter(pk="EARLY").update(price=901)
    tap("DEARER", "confirm")
    assert [entry.booking_id for entry in Waiting.objects.all()] == ["DEARER"]
    Waiting.objects.all().delete()
    clock.shift(3601)
    sweeper.sweep()

    assert outcomes(plan) == {
        **{"YES": "booked", "NO": "declined", "SILENT": "unanswered"},
        **{"OWN": "own_choice", "DEARER": "changed"},
    }
    assert (flights("YES"), charges("YES"), seats_left("EARLY")) == (["EARLY"], [900], 4)
    assert not Approval.objects.filter(outcome="pending").exists()
    assert not Case.objects.exists()
    check_rules()


def test_seats_that_appear_go_to_the_waiting_list_by_priority(supervisor):
    small_storm("A", "GONE", seats=0)
    book("X", ref="CROWD", passengers=4, priority=9)
    book("X", ref="VIP", priority=5)
    book("X", ref="NEEDS", needs="Travels with an infant")
    assert solve(supervisor).state == "done"
    free_seats.offer()
    assert (Waiting.objects.count(), offered()) == (5, [])

    flight("OWN", "LHR-BER", 9, seats=1)
    buy("OWN", "GONE")
    Flight.objects.filter(pk="EARLY").update(seats=2)
    free_seats.Watch()()
    assert (offered(), seats_left("EARLY")) == (["NEEDS", "VIP"], 0)

    tap("VIP", "confirm")
    tap("NEEDS", "withdraw")
    free_seats.offer()
    assert (flights("VIP"), offered()) == (["EARLY"], ["A"])
    assert [entry.booking_id for entry in Waiting.objects.all()] == ["CROWD"]
    check_rules()


def test_the_waiting_list_spends_nothing_past_the_limit_without_a_person(supervisor, reviewer):
    small_storm("A", "B", seats=0, price=301)
    solve(supervisor)
    Flight.objects.update(seats=2)
    free_seats.offer()
    tap("A", "confirm")
    tap("B", "confirm")
    assert (offer_to("A").rule, Change.objects.count()) == ("over_limit", 0)

    reviewer.approve(offer_to("A"))
    flight("OTHER", "LHR-BER", 9)
    assert reviewer.edit(offer_to("B"), booking_ref="B", flight_id="OTHER").status_code == 201
    tap("B", "confirm")
    reviewer.approve(offer_to("B"))
    settle()

    assert (flights("A"), flights("B")) == (["EARLY"], ["OTHER"])
    assert set(Line.objects.filter(plan=None).values_list("state", "offer_id")) == {
        ("booked", "EARLY"),
        ("booked", "OTHER"),
    }
    check_rules()


def test_the_waiting_list_leaves_a_pending_plan_its_seats(supervisor):
    small_storm("A", seats=0)
    solve(supervisor)
    Flight.objects.update(seats=1)
    book("X", ref="VIP", priority=1)
    plan = solve(supervisor)

    free_seats.offer()
    assert offered() == []

    supervisor.reject(plan.approval)
    free_seats.offer()
    assert offered() == ["A"]
