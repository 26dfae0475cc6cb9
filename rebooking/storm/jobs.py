"""The storm's background work, and the changes at the gate that set it off."""

from contextlib import suppress
from uuid import UUID

from django.db.models import QuerySet

from approvals import signals as gate_signals
from approvals import statements, sweeper
from approvals.background import dispatch
from approvals.models import Approval, Outcome, Use
from approvals.models.gate import ALLOWED, BATCH
from rebooking.storm import (
    dead_offers,
    free_seats,
    leases,
    lines,
    running,
    signals,
    solving,
    waiting_list,
)
from rebooking.storm.models import Line, Plan
from rebooking.storm.plans import HOLD_SECONDS
from rebooking.travel import AGENT
from rebooking.travel.purchases import Purchase

DECIDED = {
    "approval.approved": Plan.State.RUNNING,
    "approval.rejected": Plan.State.REJECTED,
    "approval.withdrawn": Plan.State.REJECTED,
    "approval.expired": Plan.State.EXPIRED,
}


def install() -> None:
    gate_signals.changed.connect(on_approval_changed)
    signals.plan_started.connect(on_plan_started)
    sweeper.register(submit_due)
    sweeper.register(sweeper.for_each(dead_offers.find, dead_offers.take_back))
    sweeper.register(free_seats.Watch())


def advance_plan(plan_id: UUID) -> None:
    """Solve it or carry it out, whichever is due."""
    if lease := leases.take(plan_id):
        try:
            with suppress(leases.Lost):
                is_solving = lease.plan.state == Plan.State.SOLVING
                (solving.solve if is_solving else running.carry_out)(lease)
        finally:
            lease.release()


def buy_line(line_id: UUID) -> None:
    """For an offer that was accepted, and then allowed."""
    for approval in Approval.objects.filter(call_id=line_id, outcome__in=ALLOWED, use=Use.UNUSED):
        Purchase(approval.pk, approval.tool, approval.arguments).attempt()


def submit_due() -> None:
    """Whatever lost its hint or its process."""
    dispatch.remind(advance_plan, leases.due(), "batch")
    dispatch.remind(buy_line, lines_to_buy(), "resume")


@statements.query
def lines_to_buy() -> QuerySet[Line, UUID]:
    accepted = Line.objects.filter(state=Line.State.ACCEPTED, approval__outcome__in=ALLOWED)
    return accepted.values_list("pk", flat=True)


def on_plan_started(plan: Plan, **_: object) -> None:
    dispatch.submit(advance_plan, plan.pk, "batch")


def on_approval_changed(approval: Approval, action: str, **_: object) -> None:
    if approval.agent != AGENT or approval.run_id:
        return
    if approval.rule == BATCH and action in DECIDED:
        Plan.objects.filter(approval=approval).update(state=DECIDED[action])
        if approval.outcome == Outcome.APPROVED:
            dispatch.submit(advance_plan, approval.call_id, "batch")
    elif approval.asks_consent and not _is_followed_up(approval, action):
        _follow_offer(approval)


def _is_followed_up(approval: Approval, action: str) -> bool:
    """Whoever makes an offer stores its line, and a request that is replaced has a successor."""
    if action == "consent.requested":
        return not approval.revision
    return action in ("approval.modified", "call.requoted")


def _follow_offer(approval: Approval) -> None:
    if not (line := Line.objects.select_related("plan").filter(pk=approval.call_id).first()):
        return
    before = (line.state, line.offer_id)
    lines.follow(line, approval)
    line.offer_id, line.amount = approval.offer_id, approval.amount  # A reviewer may swap it.
    line.summary = approval.evidence.get("summary", "")
    statements.save(line, "state", "why", "approval", "offer_id", "amount", "summary")
    if approval.is_usable:
        dispatch.submit(buy_line, line.pk, "resume")
    elif line.state != Line.State.ACCEPTED and (line.state, line.offer_id) != before:
        waiting_list.update([line], line.plan.hold_seconds if line.plan else HOLD_SECONDS)
        signals.lines_settled.send(Line, lines=[line])
