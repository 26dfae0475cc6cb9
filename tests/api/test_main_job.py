from approvals.models import AuditEntry
from tests.support.stories import charges, drain, flights


def test_a_small_rebooking_goes_through_at_once(demo, operator):
    run = operator.say("Put me on the cheapest flight", "BK-1001")
    drain()

    run = operator.run(run)
    assert (run["state"], run["outcome"], run["error"]) == ("completed", "auto", None)
    tools = [call["tool"] for call in run["toolCalls"]]
    assert tools == ["lookup_booking", "search_alternatives", "rebook"]
    assert operator.get("/bookings/bk-1001").json() == {
        "bookingRef": "BK-1001",
        "status": "rebooked",
        "passengers": 1,
        "flightIds": ["FL-201"],
        "hotelIds": [],
        "charges": [
            {"amount": 180, "currency": "USD", "approvalId": run["approvals"][0]["approvalId"]}
        ],
    }


def test_a_large_one_waits_for_a_reviewer(demo, operator, reviewer):
    run = operator.say("BK-1002 was cancelled. Get me on the earliest flight.")
    drain()

    assert operator.run(run)["state"] == "pending_approval"
    assert flights() == ["FL-300"]
    [card] = reviewer.get("/approvals").json()
    assert (card["bookingRef"], card["offerId"], card["amount"]) == ("BK-1002", "FL-301", 620)
    assert card["reason"] == "$620 is $320 over the $300 limit."

    answer = reviewer.post(f"/approvals/{card['approvalId']}", {"approved": True})
    drain()

    assert answer.json() == {
        "approvalId": card["approvalId"],
        "runId": run["runId"],
        "approved": True,
        "outcome": "approved",
        "runFailed": False,
    }
    assert operator.run(run)["state"] == "completed"
    assert (flights(), charges()) == (["FL-301"], [620])
    logged = AuditEntry.objects.filter(run_id=run["runId"]).order_by("pk")
    actions = ["approval.requested", "approval.approved", "call.started", "call.done"]
    assert [entry.action for entry in logged] == actions


def test_a_parked_run_outlives_its_server(demo, operator, reviewer, serve):
    server = serve()
    body = {"message": "The cheapest, please", "bookingRef": "BK-1002"}
    run_id = server.call(operator, "POST", "/runs", body).json()["runId"]
    card = server.run_until(operator, run_id, "pending_approval")["pendingApproval"]
    server.kill()

    server = serve()
    answer = server.call(reviewer, "POST", f"/approvals/{card['approvalId']}", {"approved": True})

    assert answer.status_code == 200
    run = server.run_until(operator, run_id, "completed")
    assert [approval["approvalId"] for approval in run["approvals"]] == [card["approvalId"]]
    assert charges() == [620]
    assert server.stop() == 0


def test_a_client_that_prefers_to_wait_needs_only_two_calls(demo, operator, reviewer, serve):
    server = serve()
    for user in (operator, reviewer):
        user.headers["Prefer"] = "wait=30"

    body = {"message": "The cheapest, please", "bookingRef": "BK-1002"}
    card = server.call(operator, "POST", "/runs", body).json()["pendingApproval"]
    answer = server.call(reviewer, "POST", f"/approvals/{card['approvalId']}", {"approved": True})

    assert (answer.json()["run"]["state"], charges()) == ("completed", [620])


def test_a_wait_that_runs_out_answers_as_usual(demo, operator):
    answer = operator.post("/runs", {"message": "Hello"}, Prefer="wait=1")

    assert (answer.status_code, answer.json()["state"]) == (202, "running")
