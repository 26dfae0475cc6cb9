"""A traveller may type instead of using a button. Only a plain yes is consent.

A plain "cancel" takes a request back for as long as its purchase has not started.
"""

from contextlib import suppress

from agent import yes_no
from agent.models import Message, Status, ToolCall
from agent.workspace import Workspace
from approvals import decisions, lifecycle
from approvals.actors import TRAVELLER
from approvals.errors import Refusal
from approvals.models import Approval, Closed, Kind

CANCELLED = "The traveller wrote to cancel it."
ASKS_TO_WITHDRAW = "asks_to_withdraw"
"""In a reply's notes: it asked whether to withdraw, so that is what a yes means."""


def settle(work: Workspace) -> None:
    """Apply each yes, no and cancel that was written after the open calls were made."""
    with work.commit():
        for message in work.transcript.unheard:
            if _apply(work, message):
                work.transcript.put_aside(message)
            work.load_approvals()
        said = [message.text for message in work.transcript.unheard]
        if not (work.spec.listener or all(map(yes_no.is_yes, said))):
            set_aside(work, [one for one in work.waiting if one.kind == Kind.CONSENT])


def _apply(work: Workspace, message: Message) -> bool:
    """Whether the message answered a request, and so needs no other reading."""
    text, transcript = message.text, work.transcript
    calls = [call for call in transcript.open_calls if message in transcript.written_after(call)]
    cards = [one for one in work.waiting if one.kind == Kind.CONSENT and _has_seen(one, message)]
    if cards and yes_no.is_no(text) and not any(yes_no.echoes(text, one.tool) for one in cards):
        decide(cards, is_yes=False)
        return True
    is_yes = _is_last_word_yes(work, message)
    if cards and is_yes:
        decide(cards, is_yes=True)
        return True
    asked = transcript.last_aside
    withdraws = is_yes and asked and asked.notes.get(ASKS_TO_WITHDRAW)
    meant = [call for call in calls if not yes_no.echoes(text, call.tool)]
    off = [call for call in meant if withdraws or work.spec.calls_off(text, call.tool)]
    withdrawn = [call for call in off if _call_off(work, call)]
    return bool(withdrawn)


def _has_seen(card: Approval, message: Message) -> bool:
    """What came while the model was choosing can stop its card, but cannot agree to it unseen."""
    is_later = bool(card.waiting_since and message.at > card.waiting_since)
    return is_later or not (card.revision or yes_no.is_yes(message.text))


def _is_last_word_yes(work: Workspace, message: Message) -> bool:
    """After the answer to a question, "OK, thanks" may only say that they have read it."""
    transcript = work.transcript
    since = [one.text for one in transcript.unheard if one.pk >= message.pk]
    if transcript.last_aside and all(map(yes_no.is_noted, since)):
        return False
    return bool(since) and all(map(yes_no.is_yes, since))


def decide(cards: list[Approval], *, is_yes: bool) -> None:
    for card in cards:
        with suppress(Refusal):  # A button or the deadline came first, and that stands.
            if is_yes:
                decisions.consent(card.pk, actor=TRAVELLER, note="The traveller typed yes.")
            else:
                decisions.withdraw(card.pk, actor=TRAVELLER, note="The traveller typed no.")


def _call_off(work: Workspace, call: ToolCall) -> bool:
    if approval := work.approvals.get(call.pk):
        return not approval.is_advice and call_off(approval)
    work.transcript.answer(call, Status.REFUSED, f"Not tried. {CANCELLED}")
    return False  # No record will tell of it, so the message is still to be answered.


def call_off(request: Approval) -> bool:
    """In a transaction. False if it has ended, or its purchase has started."""
    request = lifecycle.lock(request.pk)
    if is_in_time := request.is_pending or request.is_usable:
        lifecycle.withdraw(request, CANCELLED, TRAVELLER)
    return is_in_time


def set_aside(work: Workspace, cards: list[Approval]) -> None:
    note = "The traveller wrote something else instead of confirming."
    for card in cards:
        with suppress(Refusal):
            decisions.withdraw(card.pk, actor=TRAVELLER, note=note, closed_as=Closed.SET_ASIDE)
    work.load_approvals()
