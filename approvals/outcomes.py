"""How each way that a call can end is worded, for each kind of reader."""

from typing import NamedTuple

from approvals.models import Approval, Kind, Outcome, Use
from approvals.models.gate import ALLOWED

NEVER_AGAIN = "It was not carried out. Do not try this call again."


class Words(NamedTuple):
    desk: str
    tone: str
    model: str
    client: str
    """Why a gate client cannot claim it."""
    person: str
    """For the person whom the agent serves, who never reads a reviewer's note."""


TABLE: dict[Outcome | Use, Words] = {
    Outcome.REJECTED: Words(
        desk="Rejected",
        tone="error",
        model=f"Refused: a reviewer rejected this call. {NEVER_AGAIN} {{their_note}}",
        client="A reviewer rejected it. {their_quoted_note}",
        person="A reviewer declined {what}.",
    ),
    Outcome.EXPIRED: Words(
        desk="Expired",
        tone="warning",
        model=f"Refused: nobody answered in time. {NEVER_AGAIN}",
        client="Nobody answered in time.",
        person="{who} in time about {what}.",
    ),
    Outcome.WITHDRAWN: Words(
        desk="Withdrawn",
        tone="",
        model=f"Refused: the request was withdrawn. {NEVER_AGAIN} {{why}}",
        client="It was withdrawn. {why}",
        person="The request for {what} was withdrawn.",
    ),
    Outcome.MODIFIED: Words(
        desk="Swapped",
        tone="",
        model="A reviewer changed this call.",
        client="A reviewer changed it.",
        person="A reviewer suggested something else in place of {what}.",
    ),
    Use.DONE: Words(
        desk="Carried out",
        tone="success",
        model="{why}",
        client="Its allowance has already been claimed.",
        person="{what} was carried out.",
    ),
    Use.FAILED: Words(
        desk="{allowed}, but it was not carried out",
        tone="warning",
        model="{why}",
        client="Its allowance has ended: {why}",
        person="We could not get {what}.",
    ),
    Use.UNKNOWN: Words(
        desk="{allowed}, result unknown",
        tone="warning",
        model="Nobody knows yet if this was carried out. A person will check.",
        client="Its allowance has already been claimed.",
        person="We do not know yet if {what} was carried out. A person will check.",
    ),
}


def ending(approval: Approval) -> Outcome | Use | None:
    """Its key in `TABLE`. None while it waits, or is allowed and has no result yet."""
    end = Use(approval.use) if approval.outcome in ALLOWED else Outcome(approval.outcome)
    return end if end in TABLE else None


def words(approval: Approval, what: str = "it") -> Words:
    """Its row of `TABLE`, filled in. A call with no result yet reads as unknown."""
    note = approval.note
    blanks = {
        "what": what,
        "why": approval.result if approval.outcome in ALLOWED else approval.result or note,
        "their_note": note and f"Their note: {note}",
        "their_quoted_note": note and f"Their note: “{note}”",
        "who": "We did not hear from you" if approval.kind == Kind.CONSENT else "Nobody answered",
        "allowed": "Approved" if approval.outcome == Outcome.APPROVED else "Allowed",
    }
    row = TABLE[ending(approval) or Use.UNKNOWN]
    return Words._make(text.format_map(blanks).strip() for text in row)
