"""What the airline adds after a change to a request or a run. Each runs in that transaction."""

from django.conf import settings
from django.db.models import Q, QuerySet

from agent.models import Run
from approvals import statements
from approvals.actors import TRAVELLER, Actor
from approvals.desk import cases
from approvals.models import Approval, Case, Use, Why
from rebooking.assistant.receipts import is_swap
from rebooking.travel import AGENT, trips
from rebooking.travel.desk import mail
from rebooking.travel.desk.reasons import TravelWhy

ENDINGS = {"rebook": "The traveller was rebooked.", "refund_booking": "The traveller was refunded."}
# A new flight or a refund is all that these ask for. Any other reason needs a person.
MET_BY_REBOOKING = (
    *(Why.REJECTED, Why.EXPIRED, Why.GONE, Why.FAILED, Why.UNKNOWN),
    *(TravelWhy.DECLINED, TravelWhy.STRANDED),
)


def on_approval_changed(approval: Approval, action: str, actor: Actor, **_: object) -> None:
    if approval.agent != AGENT:
        return
    if action == "approval.withdrawn" and actor.kind == TRAVELLER.kind and is_swap(approval):
        cases.open_about(approval, TravelWhy.DECLINED, actor)
    elif action == "call.done" and approval.tool in ENDINGS:
        for case in _lock_open(approval.subject):
            if not _outlasts_rebooking(case):
                cases.close_locked(case, actor, ENDINGS[approval.tool])


def on_run_changed(run: Run, **_: object) -> None:
    if settings.MAILERS and run.finished_at and run.reply and run.conversation.agent == AGENT:
        mail.tell_outcome(run)


@statements.query
def _lock_open(ref: str) -> QuerySet[Case]:
    return Case.objects.select_for_update().filter(agent=AGENT, key=ref, closed_at=None)


def _outlasts_rebooking(case: Case) -> bool:
    if case.claimed_by_id or case.has_chat or case.unread_since:
        return True
    to_check = ~Q(why__in=MET_BY_REBOOKING) | Q(approval__use=Use.UNKNOWN)
    to_check |= Q(approval__tool__in=["add_hotel", "cancel_hotel"])  # A flight settles no bed.
    # The purchase's transaction is still open, so the new legs are there to be read.
    return case.causes.filter(to_check).exists() or bool(trips.load(case.subject).disrupted)
