"""What must be true of the rows at every moment, whatever has happened."""

from collections import Counter

from django.db.models import Sum

from agent.models import Run, ToolCall
from approvals import policy
from approvals.audit import chain
from approvals.models import Approval, AuditEntry
from rebooking.travel.models import Change, Flight, RoomClaim, SeatClaim


def check_rules():
    approvals = {approval.pk: approval for approval in Approval.objects.all()}
    changes = list(Change.objects.all())
    done = {pk: one for pk, one in approvals.items() if one.use == "done" and one.rule != "batch"}

    # Each purchase has its own allowance, for that offer and at least that amount.
    assert sorted(change.approval_id for change in changes) == sorted(done)
    automatic = Counter()
    for change in changes:
        approval = done[change.approval_id]
        assert approval.outcome in ("auto", "approved")
        assert approval.offer_id == (change.hotel_id or "+".join(change.new_flight_ids))
        assert (approval.subject, approval.currency) == (change.booking_id, change.currency)
        assert change.amount == approval.amount or change.amount < approval.amount
        automatic[change.booking_id] += (change.amount or 0) * (approval.outcome == "auto")
    assert max(automatic.values(), default=0) <= policy.current().limit.amount

    # Nothing is replaced twice, and no flight is oversold.
    replaced = [(one.subject, name) for one in done.values() for name in one.replaces]
    assert len(replaced) == len(set(replaced))
    for flight in Flight.objects.annotate(claimed=Sum("claims__seats")).filter(claimed__gt=0):
        assert flight.claimed <= flight.seats

    live = {pk for pk, a in approvals.items() if a.is_pending or a.is_usable or a.use == "started"}
    for claims in (SeatClaim, RoomClaim):
        assert (
            set(claims.objects.filter(sold_at=None).values_list("approval_id", flat=True)) <= live
        )

    _check_decisions(approvals)

    # A finished run leaves nothing open, and one that bought did not fail.
    for run in Run.objects.exclude(finished_at=None):
        own = {pk for pk, approval in approvals.items() if approval.run_id == run.pk}
        assert not own & live
        assert run.reply
        assert run.state == "completed" or not own & done.keys()
    assert not ToolCall.objects.filter(status="open", message__run__finished_at__isnull=False)


def _check_decisions(approvals):
    entries = list(AuditEntry.objects.order_by("pk"))
    logged = Counter((entry.approval_id, entry.action) for entry in entries)
    for pk, approval in approvals.items():
        action = {"pending": "requested", "auto": "allowed"}.get(approval.outcome, approval.outcome)
        if approval.rule == "part" and action == "approved":
            action = "granted"
        is_offered = approval.is_pending and approval.kind == "consent"
        assert logged[pk, "consent.requested" if is_offered else f"approval.{action}"] == 1
        assert logged[pk, "call.done"] == (approval.use == "done")
        if action in ("approved", "rejected", "modified"):
            assert approval.decided_at <= approval.expires_at
            assert approval.decided_by_id not in (None, approval.requested_by_id)

    # No means no, until it is lifted.
    frozen = set()
    for entry in entries:
        if entry.action == "approval.rejected":
            frozen.add(entry.subject)
        elif entry.action == "rejection.lifted":
            frozen.discard(entry.subject)
        elif entry.action == "call.started" and entry.outcome == "auto":
            assert entry.subject not in frozen
    assert chain.verify().faults == []
