import threading
from collections import deque
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace
from uuid import uuid4

import pytest
from django.db import connection

from agent import runs
from agent.models import Run
from approvals import decisions, expiry, gate, lifecycle, policy
from approvals.errors import Conflict
from approvals.models import Approval, AuditEntry, Budget
from approvals.quotes import Quote
from rebooking.travel.models import Change
from tests.support.api import Api
from tests.support.scripts import add_hotel, rebook
from tests.support.stories import at_once, charges, drain, park, strand

ENDINGS = ["approval.approved", "approval.rejected", "approval.expired"]


@pytest.fixture
def race(demo, model, operator, monkeypatch):
    """Eight reviewers and the sweeper on one new request. Returns who won, and the request."""
    refs = strand(100)
    actors = [Api(f"reviewer{number}", "reviewer").actor for number in range(8)]
    ways = [decisions.approve] * 5 + [decisions.reject] * 3

    # The request is overdue by the sweeper's clock and not by the reviewers', as across machines.
    sweeping = threading.local()
    overdue = property(lambda approval: approval.is_pending and hasattr(sweeping, "now"))
    monkeypatch.setattr(Approval, "is_overdue", overdue)

    def expire(approval_id):
        sweeping.now = True
        return expiry.expire(approval_id) and "expired"

    def answer(decide, actor, approval_id):
        try:
            return decide(approval_id, actor=actor).outcome
        except Conflict:
            return None

    racers = [expire, *(partial(answer, *pair) for pair in zip(ways, actors, strict=True))]

    def once(number, among=slice(None)):
        approval = park(operator, model, booking=refs[number])
        field = deque(racers[among])
        field.rotate(number)
        results = at_once(*(partial(racer, approval.pk) for racer in field))
        drain()
        return [won for won in results if won], Approval.objects.get(pk=approval.pk)

    return once


def test_a_hundred_races_each_have_one_outcome_and_at_most_one_charge(race):
    seen = set()
    for number in range(100):
        winners, approval = race(number)

        assert winners == [approval.outcome]
        assert AuditEntry.objects.filter(approval_id=approval.pk, action__in=ENDINGS).count() == 1
        assert charges(approval.subject) == [620] * (approval.outcome == "approved")
        seen.add(approval.outcome)
    assert len(seen) > 1
    assert not Run.objects.filter(finished_at=None).exists()


def test_the_race_is_lost_without_the_lock(race, monkeypatch):
    if connection.vendor == "sqlite":  # There, the transaction is the lock.
        monkeypatch.setattr(decisions, "transaction", SimpleNamespace(atomic=nullcontext))
    else:
        monkeypatch.setattr(
            lifecycle, "_lock_budget_of", lambda pk: Budget.objects.filter(approvals=pk)
        )

    approvers = slice(1, 6)
    assert any(len(race(number, approvers)[0]) > 1 for number in range(100))


def test_a_decision_made_the_instant_the_request_appears_is_not_lost(
    demo, model, operator, reviewer, monkeypatch
):
    """The flight is approved while the pass that asked for it is still at work on the hotel."""
    request = gate.request

    def approve_the_first_meanwhile(call, quote):
        if call.tool == "add_hotel":
            decisions.approve(Approval.objects.get().pk, actor=reviewer.actor)
        return request(call, quote)

    monkeypatch.setattr(gate, "request", approve_the_first_meanwhile)
    model.will([rebook("FL-301"), add_hotel("HTL-JFK", nights=2)])
    run = operator.say("Please help.", "BK-1002")
    drain()

    assert (operator.run(run)["state"], charges()) == ("pending_approval", [620])


def test_many_passes_on_one_run_buy_once(parked, reviewer):
    reviewer.approve(parked)

    at_once(*[partial(runs.advance, parked.run_id)] * 8)

    assert (Run.objects.get().passes, charges()) == (2, [620])


def test_two_approved_tabs_racing_to_buy(demo, model, operator, reviewer):
    tabs = [park(operator, model, rebook(flight)) for flight in ("FL-301", "FL-302")]
    for tab in tabs:
        reviewer.approve(tab)

    at_once(*(partial(runs.advance, tab.run_id) for tab in tabs))
    drain()

    assert Change.objects.count() == 1
    assert sorted(Approval.objects.values_list("outcome", flat=True)) == ["approved", "withdrawn"]


def test_a_cap_holds_across_subjects(supervisor, monkeypatch):
    monkeypatch.setattr(policy, "packaged", {"shop"})
    supervisor.call("PUT", "/controls/override", {"cap": 350, "durationSeconds": 600})

    def request():
        quote = Quote(subject=str(uuid4()), amount=100, currency="USD")
        return gate.request(gate.Call("shop", "rebook", {}), quote).outcome

    assert sorted(at_once(*[request] * 8)) == ["auto"] * 3 + ["pending"] * 5
