"""The policy applied to one quote. Nothing here reads or writes a row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from approvals.controls import InForce
from approvals.money import LARGEST, money
from approvals.policy import Policy, Threshold
from approvals.quotes import Quote


@dataclass(frozen=True)
class Standing:
    """What a verdict depends on besides the policy and the quote."""

    agent: str
    spent: Decimal
    frozen: bool
    controls: InForce


@dataclass(frozen=True)
class Verdict:
    allowed: bool
    rule: str
    reason: str
    limit: Decimal
    queue: str
    needs_two: bool
    deadline_seconds: float

    def stopped(self, rule: str, reason: str) -> "Verdict":
        """The same terms, with one more reason for a person to look."""
        reason = reason if self.allowed else f"{reason} {self.reason}"
        return replace(self, allowed=False, rule=rule, reason=reason)


def assess(policy: Policy, name: str, quote: Quote, standing: Standing) -> Verdict:
    tool = policy.tool(name)
    limit = _limit(policy, quote, standing)
    crossed = [(t, why) for t in tool.thresholds if (why := _crossing(t, quote))]
    stops = [("threshold", why) for _, why in crossed]
    stops += _stops(policy, name, quote, standing, limit)
    rule, reason = stops[0] if stops else _clearance(policy, name, quote, limit)
    return Verdict(
        allowed=not stops,
        rule=rule,
        reason=" ".join(why for _, why in stops) or reason,
        limit=limit,
        queue=next((t.queue for t, _ in crossed if t.queue), tool.queue or policy.queue),
        needs_two=tool.effect == "spend" and _needs_two(policy, quote),
        deadline_seconds=standing.controls.deadline_of(standing.agent)
        or tool.deadline_seconds
        or policy.deadline_seconds,
    )


def _limit(policy: Policy, quote: Quote, standing: Standing) -> Decimal:
    limit = standing.controls.limit_of(standing.agent) or Decimal(0)
    heads = quote.facts.get(policy.limit.per) if policy.limit.per else 1
    return min(limit * heads, LARGEST) if type(heads) is int and heads > 1 else limit


def _stops(
    policy: Policy, name: str, quote: Quote, standing: Standing, limit: Decimal
) -> Iterator[tuple[str, str]]:
    """Every rule that sends this call to a person."""
    tool = policy.tool(name)
    if name not in policy.tools:
        yield "unlisted", f"The policy does not mention {name}, so a person decides."
    elif tool.review == "always":
        yield "always", f"A person looks at every {name} call."
    if quote.concern:
        yield "concern", quote.concern
    if tool.effect != "spend":
        return

    currency = policy.limit.currency
    if quote.amount is None:
        yield "unpriced", "Our records have no price for this."
    elif quote.currency != currency:
        yield "currency", f"The price is in {quote.currency} and the limit is in {currency}."
    elif quote.amount and standing.controls.limit_of(standing.agent) is None:
        yield (
            "currency",
            f"A supervisor has lowered the limit, in another currency than {currency}.",
        )
    elif standing.spent + quote.amount > limit:
        yield "over_limit", _over(quote.amount, standing.spent, limit, currency)
    elif (threshold := policy.two_people_above) is not None and quote.amount > threshold:
        yield "two_people", f"Above {money(threshold, currency)}, two people must approve."
    if standing.frozen:
        yield "rejected_before", f"A reviewer rejected an earlier request for {quote.subject}."
    if standing.controls.pause:
        yield "paused", "A supervisor has paused automatic spending."


def _over(amount: Decimal, spent: Decimal, limit: Decimal, currency: str) -> str:
    excess = f"{money(spent + amount - limit, currency)} over the {money(limit, currency)} limit."
    if not spent:
        return f"{money(amount, currency)} is {excess}"
    earlier = f"the {money(spent, currency)} already spent without review"
    return f"{money(amount, currency)}, with {earlier}, is {excess}"


def _clearance(policy: Policy, name: str, quote: Quote, limit: Decimal) -> tuple[str, str]:
    tool = policy.tool(name)
    if tool.review == "afterwards":
        return "afterwards", "This can be undone, so a person looks afterwards."
    if tool.effect == "spend" and quote.amount is not None:
        amount, most = money(quote.amount, quote.currency), money(limit, quote.currency)
        return "within_limit", f"{amount} is within the {most} limit."
    return "no_review", f"The policy lets this {name} call go ahead."


def _needs_two(policy: Policy, quote: Quote) -> bool:
    if policy.two_people_above is None:
        return False
    # An amount that cannot be compared may well be above the threshold.
    if quote.amount is None or quote.currency != policy.limit.currency:
        return True
    return quote.amount > policy.two_people_above


def _crossing(threshold: Threshold, quote: Quote) -> str:
    """Why the threshold sends this to a person. A missing or unreadable fact does too."""
    label = threshold.fact.replace("_", " ")
    value = quote.facts.get(threshold.fact)
    unreadable = f"The quote gives no usable {label}."
    if threshold.equals is not None:
        if type(value) is not type(threshold.equals):
            return unreadable
        return f"The {label} is {value}." if value == threshold.equals else ""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return unreadable
    if threshold.above is not None and Decimal(str(value)) > threshold.above:
        return f"The {label} is {value}, above {threshold.above}."
    if threshold.below is not None and Decimal(str(value)) < threshold.below:
        return f"The {label} is {value}, below {threshold.below}."
    return ""
