"""An approval in the desk's words."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from approvals import outcomes, policy, presenters
from approvals.actors import Actor
from approvals.desk import readable
from approvals.desk.readable import Gist, Listing
from approvals.desk.schemas import Schema
from approvals.errors import Forbidden
from approvals.models import Approval, Kind, Outcome, Use
from approvals.money import money
from approvals.presenters import Action, Definition, Label, Presenter
from approvals.quotes import Json


class State(NamedTuple):
    words: str
    tone: str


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


@dataclass
class Card:
    approval: Approval
    viewers: Iterable[str] = ()

    @property
    def presenter(self) -> Presenter:
        return presenters.of(self.approval.agent)

    @cached_property
    def label(self) -> Label:
        return self.presenter.label(self.approval)

    @cached_property
    def advice(self) -> Advice | None:
        return ADVICE.get(Kind(self.approval.kind))

    @cached_property
    def action(self) -> Action:
        action = self.presenter.action(self.approval.tool)
        return replace(action, icon="person", noun=self.advice.noun) if self.advice else action

    @cached_property
    def gist(self) -> Gist:
        """The arguments on one line, unless the label says it all."""
        given = self.approval.arguments if self.label.shows_arguments else {}
        if self.advice:
            return Gist(str(given.get(self.approval.kind, "")), is_cut=False)
        return readable.gist({name: v for name, v in given.items() if v != self.approval.subject})

    @property
    def has_price(self) -> bool:
        """A purchase has one even if it is unknown. A write that pays nothing has none."""
        approval = self.approval
        if self.advice or approval.amount is not None:
            return not self.advice
        return policy.of(approval.agent).tool(approval.tool).effect == "spend"

    @property
    def title(self) -> str:
        return f"{self.action.noun} {self.label.what}".strip()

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
        return presenters.is_under_review(self.approval)

    @cached_property
    def state(self) -> State:
        approval = self.approval
        if approval.is_overdue:
            expired = outcomes.TABLE[Outcome.EXPIRED]
            return State(expired.desk, expired.tone)
        if approval.is_pending:
            if approval.kind == Kind.CONSENT:
                return State(f"Waiting for the {self.presenter.asker}", "")
            second = "a second approval" if approval.first_approved_by_id else "a decision"
            return State(f"Waiting for {second}", "info")
        if self.advice and approval.outcome == Outcome.APPROVED:
            return State(self.advice.given, "success")
        if self.advice and approval.outcome == Outcome.REJECTED:
            return State(self.advice.refused, "warning")
        if approval.outcome == Outcome.MODIFIED and self.presenter.has_edit_form(approval):
            return State("Edited", outcomes.TABLE[Outcome.MODIFIED].tone)
        allowed = "Approved" if approval.outcome == Outcome.APPROVED else "Allowed"
        if not (ending := outcomes.ending(approval)):
            return State(allowed, "info")
        usual, action = outcomes.TABLE[ending], self.action
        own: dict[object, str] = {
            Use.DONE: action.done,
            Use.FAILED: action.gone and f"{allowed}, but {action.gone}",
        }
        return State(own.get(ending) or usual.desk.format(allowed=allowed), usual.tone)

    @cached_property
    def definition(self) -> Definition | None:
        return self.presenter.definition(self.approval)

    @cached_property
    def schema(self) -> Schema:
        return Schema(self.definition and self.definition.schema)

    @property
    def may_edit(self) -> bool:
        has_form = not self.advice and self.presenter.has_edit_form(self.approval)
        return has_form and self.is_under_review

    @cached_property
    def arguments(self) -> str:
        """As JSON. Empty if that is too long for the request's page."""
        exact = readable.as_json(self.approval.arguments)
        return readable.visible(exact) if len(exact) <= readable.ROOM else ""

    @cached_property
    def listing(self) -> Listing:
        previous = self.approval.previous
        before = previous.arguments if previous else None
        return readable.listing(self.approval.arguments, self.schema, before)

    @property
    def quote(self) -> dict[str, Json]:
        parts = {"Facts": self.approval.facts, "Evidence": self.approval.evidence}
        return {title: part for title, part in parts.items() if part}

    @property
    def quoted(self) -> dict[str, Listing]:
        return {title: readable.listing(part, Schema()) for title, part in self.quote.items()}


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
    if denial := approval.denial:
        return Rights(True, denial)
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
