"""A plan, from `POST /plans` to the purchases."""

import pytest

from approvals import sweeper
from approvals.desk import figures
from approvals.models import Approval, AuditEntry, Case
from rebooking.storm import drafts
from rebooking.storm.models import Plan, Waiting
from rebooking.travel.models import Booking, Change, Flight
from rebooking.travel.purchases import Purchase
from tests.storm.stories import approve, clear, outcomes, settle, shown, small_storm, solve
from tests.support.api import Api
from tests.support.rules import check_rules
from tests.support.stories import charges, flights
from tests.travel.world import NOW, book, buy, cancelled, delay, flight, request, seats_left


@pytest.fixture(autouse=True)
def today(clock):
    clock.move_to(NOW)


def test_one_decision_rebooks_everyone_who_fits(supervisor):
    small_storm("A", "B", seats=4, price=400)
    book("X", ref="PAIR", passengers=2)
    book("X", ref="CROWD", passengers=5)
    book("EARLY", ref="FINE")

    response = supervisor.post("/plans", {"mode": "book"})
    assert supervisor.get(response["Location"]).json()["state"] == "solving"
    assert supervisor.post("/plans", {"mode": "book"})["Location"] == response["Location"]
    settle()
    plan = Plan.objects.get()

    wanted = {"state": "pending", "amount": 1600, "currency": "USD", "placed": 4, "unplaced": 5}
    assert wanted.items() <= shown(supervisor, plan).items()
    [waiting] = supervisor.get("/approvals").json()
    assert (waiting["approvalId"], waiting["amount"]) == (
        shown(supervisor, plan)["approvalId"],
        1600,
    )
    assert (waiting["subject"], waiting["bookingRef"]) == (str(plan), None)
    assert not Change.objects.exists()

    approve(supervisor, plan)

    assert (wanted | {"state": "done", "spent": 1600}).items() <= shown(supervisor, plan).items()
    assert outcomes(plan) == {"A": "booked", "B": "booked", "PAIR": "booked", "CROWD": "no_seats"}
    assert (flights("PAIR"), charges("PAIR"), seats_left("EARLY")) == (["EARLY"], [800], 0)
    assert [entry.booking_id for entry in Waiting.objects.all()] == ["CROWD"]
    granted = AuditEntry.objects.filter(action="approval.granted", user=supervisor.user)
    assert sorted(entry.subject for entry in granted) == ["A", "B", "PAIR"]
    insights = figures.gather(Approval.objects.all(), figures.SPANS["hour"])
    assert (insights.spend, [load.total for load in insights.loads]) == ("$1,600", [1])
    assert supervisor.approve(plan.approval).status_code == 409
    check_rules()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, "mode"),
        ({"mode": "all"}, "mode"),
        ({"mode": "book", "flightIds": []}, "at least one flight"),
        ({"mode": "book", "flightIds": ["X", "NOPE"]}, "no flight 'NOPE'"),
        ({"mode": "book", "flightIds": ["\0"]}, "not text"),
        ({"mode": "offer", "holdSeconds": 0}, "seven days"),
    ],
)
def test_a_bad_request_says_what_is_wrong(supervisor, body, words):
    small_storm("A")
    response = supervisor.post("/plans", body)
    assert (response.status_code, Plan.objects.count()) == (400, 0)
    assert words in response.json()["detail"]


def test_only_supervisors_plan_and_only_staff_read(supervisor, reviewer, operator):
    small_storm("A")
    for user in (reviewer, operator):
        assert user.post("/plans", {"mode": "book"}).status_code == 403
    plan = solve(supervisor)
    readers = (reviewer, operator, Api("elsewhere", "reviewer", queues=["cargo"]))
    assert [user.get(f"/plans/{plan.pk}").status_code for user in readers] == [200, 403, 404]
    assert supervisor.get("/plans/nonsense").status_code == 404
    assert supervisor.edit(plan.approval, mode="offer").status_code == 409


def test_ceilings_and_two_people_apply_to_the_total(supervisor, use_policy):
    use_policy("two_people_above = 250")
    small_storm("A", "B", "C")
    plan = solve(supervisor)

    assert Api("junior", "reviewer", ceiling=299).approve(plan.approval).status_code == 403
    assert approve(supervisor, plan).state == "pending"
    assert supervisor.approve(plan.approval).status_code == 409
    assert not Change.objects.exists()

    assert approve(Api("senior", "reviewer", ceiling=300), plan).state == "done"
    assert Change.objects.count() == 3


def test_a_plan_is_no_way_round_the_rules_for_rebooking(supervisor, reviewer, use_policy):
    rebook = '[tools.rebook]\neffect = "spend"\nreview = "always"\n'
    use_policy(f'{rebook}queue = "fares"\ntwo_people = true', packaged_tools=False)
    small_storm("A")
    plan = solve(supervisor)

    assert reviewer.approve(plan.approval).status_code == 403
    assert approve(supervisor, plan).state == "pending"


def test_a_plan_that_is_rejected_or_expires_changes_nothing(supervisor, clock):
    small_storm("A")
    rejected = solve(supervisor)
    supervisor.reject(rejected.approval)
    late = solve(supervisor)
    clock.move_to(late.approval.expires_at)

    assert [shown(supervisor, p)["state"] for p in (rejected, late)] == ["rejected", "expired"]
    assert supervisor.approve(late.approval).status_code == 409
    sweeper.sweep()
    settle()
    assert (flights("A"), Case.objects.count(), Waiting.objects.count()) == (["X"], 0, 0)
    assert outcomes(clear(supervisor)) == {"A": "booked"}


def test_what_changed_since_solving_is_set_aside_and_the_rest_is_bought(supervisor, reviewer):
    routes = {"DEARER": "BER", "CHEAPER": "MAD", "FULL": "FCO", "LATER": "VIE", "GREW": "OSL"}
    routes |= {"BOUGHT": "DUB", "ASKING": "LIS", "REFUSED": "ATH"}
    for ref, airport in routes.items():
        cancelled(f"X-{ref}", f"LHR-{airport}", 3)
        flight(ref, f"LHR-{airport}", 6)
        flight(f"OWN-{ref}", f"LHR-{airport}", 30, price=200 if ref == "BOUGHT" else 500)
        book(f"X-{ref}", ref=ref)
    plan = solve(supervisor)

    Flight.objects.filter(pk="DEARER").update(price=101)
    Flight.objects.filter(pk="CHEAPER").update(price=60)
    Flight.objects.filter(pk="FULL").update(seats=0)
    delay("LATER", 1)
    Booking.objects.filter(pk="GREW").update(passengers=2)
    buy("OWN-BOUGHT", "BOUGHT")
    asking = request("OWN-ASKING", "ASKING")
    reviewer.reject(request("OWN-REFUSED", "REFUSED"))
    approve(supervisor, plan)

    assert outcomes(plan) == {
        **dict.fromkeys(["DEARER", "LATER", "GREW"], "changed"),
        **dict.fromkeys(["BOUGHT", "ASKING"], "own_choice"),
        **{"CHEAPER": "booked", "FULL": "seat_gone", "REFUSED": "rejected"},
    }
    assert dict(Change.objects.values_list("booking", "amount")) == {"CHEAPER": 60, "BOUGHT": 200}
    assert list(Approval.objects.filter(outcome="pending")) == [asking]
    assert [case.subject for case in Case.objects.all()] == ["REFUSED"]
    assert {one.booking_id for one in Waiting.objects.all()} == {"DEARER", "LATER", "GREW", "FULL"}
    assert AuditEntry.objects.filter(action="plan.set_aside").count() == 7
    wanted = {"amount": 800, "spent": 60, "placed": 1, "setAside": 7}
    assert wanted.items() <= shown(supervisor, plan).items()
    check_rules()


def test_the_gate_keeps_the_total_even_if_the_lines_do_not(supervisor):
    small_storm("A", "B", "C")
    plan = solve(supervisor)
    plan.lines.update(amount=150)
    Flight.objects.update(price=150)

    approve(supervisor, plan)

    assert list(Change.objects.values_list("amount", flat=True)) == [150, 150]


def test_one_line_that_fails_holds_up_no_other(supervisor, monkeypatch):
    small_storm("A", "B", "C")
    plan, move = solve(supervisor), Purchase._move

    def fail_for_b(purchase, change, facts):
        move(purchase, change, facts)
        assert change.booking_id != "B"

    monkeypatch.setattr(Purchase, "_move", fail_for_b)
    assert outcomes(approve(supervisor, plan)) == {"A": "booked", "B": "failed", "C": "booked"}
    assert (flights("B"), seats_left("EARLY")) == (["X"], 7)
    check_rules()


def test_everyone_left_out_has_a_reason(supervisor, reviewer, use_policy):
    use_policy(
        '[tools.rebook]\neffect = "spend"\nreview = "over_limit"\n'
        'thresholds = [{ fact = "passengers", above = 5, then = "deny" }]',
        packaged_tools=False,
    )
    small_storm("ASKING", "REFUSED", "SEATED", price=400)
    request("EARLY", "ASKING")
    reviewer.reject(request("EARLY", "REFUSED"))
    book("X", ref="SIX", passengers=6)
    book("X", ref="FIRST", cabin="first")
    book(cancelled("X2", "LHR-MAD", 3).pk, ref="EUROS")
    flight("E", "LHR-MAD", 6, currency="EUR")
    for ref, hours in (("LATE", 4), ("LATEST", 9)):
        book(flight(f"D-{ref}", "LHR-BER", 1, seats=0).pk, ref=ref)
        delay(f"D-{ref}", hours)

    assert outcomes(solve(supervisor)) == {
        **{"ASKING": "own_choice", "REFUSED": "rejected", "SIX": "denied", "FIRST": "no_flight"},
        **{"EUROS": "currency", "LATE": "keeps_flight", "LATEST": "planned", "SEATED": "planned"},
    }


def test_priority_gets_the_last_seats_and_the_earlier_flight(supervisor):
    small_storm("A", seats=1)
    flight("LATE", "LHR-BER", 20, seats=2)
    book("X", ref="PAIR", passengers=2)
    book("X", ref="Y", priority=1)
    book("X", ref="Z", priority=7)
    Booking.objects.filter(pk="A").update(needs="Wheelchair")
    book("X", ref="1")

    plan = clear(supervisor)

    assert [flights(ref) for ref in ("Z", "Y", "A", "PAIR")] == [
        ["EARLY"],
        ["LATE"],
        ["LATE"],
        ["X"],
    ]
    assert (plan.figures.priority_placed, plan.first_come.priority_placed) == (2, 1)
    assert (plan.figures.delays, plan.figures.amount) == ([1, 0, 0, 2, 0, 0, 0], 300)


def test_two_plans_share_neither_people_nor_seats(supervisor):
    small_storm("A", seats=1)
    flight("LATE", "LHR-BER", 9, seats=1)
    book(cancelled("X2", "LHR-BER", 4).pk, ref="B")
    supervisor.post("/plans", {"mode": "book", "flightIds": ["X"]})
    second = solve(supervisor)
    first, third = Plan.objects.exclude(pk=second.pk).get(), solve(supervisor)

    assert (third.state, third.approval, third.amount) == ("done", None, 0)
    assert outcomes(second) == {"A": "other_plan", "B": "planned"}
    approve(supervisor, second)
    approve(supervisor, first)
    assert (flights("A"), flights("B")) == (["EARLY"], ["LATE"])


def test_a_plan_that_cannot_be_solved_fails_and_holds_up_no_other(supervisor, monkeypatch):
    small_storm("A")
    with monkeypatch.context() as patch:
        patch.setattr(drafts, "draft", lambda *_: 1 / 0)
        assert shown(supervisor, solve(supervisor))["state"] == "failed"
    assert clear(supervisor).state == "done"
