"""An approval in the desk's words. One from an agent that has no bookings is shown as it is."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from approvals.actors import Actor
from approvals.errors import Forbidden
from approvals.models import Approval, Kind, Outcome, Use
from approvals.money import money
from rebooking.travel import AGENT, wording


class State(NamedTuple):
    words: str
    tone: str


class Action(NamedTuple):
    icon: str
    noun: str
    verb: str
    done: str
    gone: str


ACTIONS = {
    "rebook": Action("plane", "Rebook", "rebook", "Rebooked", "the seat had gone"),
    "add_hotel": Action("bed", "Hotel", "book", "Hotel booked", "the room had gone"),
}


class Advice(NamedTuple):
    noun: str
    yes: str
    no: str
    given: str
    refused: str
    field: str
    readers: str


ADVICE = {
    Kind.QUESTION: Advice(
        "Question",
        "Send the answer",
        "I cannot say",
        "Answered",
        "Not answered",
        "Answer",
        "The agent reads your answer. It allows no call.",
    ),
    Kind.PLAN: Advice(
        "Plan",
        "Accept the plan",
        "Send it back",
        "Accepted",
        "Sent back",
        "Note",
        "The agent reads your note.",
    ),
}
CLOSED = {
    Outcome.REJECTED: State("Rejected", "error"),
    Outcome.EXPIRED: State("Expired", "warning"),
    Outcome.MODIFIED: State("Swapped", ""),
    Outcome.WITHDRAWN: State("Withdrawn", ""),
}


@dataclass
class Card:
    approval: Approval
    viewers: Iterable[str] = ()

    @cached_property
    def is_travel(self) -> bool:
        return self.approval.agent == AGENT and self.approval.tool in ACTIONS

    @cached_property
    def travel(self) -> dict[str, Any]:
        """The evidence and facts of a travel quote. Other agents' keys may mean anything."""
        return {**self.approval.evidence, **self.approval.facts} if self.is_travel else {}

    @property
    def who(self) -> str:
        return str(self.travel.get("traveller") or self.approval.subject)

    @property
    def asker(self) -> str:
        return "traveller" if self.is_travel else "user"

    @cached_property
    def advice(self) -> Advice | None:
        return ADVICE.get(Kind(self.approval.kind))

    @cached_property
    def action(self) -> Action:
        tool = self.approval.tool
        icon, noun = ("person", self.advice.noun) if self.advice else ("tool", tool)
        other = Action(icon, noun, f"run {tool}", "Carried out", "it was not carried out")
        return ACTIONS[tool] if self.is_travel else other

    @property
    def what(self) -> str:
        if legs := self.travel.get("legs"):
            return " + ".join(leg["number"] for leg in legs)
        if nights := self.travel.get("nights"):
            return f"at {self.travel['airport']}, {wording.count(nights, 'night')}"
        return self.approval.offer_id

    @property
    def gist(self) -> str:
        """For a list: the arguments of a request that is not for travel."""
        given = {} if self.is_travel else self.approval.arguments
        if self.advice:
            return _plain(given.get(self.approval.kind, ""))
        told = ((name, value) for name, value in given.items() if value != self.approval.subject)
        return ", ".join(f"{name}: {_plain(value)}" for name, value in told)

    @property
    def title(self) -> str:
        return f"{self.action.noun} {self.what}".strip()

    @property
    def effect(self) -> str:
        """What the approve button says."""
        if self.advice:
            return self.advice.yes
        approval = self.approval
        amount = approval.amount
        price = "" if amount is None else f" for {money(amount, approval.currency)}"
        if approval.awaits_first_approval:
            return f"Give the first of two approvals{price}"
        return f"Approve and {self.action.verb}{price}"

    @cached_property
    def is_open(self) -> bool:
        return self.approval.is_pending and not self.approval.is_overdue

    @property
    def is_under_review(self) -> bool:
        """A request for consent is open too, but waits for its traveller."""
        return self.is_open and self.approval.kind != Kind.CONSENT

    @cached_property
    def state(self) -> State:
        approval = self.approval
        if approval.is_overdue:
            return CLOSED[Outcome.EXPIRED]
        if approval.is_pending:
            if approval.kind == Kind.CONSENT:
                return State("Waiting for the traveller", "")
            second = "a second approval" if approval.first_approved_by_id else "a decision"
            return State(f"Waiting for {second}", "info")
        if self.advice and approval.outcome == Outcome.APPROVED:
            return State(self.advice.given, "success")
        if self.advice and approval.outcome == Outcome.REJECTED:
            return State(self.advice.refused, "warning")
        if closed := CLOSED.get(Outcome(approval.outcome)):
            return closed
        allowed = "Approved" if approval.outcome == Outcome.APPROVED else "Allowed"
        match approval.use:
            case Use.DONE:
                return State(self.action.done, "success")
            case Use.FAILED:
                return State(f"{allowed}, but {self.action.gone}", "warning")
            case Use.UNKNOWN:
                return State(f"{allowed}, result unknown", "warning")
            case _:
                return State(allowed, "info")

    @property
    def arguments(self) -> str:
        return json.dumps(self.approval.arguments, indent=2, ensure_ascii=False)

    @property
    def particulars(self) -> dict[str, list[tuple[str, str]]]:
        """Whatever the quote holds, for a request that has no trips to compare."""
        approval = self.approval
        parts = {"Arguments": approval.arguments, "Facts": approval.facts}
        parts["Evidence"] = approval.evidence
        return {
            title: [(name.replace("_", " "), _plain(value)) for name, value in part.items()]
            for title, part in parts.items()
            if part
        }


class Rights(NamedTuple):
    may_decide: bool
    obstacle: str
    """Why the actor cannot approve it, if they cannot."""


def rights(actor: Actor, approval: Approval) -> Rights:
    may_decide = False
    try:
        actor.check_may_decide(approval)
        may_decide = True
        actor.check_within_ceiling(approval)
    except Forbidden as refusal:
        return Rights(may_decide, str(refusal))
    is_repeat = approval.first_approved_by_id == actor.user_id
    return Rights(True, "You have approved this. It needs a second person." if is_repeat else "")


def total(amounts: Iterable[tuple[Decimal | None, str]]) -> str:
    """`$1,240 + €95 + 1 with no price`, since currencies cannot be added."""
    sums: dict[str, Decimal] = {}
    unpriced = 0
    for amount, currency in amounts:
        if amount is None:
            unpriced += 1
        else:
            sums[currency] = sums.get(currency, Decimal(0)) + amount
    parts = [money(amount, currency) for currency, amount in sums.items()]
    return " + ".join([*parts, f"{unpriced} with no price"] if unpriced else parts)


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
