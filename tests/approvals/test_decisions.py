import json
from datetime import timedelta

import pytest

from agent import runs
from agent.models import Run
from approvals import sweeper
from approvals.models import Approval, AuditEntry
from rebooking.travel.models import SeatClaim
from tests.support.api import Api
from tests.support.scripts import add_hotel, rebook
from tests.support.stories import ask, charges, drain, flights, park


def outcome(approval):
    return Approval.objects.get(pk=approval.pk).outcome


def test_the_first_answer_wins(parked, reviewer, supervisor):
    assert reviewer.approve(parked).status_code == 200
    assert supervisor.reject(parked).status_code == 409
    assert reviewer.approve(parked).status_code == 409
    drain()

    assert (outcome(parked), charges()) == ("approved", [620])


def test_a_rejection_buys_nothing_and_tells_the_model_why(parked, model, operator, reviewer):
    reviewer.reject(parked, note="economy only")
    drain()

    run = operator.run(parked.run_id)
    assert (run["state"], run["outcome"]) == ("completed", "rejected")
    assert (flights(), charges(), SeatClaim.objects.count()) == (["FL-300"], [], 0)
    refusal = model.results[-1]
    assert refusal.status == "refused"
    assert "economy only" in refusal.result
    assert "Do not try this call again" in refusal.result


def test_a_decision_is_audited_with_who_what_and_where_from(parked, reviewer):
    body = {"approved": True, "note": "Last seat today"}
    reviewer.post(f"/approvals/{parked.pk}", body, **{"User-Agent": "desk/1.0"})

    entry = AuditEntry.objects.get(action="approval.approved")
    assert (entry.user, entry.tool, entry.amount) == (reviewer.user, "rebook", 620)
    asked = json.loads(AuditEntry.objects.get(action="approval.requested").detail.values)
    assert asked["arguments"] == {"booking_ref": "BK-1002", "flight_id": "FL-301"}
    detail = entry.detail
    assert (detail.note, detail.address, detail.user_agent) == (
        body["note"],
        "127.0.0.1",
        "desk/1.0",
    )
    assert "Last seat" not in entry.data


@pytest.mark.parametrize(("seconds", "status", "bought"), [(599, 200, [620]), (600, 409, [])])
def test_the_deadline_holds_without_a_sweeper(parked, reviewer, clock, seconds, status, bought):
    clock.move_to(parked.expires_at + timedelta(seconds=seconds - 600), tick=False)

    assert reviewer.approve(parked).status_code == status
    drain()

    assert charges() == bought
    assert outcome(parked) == ("approved" if bought else "expired")


def test_an_expiry_ends_the_run_without_the_model(parked, model, operator, clock):
    asked = len(model.prompts)
    clock.shift(601)

    sweeper.sweep()
    drain()

    run = operator.run(parked.run_id)
    assert (run["state"], run["outcome"]) == ("completed", "expired")
    assert run["reply"]
    assert len(model.prompts) == asked
    assert SeatClaim.objects.count() == 0


def test_after_an_expiry_the_traveller_may_ask_again(parked, model, operator, clock):
    clock.shift(601)
    sweeper.sweep()
    drain()

    conversation = str(Run.objects.get().conversation_id)
    again = ask(operator, model, rebook("FL-301"), conversation=conversation)

    assert again["state"] == "pending_approval"


def test_time_parked_is_not_working_time(parked, operator, reviewer, clock):
    clock.shift(400)
    sweeper.sweep()

    reviewer.approve(parked)
    drain()

    assert (operator.run(parked.run_id)["state"], charges()) == ("completed", [620])


def test_waking_a_parked_run_runs_nothing(parked, model, operator):
    asked = len(model.prompts)

    runs.wake(parked.run_id)
    drain()

    assert operator.run(parked.run_id)["state"] == "pending_approval"
    assert (len(model.prompts), Approval.objects.count(), charges()) == (asked, 1, [])


def test_resending_a_decision_does_not_reach_the_next_request(parked, model, operator, reviewer):
    model.will(add_hotel("HTL-JFK", nights=2))
    reviewer.approve(parked)
    drain()

    assert reviewer.approve(parked).status_code == 409
    drain()

    assert operator.run(parked.run_id)["pendingApproval"]["amount"] == 420
    assert charges() == [620]


def test_a_client_withdraws_its_own_request_only(parked, model, operator, reviewer):
    path, asked = f"/approvals/{parked.pk}/withdraw", len(model.prompts)
    assert Api("other", "client").post(path).status_code == 404

    assert operator.post(path).json()["outcome"] == "withdrawn"
    drain()

    assert reviewer.approve(parked).status_code == 409
    assert operator.run(parked.run_id)["state"] == "completed"
    assert (charges(), SeatClaim.objects.count(), len(model.prompts)) == ([], 0, asked)


def test_a_deadline_is_extended_a_bounded_number_of_times(parked, reviewer, clock):
    statuses = [reviewer.post(f"/approvals/{parked.pk}/extend").status_code for _ in range(3)]
    clock.shift(1700)
    sweeper.sweep()

    assert statuses == [200, 200, 409]
    assert AuditEntry.objects.filter(action="approval.extended").count() == 2
    assert reviewer.approve(parked).status_code == 200


class TestEdits:
    def test_the_new_request_needs_its_own_decision(self, demo, model, operator, reviewer):
        first = park(operator, model, add_hotel("HTL-JFK", nights=2))

        response = reviewer.edit(first, hotel_id="HTL-JFK", nights=1)
        drain()

        new = response.json()
        assert (response.status_code, new["outcome"], new["amount"]) == (201, "pending", 210)
        assert (outcome(first), charges()) == ("modified", [])
        assert operator.run(first.run_id)["pendingApproval"]["approvalId"] == new["approvalId"]

        reviewer.post(f"/approvals/{new['approvalId']}", {"approved": True})
        drain()
        assert charges() == [210]

    def test_the_seat_held_moves_with_the_edit(self, parked, reviewer):
        reviewer.edit(parked, flight_id="FL-302")

        assert list(SeatClaim.objects.values_list("flight_id", flat=True)) == ["FL-302"]

    def test_the_first_choice_is_refused_afterwards(self, parked, model, reviewer):
        reviewer.edit(parked, flight_id="FL-302")
        model.will(rebook("FL-301"))
        reviewer.approve(Approval.objects.get(outcome="pending"))
        drain()

        assert (flights(), charges(), Approval.objects.count()) == (["FL-302"], [710], 2)
        assert [call.status for call in model.results[-2:]] == ["ok", "refused"]
        assert "FL-302" in model.results[-2].result

    def test_an_edit_cannot_pass_the_editors_ceiling(self, parked, supervisor):
        junior = Api("junior", "reviewer", ceiling=700)
        junior.edit(parked, flight_id="FL-302")
        dearer = Approval.objects.get(outcome="pending")

        assert junior.approve(dearer).status_code == 403
        assert supervisor.approve(dearer).status_code == 200

    @pytest.mark.parametrize(
        ("arguments", "status"),
        [
            ({"flight_id": "FL-301"}, 400),
            ({"flight_id": 302}, 400),
            ({"flight_id": "FL-302\0"}, 400),
            ({"flight_id": "FL-302", "price": 1}, 400),
            ({"flight_id": "FL-201", "booking_ref": "BK-1001"}, 400),
            ({}, 400),
            ({"flight_id": "FL-201"}, 409),
        ],
    )
    def test_a_bad_edit_leaves_the_request_as_it_was(self, parked, reviewer, arguments, status):
        assert reviewer.edit(parked, **arguments).status_code == status
        assert (outcome(parked), Approval.objects.count()) == ("pending", 1)


class TestAuthority:
    @pytest.mark.parametrize(("ceiling", "status"), [(619, 403), (620, 200)])
    def test_a_ceiling(self, parked, ceiling, status):
        assert Api("junior", "reviewer", ceiling=ceiling).approve(parked).status_code == status

    def test_anyone_in_the_queue_may_say_no(self, parked):
        assert Api("junior", "reviewer", ceiling=1).reject(parked).status_code == 200

    def test_an_unpriced_call_needs_someone_without_a_ceiling(
        self, demo, model, operator, reviewer
    ):
        unpriced = park(operator, model, rebook("FL-999"))

        assert Api("senior", "reviewer", ceiling=10**6).approve(unpriced).status_code == 403
        assert reviewer.approve(unpriced).status_code == 200
        drain()
        assert (operator.run(unpriced.run_id)["state"], charges()) == ("completed", [])

    def test_whoever_asked_never_decides(self, parked):
        same_person = Api("operator", "supervisor")

        assert same_person.approve(parked).status_code == 403
        assert same_person.reject(parked).status_code == 403
        assert same_person.edit(parked, flight_id="FL-302").status_code == 403

    def test_a_queue_is_for_its_reviewers_and_for_supervisors(
        self, demo, model, operator, reviewer, supervisor, use_policy
    ):
        use_policy('queue = "long-haul"')
        approval = park(operator, model)

        assert reviewer.get("/approvals").json() == []
        assert reviewer.approve(approval).status_code == 403
        assert len(Api("member", "reviewer", queues=["long-haul"]).get("/approvals").json()) == 1
        assert supervisor.approve(approval).status_code == 200

    @pytest.mark.parametrize(("second", "bought"), [("approve", [620]), ("reject", [])])
    def test_two_people(
        self, demo, model, operator, reviewer, supervisor, use_policy, second, bought
    ):
        use_policy("two_people_above = 619.99")
        approval = park(operator, model)

        assert reviewer.approve(approval).json()["outcome"] == "pending"
        assert reviewer.approve(approval).status_code == 409
        drain()
        assert charges() == []

        getattr(supervisor, second)(approval)
        drain()
        assert charges() == bought
