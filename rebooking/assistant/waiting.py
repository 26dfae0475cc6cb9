"""What the assistant does with a message that comes while a request waits."""

import math
from collections.abc import Sequence

from django.utils import timezone

from agent import yes_no
from agent.spec import Heard
from approvals.models import Approval, Kind
from rebooking.assistant import planner, receipts
from rebooking.travel import trips, wording

NOUNS = {
    "rebook": "flight|rebooking|seats?",
    "add_hotel": "hotel|rooms?|stay",
    "refund_booking": "refund",
}
RIVALS = {
    "rebook": {"rebook", "refund_booking"},
    "add_hotel": {"add_hotel", "cancel_hotel", "refund_booking"},
    "cancel_hotel": {"add_hotel", "cancel_hotel"},
    "refund_booking": {"rebook", "add_hotel", "refund_booking"},
}
"""For each tool, those that cannot be asked for while its request waits."""

WITHDRAW = "Do you want to withdraw it?"
HOW_TO_STAY = "To have a room, write “book a hotel”, with the nights if you need several."
ONE_AT_A_TIME = "To ask for something else in its place, first write “cancel” to withdraw it."


def calls_off(text: str, tool: str) -> bool:
    """A message that names the hotel takes back a hotel, and leaves a flight alone."""
    return yes_no.calls_off(text, NOUNS.get(tool, ""))


def hear(ref: str, text: str, waiting: Sequence[Approval]) -> Heard:
    standing = "\n\n".join(map(_standing, waiting))
    if not text or yes_no.is_yes(text) or yes_no.is_no(text) or yes_no.is_noted(text):
        return Heard(standing)
    trip = trips.load(ref)
    answer = planner.answer(trip, text)
    said = answer.reading
    wanted = {answer.call.tool} if answer.call else said.wants
    rivals = [one for one in waiting if wanted & RIVALS.get(one.tool, set())]
    if answer.call and not rivals:
        return Heard(call=answer.call, person=answer.person)

    cards = [one for one in waiting if one.kind == Kind.CONSENT]
    is_new_request = rivals and not (said.is_question or said.undoes or answer.person)
    if is_new_request and set(rivals) <= set(cards):
        return Heard("" if answer.call else answer.words, answer.call, replaces=rivals)
    is_unwanted = any(one.tool in said.declined for one in waiting)
    has_doubts = said.undoes or is_unwanted or yes_no.speaks_of_cancelling(text)
    amends = bool(has_doubts or said.declined or said.holds_back or "hotel" in said.topics)
    is_about_another = bool((said.wants | said.declined) - {one.tool for one in waiting})
    if has_doubts and len(waiting) == 1 and not (cards or answer.person or is_about_another):
        return Heard(f"{standing} {WITHDRAW}", asks_to_withdraw=True, amends=amends)
    is_blocked = not set(rivals) <= set(cards)
    lines = [
        "" if is_blocked and said.topics[:1] == ("flight",) else answer.words,
        HOW_TO_STAY
        if wanted == {"add_hotel"} and not (rivals or said.declined or trip.stays)
        else "",
        receipts.PERSON if answer.person else "",
        f"{standing} {ONE_AT_A_TIME}" if is_blocked or has_doubts else standing,
    ]
    words = "\n\n".join(filter(None, lines))
    is_understood = bool(said.topics or has_doubts or said.is_only("greeting", "farewell"))
    return Heard(words, person=answer.person, is_understood=is_understood, amends=amends)


def _standing(approval: Approval) -> str:
    """Without facts, a request's summary is a model's words."""
    what = approval.evidence["summary"] if approval.facts else "an offer that is not in our records"
    assert approval.expires_at
    minutes = max(math.ceil((approval.expires_at - timezone.now()).total_seconds() / 60), 1)
    left = wording.count(minutes, "minute")
    is_held = approval.facts and approval.tool in ("rebook", "add_hotel")
    held = " We are holding it for you." if is_held else ""
    if approval.kind == Kind.CONSENT:
        return f"This still waits for your yes or no, for up to {left}: {what}.{held}"
    return f"A reviewer has up to {left} to decide on {what}.{held}"
