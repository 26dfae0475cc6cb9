"""What goes through without a person, and what does not."""

from functools import partial
from uuid import UUID

import pytest

from agent import runs
from approvals.models import Approval, AuditEntry, Control
from rebooking.travel.models import Booking, Flight
from tests.support.scripts import add_hotel, rebook
from tests.support.stories import ask, at_once, charges, drain, park

AUTO, OVER = ("auto", "within_limit"), ("pending", "over_limit")
pytestmark = pytest.mark.usefixtures("demo")


def spend(operator, model, *calls, booking="BK-1001"):
    """The outcome and rule of each call, made in a conversation of its own."""
    run = ask(operator, model, *calls, booking=booking)
    return [(approval["outcome"], approval["rule"]) for approval in run["approvals"]]


@pytest.mark.parametrize(("price", "verdict"), [("300", AUTO), ("300.01", OVER)])
def test_an_amount_equal_to_the_limit_passes(model, operator, price, verdict):
    Flight.objects.filter(pk="FL-201").update(price=price)

    assert spend(operator, model, rebook("FL-201")) == [verdict]


@pytest.mark.parametrize(("flight", "verdict"), [("FL-201", AUTO), ("FL-202", OVER)])
def test_the_limit_is_for_the_booking_across_conversations(model, operator, flight, verdict):
    spend(operator, model, rebook(flight))

    assert spend(operator, model, add_hotel("HTL-BER")) == [verdict]


def test_the_reason_names_what_was_spent_before(model, operator):
    run = ask(operator, model, rebook("FL-202"), add_hotel("HTL-BER"), booking="BK-1001")

    reason = "$120, with the $240 already spent without review, is $60 over the $300 limit."
    assert run["pendingApproval"]["reason"] == reason


def test_a_tool_that_does_not_spend_takes_no_room(model, operator, use_policy, settings):
    packaged = settings.PACKAGE_DIR.joinpath("policy.toml").read_text()
    spends = '[tools.add_hotel]\neffect = "spend"\nreview = "over_limit"'
    writes = '[tools.add_hotel]\neffect = "write"\nreview = "never"'
    use_policy(packaged.replace(spends, writes), packaged_tools=False)

    verdicts = spend(operator, model, add_hotel("HTL-BER"), rebook("FL-202"))

    assert verdicts == [("auto", "no_review"), AUTO]


def test_what_a_person_approved_does_not_count(parked, model, operator, reviewer):
    model.will(add_hotel("HTL-JFK"))
    reviewer.approve(parked)
    drain()

    assert charges() == [620, 210]


def test_parallel_requests_share_the_limit(model, operator):
    def by_message(prompt):
        if any(call.tool in ("rebook", "add_hotel") for t in prompt.turns for call in t.calls):
            return "Done."
        return rebook("FL-202") if prompt.turns[0].text == "flight" else add_hotel("HTL-BER")

    model.afterwards = by_message
    started = [operator.say(text, "BK-1001")["runId"] for text in ("flight", "hotel")]
    at_once(*(partial(runs.advance, UUID(run_id)) for run_id in started))

    assert sorted(Approval.objects.values_list("outcome", flat=True)) == ["auto", "pending"]
    assert len(charges("BK-1001")) == 1


@pytest.mark.parametrize(("seconds", "verdict"), [(3500, OVER), (3610, AUTO)])
def test_a_window_forgets_older_spending(model, operator, use_policy, clock, seconds, verdict):
    use_policy("limit.window_seconds = 3600")
    spend(operator, model, rebook("FL-202"))
    clock.shift(seconds)

    assert spend(operator, model, add_hotel("HTL-BER")) == [verdict]


@pytest.mark.parametrize(("text", "verdict"), [("", OVER), ('limit.per = "passengers"', AUTO)])
def test_a_limit_for_each_passenger(model, operator, use_policy, text, verdict):
    use_policy(text)
    Booking.objects.update(passengers=3)

    assert spend(operator, model, rebook("FL-201")) == [verdict]


def test_another_currency_goes_to_a_person(model, operator):
    Flight.objects.update(currency="GBP")

    assert spend(operator, model, rebook("FL-201")) == [("pending", "currency")]


def test_the_models_price_is_never_read(model, operator, reviewer):
    approval = park(operator, model, rebook("FL-301", price=100, amount=100))
    reviewer.approve(approval)
    drain()

    assert approval.arguments == {"booking_ref": "BK-1002", "flight_id": "FL-301"}
    audited = AuditEntry.objects.filter(approval_id=approval.pk).values_list("amount", flat=True)
    assert (approval.amount, set(audited), charges()) == (620, {620}, [620])


class TestAfterARejection:
    @pytest.fixture(autouse=True)
    def rejected_and_now_cheap(self, parked, reviewer):
        reviewer.reject(parked)
        drain()
        Flight.objects.filter(pk="FL-301").update(price=100)

    def test_nothing_is_spent_without_a_person(self, model, operator):
        verdicts = spend(operator, model, rebook("FL-301"), booking="BK-1002")

        assert (verdicts, charges()) == ([("pending", "rejected_before")], [])

    def test_until_a_reviewer_lifts_it(self, model, operator, reviewer):
        assert operator.post("/bookings/BK-1002/lift").status_code == 403
        assert reviewer.post("/bookings/BK-1002/lift").status_code == 204
        assert reviewer.post("/bookings/BK-1002/lift").status_code == 409

        assert spend(operator, model, rebook("FL-301"), booking="BK-1002") == [AUTO]

    def test_other_bookings_are_untouched(self, model, operator):
        assert spend(operator, model, rebook("FL-201")) == [AUTO]


class TestControls:
    def override(self, supervisor, **terms):
        return supervisor.call("PUT", "/controls/override", {"durationSeconds": 600, **terms})

    def test_a_pause_sends_everything_to_a_person(self, model, operator, supervisor):
        assert supervisor.call("PUT", "/controls/pause").json()["paused"]
        assert spend(operator, model, rebook("FL-201")) == [("pending", "paused")]

        supervisor.call("DELETE", "/controls/pause")
        assert spend(operator, model, rebook("FL-401"), booking="BK-1003") == [AUTO]
        assert Approval.objects.get(subject="BK-1001").outcome == "pending"
        audited = AuditEntry.objects.filter(action__startswith="spending.", user=supervisor.user)
        assert audited.count() == 2

    @pytest.mark.parametrize(("seconds", "verdict"), [(500, AUTO), (700, OVER)])
    def test_a_higher_limit_for_a_time(self, model, operator, supervisor, clock, seconds, verdict):
        self.override(supervisor, limit=700)
        clock.shift(seconds)

        assert spend(operator, model, rebook("FL-301"), booking="BK-1002") == [verdict]

    def test_a_verdict_already_given_stands(self, parked, supervisor):
        assert self.override(supervisor, limit=700).json()["override"]["limit"] == 700
        runs.wake(parked.run_id)
        drain()

        assert (Approval.objects.get().outcome, charges()) == ("pending", [])

    def test_another_deadline(self, model, operator, supervisor):
        self.override(supervisor, deadlineSeconds=90)
        approval = park(operator, model)

        assert (approval.expires_at - approval.waiting_since).total_seconds() == 90

    @pytest.mark.parametrize(("cap", "verdict"), [(275, AUTO), (274, ("pending", "cap"))])
    def test_a_cap_on_all_automatic_spending(self, model, operator, supervisor, cap, verdict):
        self.override(supervisor, cap=cap)
        spend(operator, model, rebook("FL-201"))

        assert spend(operator, model, rebook("FL-401"), booking="BK-1003") == [verdict]

    def test_only_a_supervisor_has_them(self, reviewer):
        assert reviewer.call("PUT", "/controls/pause").status_code == 403
        assert self.override(reviewer, limit=700).status_code == 403
        assert not Control.objects.exists()
