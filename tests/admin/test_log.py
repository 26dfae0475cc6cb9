from datetime import UTC, datetime
from uuid import uuid4

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from approvals import audit, guards
from approvals.actors import COMMAND
from approvals.audit import chain
from approvals.audit.search import Search
from approvals.models import AuditEntry
from tests.support.admin import LOG, signed_in, superuser
from tests.support.scripts import add_hotel
from tests.support.stories import ask, drain

NOTE = "<b>fine</b> by me"


@pytest.fixture
def auditor():
    return signed_in("auditor", "auditor")


@pytest.fixture
def decided(parked, reviewer):
    reviewer.approve(parked, note=NOTE)
    drain()
    return parked


def found(client, **query):
    return [line.entry for line in client.get(LOG, query).context["lines"]]


def test_nobody_can_write_to_the_log(decided):
    root, entry = superuser(), AuditEntry.objects.last()
    before = list(AuditEntry.objects.values())

    assert root.get(f"{LOG}{entry.pk}/change/").status_code == 200
    assert root.post(f"{LOG}{entry.pk}/change/", {"action": "x"}).status_code == 405
    assert root.post(LOG, {"action": "delete_selected"}).status_code == 405
    assert root.post(f"{LOG}{entry.pk}/delete/", {"post": "yes"}).status_code == 404
    assert root.post(f"{LOG}add/").status_code == 404
    assert list(AuditEntry.objects.values()) == before


def test_reading_needs_the_right(decided, auditor):
    staff = signed_in("clerk", "supervisor", is_staff=True)
    entry = AuditEntry.objects.last()
    for path in (LOG, f"{LOG}{entry.pk}/change/", f"{LOG}run/{decided.run_id}/"):
        assert [who.get(path).status_code for who in (auditor, staff, Client())] == [200, 403, 302]


def test_each_filter_narrows_the_log(decided, operator, model, auditor):
    ask(operator, model, add_hotel("HTL-BER"), booking="BK-1001")
    everything = found(auditor)

    def check(test, **query):
        assert [] != found(auditor, **query) == [e for e in everything if test(e)] != everything

    check(lambda e: e.subject == "BK-1002", q=" bk-1002 ")
    check(lambda e: e.run_id == decided.run_id, q=decided.run_id)
    check(lambda e: e.approval_id == decided.pk, q=decided.pk)
    check(lambda e: e.action == "approval.approved", reviewer="reviewer")
    check(lambda e: e.tool == "add_hotel", tool="add_hotel")
    check(lambda e: e.outcome == "pending", outcome="pending", tool="rebook")
    check(lambda e: not e.outcome, outcome="none")
    assert found(auditor, tool="add_hotel", outcome="pending") == []


def test_dates_take_whole_days(clock, auditor):
    for moment in ("01 23:59:59", "02 00:00:00", "02 23:59:59", "03 00:00:00"):
        clock.move_to(datetime.fromisoformat(f"2020-01-{moment}Z"))
        audit.record(moment, COMMAND)

    entries = found(auditor, since="2020-01-02", until="2020-01-02")
    assert [entry.action for entry in entries] == ["02 23:59:59", "02 00:00:00"]


def test_pages_miss_nothing_and_cost_the_same(auditor):
    at = datetime.now(UTC)
    AuditEntry.objects.bulk_create(
        AuditEntry(at=at, data="{}", user=auditor.user) for _ in range(120)
    )
    seen, costs, query = [], [], {}
    while query != {"before": None}:
        with CaptureQueriesContext(connection) as queries:
            page = auditor.get(LOG, query)
        seen += [line.entry for line in page.context["lines"]]
        costs.append(len(queries))
        query = {"before": page.context["last"]}
        assert not any("COUNT(" in q["sql"] or "OFFSET" in q["sql"] for q in queries)

    assert seen == list(AuditEntry.objects.order_by("-pk"))
    assert costs[1] == costs[2] == costs[0] + 1


@pytest.mark.parametrize(
    "query",
    [
        {"since": "soon"},
        {"since": "2020-01-02", "until": "2020-01-01"},
        {"reviewer": "nobody"},
        {"outcome": "maybe"},
        {"before": "9" * 30},
        {"q": "\0"},
    ],
)
def test_a_bad_search_says_why(auditor, query):
    response = auditor.get(LOG, query)
    assert (response.status_code, "errorlist" in response.text) == (400, True)


def test_a_timeline_tells_one_run_in_order(decided, auditor):
    page = auditor.get(f"{LOG}run/{decided.run_id}/")

    actions = [line.entry.action for line, _ in page.context["steps"]]
    assert actions == ["approval.requested", "approval.approved", "call.started", "call.done"]
    assert "&lt;b&gt;fine&lt;/b&gt;" in page.text
    assert auditor.get(f"{LOG}run/{uuid4()}/").status_code == 404


def test_the_chains_status(decided, auditor, clock):
    assert "Nothing is chained yet" in auditor.get(LOG).text
    assert "is a sweeper running" not in auditor.get(LOG).text
    clock.shift(120)
    assert "is a sweeper running" in auditor.get(LOG).text

    chain.seal_next()
    page = auditor.get(LOG).text
    assert "The newest seal holds" in page
    assert "Altered" not in page

    with guards.lifted():
        AuditEntry.objects.filter(action="call.done").update(amount=1, data="[")
        AuditEntry.objects.filter(action="call.started").delete()
    page = auditor.get(LOG).text
    assert "The newest seal does not hold" in page
    assert page.count("Altered") == 1


def test_a_trace_id_links_to_the_viewer(auditor, settings):
    settings.TRACE_URL = "https://traces.example.com/{trace_id}"
    entry = AuditEntry.objects.create(data="{}", trace_id="ab" * 16, run_id=uuid4())

    for path in (f"{entry.pk}/change/", f"run/{entry.run_id}/"):
        assert f'href="https://traces.example.com/{"ab" * 16}"' in auditor.get(LOG + path).text


@pytest.mark.parametrize(
    ("query", "index"),
    [
        ({"q": "BK-1", "tool": "rebook", "outcome": "auto"}, "audit_by_subject"),
        ({"reviewer": "auditor", "tool": "rebook", "outcome": "approved"}, "audit_by_user"),
        ({"tool": "rebook", "outcome": "expired"}, "audit_by_outcome"),
        ({"tool": "rare", "outcome": "auto"}, "audit_by_tool"),
    ],
)
def test_the_narrowest_filter_picks_the_index(auditor, query, index):
    search = Search(query)
    assert search.is_valid()
    if connection.vendor == "sqlite":  # PostgreSQL goes by its statistics.
        assert index in search.entries().explain()
    assert list(search.entries()) == []
