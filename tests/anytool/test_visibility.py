"""A reviewer reads only their queues, and a token only its agents, by whatever way they ask."""

import json

import pytest
from django.core.management import CommandError, call_command

from approvals.models import Approval, AuditEntry
from tests.support.api import Api
from tests.support.browser import signed_in
from tests.support.scripts import add_hotel, rebook
from tests.support.stories import ask, drain

POLICY = """
tools.lookup_booking = { effect = "read", review = "never" }
tools.search_alternatives = { effect = "read", review = "never" }
tools.rebook = { effect = "spend", review = "always" }
tools.add_hotel = { effect = "spend", review = "always", queue = "hotels" }
"""
CALL = {"tool": "pay", "arguments": {}, "subject": "INV-1"}


@pytest.fixture
def hotels(use_policy):
    use_policy(POLICY, packaged_tools=False)
    return Api("hotels", "reviewer", queues=["hotels"])


def test_a_run_with_no_request_of_theirs_is_hidden(hotels, parked, reviewer):
    for path in (f"/runs/{parked.run_id}", f"/v1/responses/resp_{parked.run_id.hex}"):
        assert [one.get(path).status_code for one in (reviewer, hotels)] == [200, 404]


def test_another_queues_purchase_shows_nowhere(hotels, demo, model, operator, reviewer):
    run = ask(operator, model, [rebook("FL-301"), add_hotel("HTL-JFK")])
    flight, hotel = (Approval.objects.get(tool=tool) for tool in ("rebook", "add_hotel"))
    hotels.approve(hotel)
    drain()
    reviewer.approve(flight)
    drain()

    def readings(staff):
        response = f"/v1/responses/resp_{flight.run_id.hex}"
        paths = [f"/runs/{run['runId']}", response, "/changes", "/approvals?outcome=all"]
        file = signed_in(staff.user).get("/desk/changes.csv")
        return [*(staff.get(path).text for path in paths), b"".join(file).decode()]

    def told_of(approval, text):
        return approval.pk.hex in text.replace("-", "") or f'"{approval.tool}"' in text

    for text in readings(Api("auditor", "auditor")):
        assert (told_of(hotel, text), told_of(flight, text)) == (True, True)
    for text in readings(reviewer):
        assert (told_of(hotel, text), told_of(flight, text)) == (False, True)
    assert reviewer.run(run)["reply"] is None
    charges = hotels.get("/bookings/BK-1002").json()["charges"]
    assert [charge["approvalId"] for charge in charges] == [str(hotel.pk)]
    assert [line["kind"] for line in hotels.get("/changes").json()] == ["hotel"]
    assert len(operator.get("/changes").json()) == 2


def test_a_gate_clients_token_reaches_nothing_else(parked):
    limited = Api("operator", "client", agents=["operator"])
    response = {"model": "rebooking", "input": "Hello", "background": True}
    conversation = Api("operator", "client").run(parked.run_id)["conversationId"]

    answers = [
        limited.get("/bookings/BK-1002"),
        limited.get("/changes"),
        limited.post("/runs", {"message": "Hello"}),
        limited.post("/v1/responses", response),
        limited.get(f"/runs/{parked.run_id}"),
        limited.get(f"/v1/responses/resp_{parked.run_id.hex}"),
        limited.post("/runs", {"message": "Hello", "conversationId": conversation}),
        limited.post(f"/approvals/{parked.pk}/withdraw"),
    ]

    assert [answer.status_code for answer in answers] == [403] * 4 + [404] * 4
    assert limited.post("/gate/requests", CALL).json()["agent"] == "client:operator"


def test_an_agents_token_cannot_ask_the_gate_or_replay_anothers_key(demo, example, operator):
    example("shop")
    asked = operator.post("/gate/requests", CALL).json()
    key = {"Idempotency-Key": "one"}
    operator.post("/runs", {"message": "Hello", "agent": "shop"}, **key)
    limited = Api("operator", "client", agents=["rebooking"])

    assert limited.post("/gate/requests", CALL).status_code == 403
    assert limited.get(f"/gate/requests/{asked['requestId']}").status_code == 404
    assert limited.post("/runs", {"message": "Hello"}, **key).status_code == 409
    assert limited.post("/runs", {"message": "Hello"}).status_code == 202
    assert limited.get("/bookings/BK-1002").status_code == 200


def test_staff_tokens_can_be_limited_too(parked, declare):
    declare("[clients.payments]")
    limited = Api("boss", "supervisor", agents=["payments"])
    asked = Api("backend", "client", agents=["payments"]).post("/gate/requests", CALL).json()

    assert [one["approvalId"] for one in limited.get("/approvals").json()] == [asked["approvalId"]]
    assert limited.approve(parked).status_code == 403
    assert limited.call("DELETE", "/controls/pause").status_code == 403


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--agent=rebookin", "no agent or gate client rebookin"),
        ("--ceiling=1,000 EUR", "is not a ceiling"),
        ("--ceiling=5 XYZ", "not an ISO 4217"),
        ("--ceiling=5, 6 USD", "two ceilings in USD"),
    ],
)
def test_a_mistyped_option_issues_nothing(option, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("issue_token", "sam", "--role=client", option)

    assert not AuditEntry.objects.exists()


@pytest.mark.parametrize(("depth", "status"), [(64, 201), (65, 400), (400, 400), (50_000, 400)])
@pytest.mark.parametrize("place", ["arguments", "facts", "evidence"])
def test_deep_json_is_refused(operator, place, depth, status):
    body = {**CALL, place: "DEEP"} if place == "arguments" else {**CALL, "quote": {place: "DEEP"}}
    deep = '{"a":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"

    answer = operator.post("/gate/requests", json.dumps(body).replace('"DEEP"', deep))

    assert answer.status_code == status
    assert Approval.objects.count() == (status == 201)


def test_an_extension_keeps_its_note(parked, reviewer):
    reviewer.post(f"/approvals/{parked.pk}/extend", {"note": "Ringing the gate."})

    assert AuditEntry.objects.get(action="approval.extended").detail.note == "Ringing the gate."
