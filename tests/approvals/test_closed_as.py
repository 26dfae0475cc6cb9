"""The upgrade reads why a call ended from the sentence that the first release stored."""

from importlib import import_module

from django.apps import apps
from django.utils import timezone

from approvals import gate
from approvals.models import Approval
from approvals.quotes import Quote

SET_ASIDE = "The traveller wrote something else instead of confirming."
OVERTAKEN = "Another request for the same thing was carried out first."
STORED = [
    ("set_aside", "withdrawn", "unused", {"note": SET_ASIDE}),
    ("taken_back", "withdrawn", "unused", {"note": "The traveller typed no."}),
    ("overtaken", "withdrawn", "unused", {"note": OVERTAKEN}),
    ("overtaken", "withdrawn", "failed", {"result": OVERTAKEN}),
    ("run_failed", "approved", "failed", {"result": "The run failed."}),
    ("unavailable", "auto", "failed", {"result": "Flight 301 is cancelled."}),
    ("tool_failed", "auto", "failed", {"result": "Declined.", "started_at": timezone.now()}),
    ("", "rejected", "unused", {"note": SET_ASIDE}),
    ("", "approved", "done", {"result": "The run failed."}),
]


def test_each_stored_sentence_becomes_its_value(db):
    quote, expected = Quote(subject="A-1", amount=10, currency="USD"), {}
    for closed_as, outcome, use, more in STORED:
        pk = gate.request(gate.Call("bank", "pay", {}), quote).pk
        Approval.objects.filter(pk=pk).update(outcome=outcome, use=use, **more)
        expected[pk] = closed_as

    import_module("approvals.migrations.0008_closed_as").fill(apps, None)

    assert dict(Approval.objects.values_list("pk", "closed_as")) == expected
