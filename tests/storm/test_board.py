import csv
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agent.cases import ask_for_person
from approvals.models import Case
from rebooking.chat.actions import conversation_of
from rebooking.storm.board.stages import Stage
from rebooking.travel.models import Booking, Change, Flight
from tests.storm.stories import approve, clear, small_storm, solve
from tests.support.api import Api
from tests.support.desk import Desk, words
from tests.support.scripts import add_hotel, rebook
from tests.support.stories import ask, drain, park
from tests.travel.world import ask_gate, book, cancelled, carry_out, flight

COUNTS = [
    "untouched",
    "told",
    "offered",
    "waitingForReview",
    "rebooked",
    "refunded",
    "withoutSeat",
    "cost",
]


def board(reader):
    rows = reader.get("/disruptions").json()
    return {row["flightId"]: {name: row[name] for name in COUNTS if row[name]} for row in rows}


def test_a_flight_counts_its_passengers_and_what_they_cost(demo, model, operator, supervisor):
    assert board(supervisor)["FL-200"] == {"untouched": 1}
    ask(operator, model, add_hotel("HTL-BER"), booking="BK-1001")
    assert board(supervisor)["FL-200"] == {"told": 1, "cost": 120}
    ask(operator, model, rebook("FL-201"), booking="BK-1001")
    carry_out(ask_gate("refund_booking", "BK-1003"))
    park(operator, model)

    assert board(supervisor) == {
        "FL-200": {"rebooked": 1, "cost": 300},
        "FL-300": {"waitingForReview": 1},
        "FL-400": {"refunded": 1, "cost": 90},
    }
    assert board(Api("fay", "reviewer", queues=["finance"])) == {
        "FL-200": {"rebooked": 1},
        "FL-300": {"told": 1},
        "FL-400": {"refunded": 1},
    }
    assert operator.get("/disruptions").status_code == 403


def test_a_plan_moves_the_board(supervisor):
    small_storm("A", "B", "C", seats=2)
    plan = solve(supervisor, "offer")
    assert board(supervisor) == {"X": {"waitingForReview": 2, "withoutSeat": 1}}
    approve(supervisor, plan)
    assert board(supervisor) == {"X": {"offered": 2, "withoutSeat": 1}}


def test_a_second_disruption_and_a_failed_ticket_come_back(supervisor):
    small_storm("A", "B")
    clear(supervisor)
    assert "Nobody is stranded" in Desk(supervisor).reads("board/")
    Change.objects.filter(booking="A").update(ticketing="failed")
    assert board(supervisor) == {"X": {"rebooked": 1, "withoutSeat": 1, "cost": 200}}

    Change.objects.update(ticketing="")
    Flight.objects.filter(pk="EARLY").update(status="cancelled")
    assert board(supervisor) == {"X": {"rebooked": 2, "cost": 200}, "EARLY": {"untouched": 2}}


def test_a_missed_connection_is_on_the_board_and_a_short_delay_is_not(supervisor):
    late = flight("IN", "CPH-LHR", 3)
    flight("ON", "LHR-BER", (late.arrives - late.departs).total_seconds() / 3600 + 4.1)
    book("IN", "ON", ref="THROUGH")
    book("IN", ref="ENDS")
    assert board(supervisor) == {}
    late.status, shift = "delayed", timedelta(hours=1)
    late.departs, late.arrives = late.departs + shift, late.arrives + shift
    late.save()
    assert board(supervisor) == {"IN": {"untouched": 1}}


def test_the_empty_queue_says_who_is_stranded(reviewer):
    assert "stranded" not in Desk(reviewer).reads()
    small_storm("A", "B")
    assert "but 2 passengers are stranded" in Desk(reviewer).reads()


def test_those_with_needs_lead_the_people_and_the_cases(supervisor):
    small_storm("A", "B", "C", seats=1)
    Booking.objects.filter(pk="A").update(priority=5)
    Booking.objects.filter(pk="C").update(needs="Wheelchair")
    desk = Desk(supervisor)
    listed = desk.get("board/people/", flight="X").context["rows"]
    assert [booking.ref for _, booking, _ in listed] == ["C", "A", "B"]

    ask_for_person(conversation_of("B"))
    clear(supervisor)
    cases = desk.get("cases/").context["rows"]
    assert [(case.subject, label.flag) for case, label in cases] == [("C", "Wheelchair"), ("B", "")]
    seatless = desk.get("board/people/", view=Stage.WITHOUT_SEAT).context["rows"]
    assert [booking.ref for _, booking, _ in seatless] == ["C", "B"]


def test_the_report_reaches_back_to_a_past_storm(supervisor, clock):
    small_storm("A", "B")
    Flight.objects.filter(pk="X").update(number="=1+1")
    clear(supervisor)
    departs = Flight.objects.get(pk="X").departs
    clock.move_to(departs + timedelta(days=10))

    def report(**query):
        body = Desk(supervisor).get("board/report.csv", **query).getvalue().decode("utf-8-sig")
        return [(r["number"], r["rebooked"], r["cost"]) for r in csv.DictReader(body.splitlines())]

    assert (report(), report(since=departs.date())) == ([], [("'=1+1", "2", "200.00")])
    assert Desk(supervisor).get("board/report.csv", since="soon").status_code == 400


def test_more_bookings_take_no_more_queries(supervisor):
    def queries():
        with CaptureQueriesContext(connection) as made:
            supervisor.get("/disruptions")
        return len(made)

    small_storm("A", "B", seats=1)
    clear(supervisor)
    few = queries()
    cancelled("Y", "LHR-BER", 4)
    for number in range(20):
        book("Y", ref=f"MORE{number}")
    assert queries() == few


@pytest.mark.parametrize("typed", ["ines MOREAU", "Inès", "bk1003", "bk-1003@example"])
def test_any_booking_is_found(demo, reviewer, typed):
    found = Desk(reviewer).get("bookings/", q=typed).context["rows"]
    assert [booking.ref for booking, _ in found] == ["BK-1003"]


def test_a_caller_gets_one_case_which_each_helper_can_open(demo, reviewer):
    assert Desk(Api("al", "auditor")).post("bookings/BK-1001/").status_code == 403
    assert Desk(reviewer).get("bookings/NONE/").status_code == 404
    for staff in (reviewer, reviewer, Api("fay", "reviewer", queues=["finance"])):
        assert "Book for them" in words(Desk(staff).post("bookings/BK-1001/"))
    drain()
    case = Case.objects.get()
    assert (case.claimed_by, case.causes.count()) == (reviewer.user, 2)


def test_a_plan_is_asked_for_and_decided_within_the_usual_rights(supervisor, reviewer):
    small_storm("A", "B")
    assert Desk(reviewer).post("plans/new/", mode="book").status_code == 403
    assert Desk(supervisor).post("plans/new/?flight=NONE", mode="book").status_code == 404
    assert Desk(supervisor).post("plans/new/", mode="offer", hours="-1").status_code == 400
    plan = solve(supervisor)
    assert "Recovery plan" in Desk(supervisor).reads()
    assert "Against first come" in Desk(supervisor).reads(f"approvals/{plan.approval_id}/")

    path, junior = f"plans/{plan.pk}/", Desk(Api("junior", "supervisor", ceiling=150))
    assert junior.post(path, do="approve", **junior.seen(path)).status_code == 403
    assert "Rejected by supervisor" in words(Desk(supervisor).post(path, do="reject"))
    assert Desk(reviewer).post(path, do="approve").status_code == 409
    assert board(supervisor) == {"X": {"untouched": 2}}
