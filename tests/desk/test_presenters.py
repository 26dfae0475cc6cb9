"""The desk knows an agent only through its presenter."""

import re

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from approvals import presenters
from approvals.desk import warnings
from approvals.errors import Unavailable
from approvals.models import Approval, Case
from rebooking.travel import pricing
from rebooking.travel.models import Flight, Hotel
from tests.support.browser import check_accessible
from tests.support.desk import Desk, page_of, refund
from tests.support.stories import strand
from tests.travel.world import hotel, request

TRAVEL = re.compile(r"travel|book|flight|hotel|trip|passenger|plane", re.IGNORECASE)


def test_with_no_airline_no_page_speaks_of_travel(serve, visit, supervisor):
    waiting, rejected = refund("ORDER-1", facts={"days": 3}), refund("ORDER-2")
    supervisor.reject(rejected)
    page = visit(serve(TRAVEL="false"), None, user=supervisor.user)
    desk = ["", "?view=decided", page_of(waiting), page_of(rejected), f"several/?id={waiting.pk}"]
    desk += ["cases/", f"cases/{Case.objects.get().pk}/", "insights/"]
    for path in [f"/desk/{path}" for path in desk] + ["/accounts/login/"]:
        assert page.goto(path).status == 200
        assert not TRAVEL.findall(page.content()), path
    page.goto(f"/desk/{page_of(waiting)}")
    check_accessible(page)


def test_a_presenter_names_warns_and_adds_a_page(reviewer, monkeypatch):
    class Shop(presenters.Presenter):
        def label(self, approval):
            return super().label(approval)._replace(who="Corner shop")

        def warnings(self, approvals):
            gone = presenters.RequestWarning(presenters.About.GONE, "Already refunded.")
            return [(approval, gone) for approval in approvals]

    monkeypatch.setattr(presenters, "_by_agent", dict(presenters._by_agent))
    monkeypatch.setattr(presenters, "_sites", [])
    link = presenters.Link("Returns", "desk:insights", "chart")
    presenters.register(Shop(), "shop", presenters.Site(pages=[link]))
    approval = refund()

    for path in ("", page_of(approval)):
        page = Desk(reviewer).reads(path)
        assert all(part in page for part in ("Corner shop", "Already refunded.", "Returns"))


def ask_for_flights_and_rooms(refs):
    with transaction.atomic():
        for ref in refs:
            request("FL-301", ref)
            request("DEAR", ref, nights=2)


@pytest.fixture
def stranded(demo):
    """Exactly enough seats and rooms, so that a request's own holds must count as free."""
    hotel("DEAR", "LHR", rooms=6, price=400)
    return strand(6)


def test_a_queue_of_trips_makes_as_many_queries_for_many_as_for_few(stranded, reviewer):
    def queries_after(refs):
        ask_for_flights_and_rooms(refs)
        with CaptureQueriesContext(connection) as captured:
            desk.reads()
        return len(captured)

    desk = Desk(reviewer)
    assert queries_after(stranded[:1]) == queries_after(stranded[1:])
    assert "(12) Queue" in desk.reads()


@pytest.mark.parametrize(
    ("flight", "room", "expected"),
    [
        ({}, {}, []),
        ({"seats": 5}, {"rooms": 5}, ["gone"]),
        ({"price": 999}, {"price": 999}, ["changed"]),
    ],
)
def test_a_page_of_warnings_agrees_with_each_quote(stranded, flight, room, expected):
    ask_for_flights_and_rooms(stranded)
    Flight.objects.filter(pk="FL-301").update(**flight)
    Hotel.objects.filter(pk="DEAR").update(**room)

    found = warnings.of(list(Approval.objects.all()))

    assert len(found) == 12
    for approval, its in found.items():
        try:
            fresh = pricing.quote(approval.tool, approval.arguments, approval.pk)
            alone = [] if approval.quote.covers(fresh) else ["changed"]
        except Unavailable:
            alone = ["gone"]
        assert [warning.about for warning in its] == alone == expected
