"""Which changes to an approval open a case or are told to reviewers. Most do neither."""

from approvals.actors import Actor
from approvals.conf import settings
from approvals.desk import cases
from approvals.models import Approval, Kind, Outcome, Why
from approvals.models.gate import BATCH, PART
from approvals.notifications import outbox


def on_changed(approval: Approval, action: str, actor: Actor, **_: object) -> None:
    if action == "approval.requested" and (settings.NOTIFY or settings.MAILERS):
        outbox.tell_reviewers(approval)
    elif why := _why(approval, action):
        cases.open_about(approval, why, actor)


def _why(approval: Approval, action: str) -> Why | None:
    if approval.rule in (BATCH, PART) or (approval.kind == Kind.CONSENT and not approval.run_id):
        return None  # Nobody asked for it, and whoever proposed it follows it up.
    match action:
        case "call.done" if approval.rule == "afterwards":
            return Why.AFTERWARDS
        case "call.failed" if approval.outcome == Outcome.APPROVED:
            return Why.GONE
        case "call.unknown":
            return Why.UNKNOWN
        case "approval.rejected" if not approval.is_advice:  # Advice is an answer to carry on with.
            return Why.REJECTED
        case "approval.expired":
            return Why.EXPIRED
    return None
