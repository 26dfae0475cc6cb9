"""What a reviewer must know before approving. Rows, the request page and totals all ask here."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import StrEnum

from django.utils.text import Truncator

from agent import arguments
from agent.models import Message, Speaker, ToolCall
from approvals import allowances
from approvals.desk import cases, history
from approvals.desk.cards import Card
from approvals.errors import Unavailable
from approvals.models import Approval, Kind
from approvals.money import money
from rebooking.travel import pricing

NUMBER = r"(\d{1,3}(?:,\d{3}){1,4}(?:\.\d{1,3})?|\d{1,12}(?:\.\d{1,3})?)"
PRICE = re.compile(rf"[$€£¥] ?{NUMBER}|{NUMBER} ?(?:USD|EUR|GBP|dollars|euros|pounds)\b")


class About(StrEnum):
    WRITTEN = "written"
    GONE = "gone"
    CHANGED = "changed"
    WRONG_PRICE = "wrong_price"
    FIRST_OF_TWO = "first_of_two"
    SECOND_OF_TWO = "second_of_two"


HEADINGS = {
    About.WRITTEN: "Has written since",
    About.GONE: "No longer available",
    About.CHANGED: "Price or details changed",
    About.WRONG_PRICE: "The agent gave a wrong price",
    About.FIRST_OF_TWO: "Needs a second person",
    About.SECOND_OF_TWO: "Yours is the second approval",
}
INSTEAD = {
    About.FIRST_OF_TWO: "now needs a second person",
    About.GONE: "can no longer be had, so nothing is bought",
    About.CHANGED: "has changed, so nothing is bought and it comes back as a new request",
}
"""What becomes of an approved request that has this warning, instead of being bought."""


@dataclass(frozen=True)
class RequestWarning:
    about: About
    words: str
    version: str = ""
    """Differs whenever there is something new to read, such as another message or price."""

    @property
    def key(self) -> str:
        return f"{self.about}:{self.version}"


def of(approvals: Collection[Approval]) -> dict[Approval, list[RequestWarning]]:
    """The warnings of each, the gravest first. One that is not under review has none."""
    waiting = [one for one in approvals if Card(one).is_under_review]
    written, wrong_prices = _written_since(waiting), _wrong_prices(waiting)
    found = {
        one: [*written.get(one, []), *_lapsed(one), *wrong_prices.get(one, []), *_turn(one)]
        for one in waiting
    }
    return {one: found.get(one, []) for one in approvals}


def has(warnings: Iterable[RequestWarning], about: About) -> bool:
    return any(warning.about == about for warning in warnings)


def instead_of_buying(warnings: Sequence[RequestWarning]) -> str:
    """Empty if approving buys it."""
    return next((words for about, words in INSTEAD.items() if has(warnings, about)), "")


def tally(warnings: Iterable[Sequence[RequestWarning]]) -> list[tuple[str, int]]:
    """For a total: how many requests have each kind of warning."""
    counts = Counter(warning.about for found in warnings for warning in found)
    return [(HEADINGS[about], counts[about]) for about in About if counts[about]]


def _lapsed(approval: Approval) -> Iterator[RequestWarning]:
    """Only our own records are asked. Anyone else's tool is quoted again when it is called."""
    if not (Card(approval).is_travel and (trip := cases.trip_of(approval.agent, approval.subject))):
        return
    try:
        fresh = pricing.quote_for(trip, approval.tool, approval.arguments, approval.pk)
    except Unavailable as gone:
        yield RequestWarning(About.GONE, f"{gone} Approving this would buy nothing.")
        return
    if approval.amount is None or allowances.covers(approval, fresh):
        return
    change = "Its times or its details have changed."
    if fresh.amount is not None and fresh.amount != approval.amount:
        change = f"It now costs {money(fresh.amount, fresh.currency)}."
    words = f"{change} Approving this opens a new request."
    yield RequestWarning(About.CHANGED, words, str(fresh.amount))


def _turn(approval: Approval) -> Iterator[RequestWarning]:
    if approval.first_approved_by_id:
        yield RequestWarning(
            About.SECOND_OF_TWO, "It has the first of two approvals, so the next is final."
        )
    elif approval.needs_two:
        yield RequestWarning(About.FIRST_OF_TWO, "It needs two people. The first buys nothing.")


def _written_since(approvals: list[Approval]) -> dict[Approval, list[RequestWarning]]:
    if not (began := _reviews_began(approvals)):
        return {}
    later = Message.objects.filter(
        conversation__subject__in={one.subject for one in approvals},
        speaker=Speaker.TRAVELLER,
        at__gt=min(began.values()),
    )
    by_subject = defaultdict(list)
    for message in later.select_related("conversation").order_by("pk"):
        if history.Line(message, []).speaker == Speaker.TRAVELLER:
            by_subject[message.conversation.agent, message.conversation.subject].append(message)
    found = {}
    for approval, since in began.items():
        if new := [one for one in by_subject[approval.agent, approval.subject] if one.at > since]:
            quoted = " ".join(f"“{Truncator(one.text).chars(160)}”" for one in new[-3:])
            words = f"The {Card(approval).asker} has written since: {quoted}"
            found[approval] = [RequestWarning(About.WRITTEN, words, str(new[-1].pk))]
    return found


def _reviews_began(approvals: list[Approval]) -> dict[Approval, datetime]:
    """A swap or a new price makes a new request, but what was written before it still counts."""
    revised = [one.call_id for one in approvals if one.revision]
    earlier = Approval.objects.filter(call_id__in=revised, kind=Kind.REVIEW).order_by("-revision")
    first = dict(earlier.values_list("call_id", "waiting_since")) if revised else {}
    return {
        one: first.get(one.call_id) or one.waiting_since or one.requested_at for one in approvals
    }


def _wrong_prices(approvals: list[Approval]) -> dict[Approval, list[RequestWarning]]:
    proposed = {one.call_id: one for one in approvals if not (one.revision or one.is_advice)}
    calls = ToolCall.objects.filter(pk__in=proposed, message__speaker=Speaker.MODEL)
    found = {}
    for call_id, words, given in calls.values_list("pk", "message__text", "arguments"):
        approval, prices = proposed[call_id], _prices(words, given)
        if prices and approval.amount not in prices:
            ours = "none" if approval.amount is None else money(approval.amount, approval.currency)
            words = f"The agent gave the price as {prices[0]:,}. Our records say {ours}."
            found[approval] = [RequestWarning(About.WRONG_PRICE, words)]
    return found


def _prices(words: str, written_arguments: str) -> list[Decimal]:
    stated = [before or after for before, after in PRICE.findall(words)]
    given = arguments.loads(written_arguments) or {}
    stated += [str(given.get(name)) for name in ("amount", "price", "cost")]
    return [Decimal(text.replace(",", "")) for text in stated if re.fullmatch(NUMBER, text)]
