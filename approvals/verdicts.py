"""The policy applied to one call. Nothing here reads or writes a row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from approvals.controls import InForce
from approvals.money import LARGEST, money
from approvals.policy import Policy, ToolPolicy
from approvals.quotes import Json, Quote

CLEARED = ("within_limit", "no_review", "afterwards")
"""The rules by which a call goes ahead."""
DENIED = "denied"

Stop = tuple[str, Callable[[], str]]
"""A rule, and how to word it. Words cost far more than rules, and a replay needs none."""


@dataclass(frozen=True)
class Standing:
    """What a verdict depends on besides the policy and the call."""

    agent: str
    spent: Decimal
    """On the subject."""
    frozen: bool
    controls: InForce
    spent_in_all: Decimal = Decimal(0)
    """By the agent, if its policy has a total."""


@dataclass(frozen=True)
class Verdict:
    allowed: bool
    rule: str
    reason: str
    limit: Decimal
    queue: str
    needs_two: bool
    deadline_seconds: float

    @property
    def is_denied(self) -> bool:
        return self.rule == DENIED

    def stopped(self, rule: str, reason: str) -> "Verdict":
        """The same terms, with one more reason for a person to look."""
        reason = reason if self.allowed else f"{reason} {self.reason}"
        return replace(self, allowed=False, rule=rule, reason=reason)


def assess(policy: Policy, name: str, arguments: Json, quote: Quote, standing: Standing) -> Verdict:
    tool = policy.tool(name)
    limit = _limit(policy, quote, standing) or Decimal(0)
    found = [(rule, words()) for rule, words in stops(policy, name, arguments, quote, standing)]
    rule, reason = found[0] if found else _clearance(tool, name, quote, limit)
    queues = (t.queue for t in tool.thresholds if t.queue and t.crossing(arguments, quote.facts))
    return Verdict(
        allowed=not found,
        rule=rule,
        reason=" ".join(why for _, why in found) or reason,
        limit=limit,
        queue=next(queues, tool.queue or policy.queue),
        needs_two=needs_two(policy, name, quote),
        deadline_seconds=standing.controls.deadline_of(standing.agent)
        or tool.deadline_seconds
        or policy.deadline_seconds,
    )


def stops(
    policy: Policy, name: str, arguments: Json, quote: Quote, standing: Standing
) -> Iterator[Stop]:
    """The denial, or else every rule that sends this call to a person."""
    if denial := policy.denial(name, arguments, quote.facts):
        yield DENIED, lambda: denial
        return
    tool = policy.tool(name)
    if crossed := [why for t in tool.thresholds if (why := t.crossing(arguments, quote.facts))]:
        yield "threshold", lambda: " ".join(dict.fromkeys(crossed))
    if name not in policy.tools:
        yield "unlisted", lambda: f"The policy does not mention {name}, so a person decides."
    elif tool.review == "always":
        yield "always", lambda: f"A person looks at every {name} call."
    if quote.concern:
        yield "concern", lambda: quote.concern
    if tool.effect != "spend":
        return
    if stop := _by_amount(policy, tool, quote, standing):
        yield stop
    if standing.frozen:
        yield (
            "rejected_before",
            lambda: f"A reviewer rejected an earlier request for {quote.subject}.",
        )
    if standing.controls.pause:
        yield "paused", lambda: "A supervisor has paused automatic spending."


def needs_two(policy: Policy, name: str, quote: Quote) -> bool:
    tool = policy.tool(name)
    if tool.two_people or tool.effect != "spend" or policy.two_people_above is None:
        return tool.two_people
    # An amount that cannot be compared may well be above the threshold.
    if quote.amount is None or quote.currency != policy.limit.currency:
        return True
    return quote.amount > policy.two_people_above


def _limit(policy: Policy, quote: Quote, standing: Standing) -> Decimal | None:
    limit = standing.controls.limit_of(standing.agent, policy.limit)
    heads = quote.facts.get(policy.limit.per) if policy.limit.per else 1
    return min(limit * heads, LARGEST) if limit and type(heads) is int and heads > 1 else limit


def _by_amount(policy: Policy, tool: ToolPolicy, quote: Quote, standing: Standing) -> Stop | None:
    amount, currency = quote.amount, policy.limit.currency
    if amount is None:
        return "unpriced", lambda: _unpriced(tool)
    if quote.currency != currency:
        words = f"The price is in {quote.currency} and the limit is in {currency}."
        return "currency", lambda: words
    if (known := _limit(policy, quote, standing)) is None and amount:
        words = f"A supervisor has lowered the limit, in another currency than {currency}."
        return "currency", lambda: words
    if standing.spent + amount > (limit := known or Decimal(0)):
        return "over_limit", lambda: _over(amount, standing.spent, limit, currency, "limit")
    if (most := policy.two_people_above) is not None and amount > most:
        return "two_people", lambda: f"Above {money(most, currency)}, two people must approve."
    if (total := policy.total) and amount and standing.spent_in_all + amount > total.amount:
        noun = "total for this agent"
        return "over_total", lambda: _over(
            amount, standing.spent_in_all, total.amount, currency, noun
        )
    return None


def _unpriced(tool: ToolPolicy) -> str:
    if not tool.amount_argument:
        return "Our records have no price for this."
    words = f"The argument {tool.amount_argument} is missing, negative, too large or not a number"
    if tool.currency_argument:
        words += f", or {tool.currency_argument} names no usable currency"
    return f"{words}."


def _over(amount: Decimal, spent: Decimal, limit: Decimal, currency: str, noun: str) -> str:
    excess = f"{money(spent + amount - limit, currency)} over the {money(limit, currency)} {noun}."
    if not spent:
        return f"{money(amount, currency)} is {excess}"
    earlier = f"the {money(spent, currency)} already spent without review"
    return f"{money(amount, currency)}, with {earlier}, is {excess}"


def _clearance(tool: ToolPolicy, name: str, quote: Quote, limit: Decimal) -> tuple[str, str]:
    if tool.review == "afterwards":
        return "afterwards", "This can be undone, so a person looks afterwards."
    if tool.effect == "spend" and quote.amount is not None:
        amount, most = money(quote.amount, quote.currency), money(limit, quote.currency)
        return "within_limit", f"{amount} is within the {most} limit."
    return "no_review", f"The policy lets this {name} call go ahead."
