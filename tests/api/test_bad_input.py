from uuid import uuid4

import pytest

from agent.models import Message
from approvals.models import Approval, AuditEntry

NOBODY = uuid4()


def assert_refused(response, status, cause):
    assert (response.status_code, response["Content-Type"]) == (status, "application/problem+json")
    assert cause in response.json()["detail"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"message": " \n"}, 400, "blank"),
        ({"message": "x" * 4001}, 400, "4000"),
        ({"message": "x" * 2**20}, 400, "too long"),
        ({"message": "a\0b"}, 400, "not text"),
        ('{"message": "\\ud800"}', 400, "message"),
        ({"message": 5}, 400, "message"),
        ({}, 400, "message"),
        ({"message": "Hi", "booking_ref": "BK-1001"}, 400, "booking_ref"),
        ({"message": "Hi", "bookingRef": ["BK-1001"]}, 400, "bookingRef"),
        ({"message": "Hi", "bookingRef": "BK\0"}, 400, "bookingRef"),
        ({"message": "Hi", "bookingRef": "BK-9999"}, 404, "no such booking"),
        ({"message": "Hi", "conversationId": "nope"}, 404, "no such conversation"),
        ('{"message": ', 400, "not valid JSON"),
        (b"\xff\xfe\xfd", 400, "not valid JSON"),
        ("[" * 100_000, 400, "not valid JSON"),
        ("[]", 400, "body"),
        ("null", 400, "body"),
        ("", 400, "body"),
    ],
    ids=lambda value: repr(value)[:50],
)
def test_a_bad_message_starts_nothing(demo, operator, body, status, cause):
    assert_refused(operator.post("/runs", body), status, cause)
    assert not Message.objects.exists()


def test_a_bad_decision_decides_nothing(parked, reviewer):
    entries = AuditEntry.objects.count()
    for body, cause in [
        *(({"approved": value}, "approved") for value in ("true", "false", 1, 0, None, [])),
        ({}, "approved"),
        ({"approved": True, "note": "x" * 2001}, "2000"),
        ({"approved": True, "note": "\0"}, "not text"),
    ]:
        assert_refused(reviewer.post(f"/approvals/{parked.pk}", body), 400, cause)

    assert (Approval.objects.get().outcome, AuditEntry.objects.count()) == ("pending", entries)


@pytest.mark.parametrize("missing", [NOBODY, "nope", "%00"], ids=["uuid", "word", "nul"])
def test_unknown_ids(reviewer, missing):
    assert_refused(reviewer.get(f"/runs/{missing}"), 404, "no such run")
    assert_refused(reviewer.get(f"/approvals/{missing}"), 404, "no such approval")
    answer = reviewer.post(f"/approvals/{missing}", {"approved": True})
    assert_refused(answer, 404, "no such approval")
    assert reviewer.get(f"/bookings/{missing}").status_code in (400, 404)


@pytest.mark.parametrize(
    "query", ["outcome=maybe", "runId=5", f"after={NOBODY}"], ids=lambda q: q[:5]
)
def test_bad_filters(reviewer, query):
    assert_refused(reviewer.get(f"/approvals?{query}"), 400, query.split("=")[0])


def test_a_mistyped_path_filter_or_edit_is_named(parked, reviewer):
    assert_refused(reviewer.get("/approvals/"), 404, "slash")
    assert_refused(reviewer.get("/approvals?outcome=x"), 400, "outcome: Input should be 'pending'")
    typo = {"arguments": {**parked.arguments, "flight_id": "FL-999"}}
    assert_refused(reviewer.post(f"/approvals/{parked.pk}/edit", typo), 400, "no price")
    assert Approval.objects.get().is_pending
