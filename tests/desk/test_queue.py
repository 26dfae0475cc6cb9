import re

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from agent import runs
from agent.models import Conversation
from approvals.models import Approval, Case
from tests.support.api import Api
from tests.support.desk import Desk, actions, page_of, refund, words
from tests.support.scripts import add_hotel, rebook
from tests.support.stories import drain, park


def listed(desk, **query):
    return re.findall(r"ORDER-\d+|BK-\d+", desk.reads(**query))


def test_a_row_says_who_what_and_why(parked, reviewer):
    page = Desk(reviewer).reads()
    for part in ("(1) Queue", "Jonas Lindqvist", "LHR–JFK", "Rebook FL-301"):
        assert part in page
    assert "$620 is $320 over the $300 limit." in page


def test_the_soonest_deadline_is_first_and_the_overdue_are_gone(reviewer, clock):
    first = refund("ORDER-1")
    clock.shift(10)
    refund("ORDER-2")
    desk = Desk(reviewer)
    assert listed(desk) == ["ORDER-1", "ORDER-2"]
    desk.decide(first, "extend")
    assert listed(desk) == ["ORDER-2", "ORDER-1"]
    clock.shift(601)
    assert listed(desk) == ["ORDER-1"]


def test_a_request_for_consent_waits_for_the_traveller_until_staff_record_it(demo, model, reviewer):
    model.will(rebook("FL-301"))
    runs.send(Conversation(agent="rebooking", subject="BK-1002", asks_consent=True), "Help")
    drain()
    desk = Desk(reviewer)
    assert "Nothing waiting" in desk.reads()

    desk.decide(Approval.objects.get(), "consent")

    assert listed(desk) == ["BK-1002"]
    assert actions(user=reviewer.user)[0] == "consent.given"


def test_search_and_filters(parked, operator, model):
    park(operator, model, add_hotel("HTL-BER", nights=3), booking="BK-1001")
    desk = Desk(Api("junior", "reviewer", ceiling=400))
    for text in ("lindq", "bk-1002", "lhr-jfk", "FL-301", "jonas jfk"):
        assert listed(desk, q=text) == ["BK-1002"]
    assert listed(desk, tool="add_hotel") == listed(desk, view="mine") == ["BK-1001"]
    assert "No matches" in desk.reads(q="%")
    assert listed(desk, view="decided") == []
    desk.decide(parked, "reject")
    assert listed(desk, view="decided") == ["BK-1002"]


def test_an_unknown_price_is_never_zero(reviewer):
    approval = refund(amount=None)
    for page in (Desk(reviewer).reads(), Desk(reviewer).reads(page_of(approval))):
        assert "No price" in page
        assert "$0" not in page


@pytest.mark.parametrize("path", ["", "?view=decided", "?q=order", "cases/", "insights/"])
def test_a_page_makes_as_many_queries_for_many_as_for_few(reviewer, path):
    def queries_after(numbers):
        with transaction.atomic():
            for number in numbers:
                refund(f"ORDER-{number}")
                reviewer.reject(refund(f"ORDER-9{number:03}"))
        with CaptureQueriesContext(connection) as captured:
            assert desk.client.get(f"/desk/{path}").status_code == 200
        return len(captured)

    desk = Desk(reviewer)
    assert queries_after(range(1)) == queries_after(range(1, 8))
    assert Case.objects.count() == 8


def test_a_long_queue_comes_in_pages(reviewer):
    with transaction.atomic():
        subjects = [refund(f"ORDER-{number}").subject for number in range(53)]
    desk = Desk(reviewer)
    assert "(53) Queue" in desk.reads()
    assert listed(desk) + listed(desk, page=2) == subjects


def test_several_are_totalled_first_and_then_each_is_checked(reviewer):
    small, other, large, taken = (refund(f"ORDER-{n}", n) for n in (310, 320, 900, 330))
    junior = Api("junior", "reviewer", ceiling=500)
    desk, ids = Desk(junior), [approval.pk for approval in (small, other, large, taken)]
    page = desk.reads("several/", id=ids)
    assert "Approve 3 for $960" in page
    assert "$900 is over your $500 ceiling" in page
    assert not actions(user=junior.user)

    reviewer.reject(taken)
    response = desk.post("several/", do="approve", approve=ids, note="Storm")

    outcomes = dict(Approval.objects.values_list("amount", "outcome"))
    assert outcomes == {310: "approved", 320: "approved", 900: "pending", 330: "rejected"}
    assert actions(user=junior.user, detail__note="Storm") == ["approval.approved"] * 2
    assert "Approved 2 requests for ORDER-310, ORDER-320." in words(response)
    assert "Not approved: ORDER-330. This request is already closed as rejected." in words(response)


def test_currencies_are_not_added_together(reviewer):
    ids = [refund("A").pk, refund("B", 95, "EUR").pk, refund("C", None).pk]
    assert "Approve 3 for $450 + €95 + 1 with no price" in Desk(reviewer).reads("several/", id=ids)
