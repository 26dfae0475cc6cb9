"""Ticketing reports what became of each change."""

import pytest

from approvals.models import Case, Cause
from approvals.sweeper import sweep
from rebooking.travel import trips, wording
from rebooking.travel.models import Flight
from tests.support.api import Api
from tests.support.desk import Desk, actions
from tests.support.rules import check_rules
from tests.travel.world import buy

REF, ADA = "BK-1001", "bk-1001@example.com"


@pytest.fixture
def report(demo, smtp, clock):
    """`report(approval, status)` returns the mail that Ada then gets."""
    feed = Api("ticketing", "feed")

    def run(approval, status, **more):
        smtp.messages.clear()
        answer = feed.post(f"/changes/{approval.pk}", {"status": status, **more})
        assert answer.json()["status"] == status
        clock.shift(60)
        sweep()
        return [message.get_content() for message in smtp.to(ADA)]

    return run


def test_a_ticket_troubles_nobody(report, operator):
    bought = buy("FL-201", REF)

    assert report(bought, "ticketed", reference="125-1") == report(bought, "ticketed") == []

    assert operator.get(f"/changes/{bought.pk}").json()["reference"] == "125-1"
    assert (actions(action__startswith="change."), Case.objects.count()) == (["change.ticketed"], 0)
    check_rules()


def test_a_failure_is_told_once_and_so_is_its_mending(report, reviewer):
    bought = buy("FL-201", REF)

    [mail] = report(bought, "failed")
    assert "could not issue the ticket" in mail
    assert "You are on" not in mail
    assert "Ticketing failed" in Desk(reviewer).reads("cases/")
    assert (report(bought, "failed"), Cause.objects.count()) == ([], 1)

    [mail] = report(bought, "ticketed")
    assert "You are on FL-201" in mail
    assert Case.objects.get().closed_at


def test_a_late_failure_of_a_flight_given_up_is_for_staff_alone(report):
    Flight.objects.update(price=1)
    first = buy("FL-201", REF)
    buy("FL-202", REF, instead_of="FL-201")

    assert report(first, "failed") == []

    assert (Case.objects.count(), wording.failures(trips.load(REF))) == (1, [])


def test_a_room_that_could_not_be_reserved_can_be_replaced(report):
    first = buy("HTL-LHR", REF, nights=1)
    [mail] = report(first, "failed")
    assert "the hotel is not expecting you" in mail

    buy("HTL-LHR", REF, nights=1)
    assert wording.failures(trips.load(REF)) == []

    report(first, "ticketed")
    assert list(Cause.objects.values_list("why", flat=True)) == ["ticketing", "late"]


def test_only_a_feed_reports_and_only_on_a_change(demo, operator, parked):
    feed, bought = Api("ticketing", "feed"), buy("FL-201", REF)

    assert operator.post(f"/changes/{bought.pk}", {"status": "failed"}).status_code == 403
    assert feed.post(f"/changes/{bought.pk}", {"status": "lost"}).status_code == 400
    for missing in (parked.pk, "nonsense"):
        assert feed.post(f"/changes/{missing}", {"status": "failed"}).status_code == 404
    assert [line["approvalId"] for line in feed.get("/changes").json()] == [str(bought.pk)]
