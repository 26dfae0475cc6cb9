"""What a line is at the gate, and what the gate's answers mean for it."""

from approvals.gate import Call
from approvals.models import Approval, Closed, Kind, Outcome, Use
from approvals.quotes import Quote
from rebooking.storm.models import Line
from rebooking.travel import AGENT

ENDINGS: dict[str, Line.Why] = {
    Outcome.REJECTED: Line.Why.REJECTED,
    Outcome.EXPIRED: Line.Why.UNANSWERED,
    Closed.TAKEN_BACK: Line.Why.DECLINED,
    Closed.SET_ASIDE: Line.Why.DECLINED,
    Closed.OVERTAKEN: Line.Why.OWN_CHOICE,
    Closed.TOO_LATE: Line.Why.SEAT_GONE,
    Closed.UNAVAILABLE: Line.Why.SEAT_GONE,
    Closed.DENIED: Line.Why.DENIED,
}


def call_of(line: Line) -> Call:
    arguments = {"booking_ref": line.booking_id, "flight_id": line.offer_id}
    return Call(AGENT, "rebook", {**arguments}, id=line.pk)


def terms(quote: Quote) -> str:
    """Stands for all that a line is bound to, but its price, which may fall."""
    return quote.model_copy(update={"amount": None}).terms


def follow(line: Line, approval: Approval) -> None:
    """Bring the line into step with its approval. The caller saves it."""
    line.approval = approval
    if approval.use == Use.DONE:
        line.state = Line.State.BOOKED
    elif approval.is_pending and approval.kind == Kind.CONSENT:
        line.state = Line.State.OFFERED
    elif approval.is_pending or approval.is_unspent:
        line.state = Line.State.ACCEPTED
    else:
        line.state = Line.State.SET_ASIDE
        line.why = ENDINGS.get(approval.closed_as or approval.outcome, Line.Why.CHANGED)
