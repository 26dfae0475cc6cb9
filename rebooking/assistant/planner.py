"""From a reading to a call or an answer. With no model, this stands where one would."""

from typing import NamedTuple

from agent.llm.prompts import ASK_FOR_PERSON, Completion, Exchange, Prompt, Proposal, Turn
from approvals.quotes import Json
from rebooking.assistant import picks, reading, references, text, topics, wishes
from rebooking.assistant.orders import CANCEL, FLIGHT, HOTEL, REFUND
from rebooking.assistant.reading import TOPIC_OF, Reading
from rebooking.assistant.situation import Pick, Situation
from rebooking.travel import AGENT, search, stays, tools, wording
from rebooking.travel.models import Change
from rebooking.travel.trips import Trip

GUESSES = 3
PERSON = Proposal(ASK_FOR_PERSON.name, {})
WHICH_BOOKING = "What is your booking reference?"
WHAT_NEXT = "I can find you a flight or a hotel, refund your booking, or get you a person."
NOT_UNDERSTOOD = f"Sorry, I did not understand that. I read short messages in English. {WHAT_NEXT}"
HOW_TO_ORDER = {
    REFUND: "Nothing has been refunded. If you want that, write “refund my booking”.",
    CANCEL: "Nothing has been cancelled. If you want that, write “cancel my hotel”.",
}


class Answer(NamedTuple):
    reading: Reading
    words: str
    """From records and topics, without the booking's status."""
    call: Proposal | None
    """What the message plainly orders."""
    person: bool


def plan(prompt: Prompt) -> Completion:
    if not prompt.subject:
        return _find_booking(prompt)
    now = Situation(prompt)
    statuses = {call.tool: call.status for turn in prompt.turns for call in turn.calls}
    if (
        now.reading.person
        or statuses.get("lookup_booking") == statuses.get("search_alternatives") == "ok"
    ):
        return act(now)
    return Completion("I could not look up flights just now. Please try again.")


def answer(trip: Trip, message: str) -> Answer:
    """For one message by itself, as while a request waits. It buys nothing."""
    found = {
        "lookup_booking": tools.booking(trip),
        "search_alternatives": tools.alternatives(trip, search.Wishes()),
    }
    lookups = [Exchange("", tool, {}, result, "ok") for tool, result in found.items()]
    turns = [Turn("user", message), Turn("assistant", "", lookups)]
    now = Situation(Prompt(AGENT, "", [], turns, trip.booking.ref, ""))
    now.trip = trip
    done = act(now, may_ask=False)
    call = next((call for call in done.calls if call != PERSON), None)
    return Answer(now.reading, done.notes.get("words", ""), call, PERSON in done.calls)


def act(now: Situation, *, may_ask: bool = True) -> Completion:
    """One purchase at a time, because a hotel's night depends on the flight."""
    said = now.reading
    if now.party_differs:
        party = wording.count(now.booking["passengers"], "passenger")
        words = f"This booking is for {party}, and I cannot add or split any. Nothing was booked."
        return Completion(calls=[PERSON], notes={"words": words}, topics=_first("person", said))
    lines, hands_over = _from_topics(said)
    found, flights = _picks(now)
    buys = [pick for pick in found if pick.tool]
    is_plain = now.agrees or all(pick.is_sure and pick.tool in said.ordered for pick in buys)
    calls = [buys[0].call] if buys and (is_plain or (may_ask and _is_for_a_card(now, buys))) else []
    notes: Json = {"is_served": bool(calls) and len(found) == 1}
    if not calls:
        offers = [pick for pick in buys if may_ask and _may_offer(said, pick)]
        lines += _not_understood(now, found)
        lines += [pick.words for pick in found if not pick.tool]
        lines += _questions(now, buys, offers)
        notes["offered"] = [list(pick) for pick in offers]
        notes["listed"] = list(flights.listed) if flights else []
    if hands_over and (not calls or len(buys) == 1):
        calls.append(PERSON)

    notes["words"] = words = "\n\n".join(lines)
    notes["omits_status"] = bool(said.topics) and said.topics[0] not in (
        "flight",
        "hotel",
        "status",
    )
    kept = wishes.dump(flights.wishes) if flights and not calls else None
    agreed = [TOPIC_OF[pick.tool] for pick in now.offered] if now.agrees else []
    return Completion(
        "" if calls else words,
        calls,
        notes={name: note for name, note in notes.items() if note},
        topics=list(dict.fromkeys(agreed or said.topics)),
        wishes={} if any(call.tool == FLIGHT for call in calls) else kept,
    )


def _may_offer(said: Reading, pick: Pick) -> bool:
    """Whether a yes may buy it next. After a question, it cannot give anything up."""
    return not (said.holds_back or said.person or (said.is_question and pick.tool in HOW_TO_ORDER))


def _questions(now: Situation, buys: list[Pick], offers: list[Pick]) -> list[str]:
    if now.prompt.asks_consent:  # The card is the one question, so no yes is asked for before it.
        offers, can = [], "I can {}. Tap its card to have it."
    else:
        can = "I have booked nothing yet. I can {}."
    asked = [f"Shall I {', and '.join(pick.words for pick in offers)}? Say yes if so."]
    others = [HOW_TO_ORDER.get(p.tool, can.format(p.words)) for p in buys if p not in offers]
    return asked + others if offers else others


def _picks(now: Situation) -> tuple[list[Pick], picks.Flights | None]:
    if now.agrees:
        return [pick for pick in now.offered if not now.has_tried(pick.tool)], None
    wanted = _wanted(now)
    flights = picks.Flights(now) if FLIGHT in wanted else None
    found = [flights.pick] if flights else []
    if HOTEL in wanted and flights and flights.listed:
        found.append(Pick("A hotel's night depends on the flight, so ask for both together."))
    elif HOTEL in wanted:
        found.append(picks.hotel(now))
    found += [picks.cancellation(now)] if CANCEL in wanted else []
    found += [picks.refund(now)] if REFUND in wanted else []
    if now.keeps_offer:
        still = [pick._replace(is_sure=False) for pick in now.offered if pick.tool not in wanted]
        found = [pick for pick in still if not now.has_tried(pick.tool)] + found
    return found, flights


def _wanted(now: Situation) -> set[str]:
    """What to look into. A flight that is only mentioned, beside a lost bag, is left alone."""
    said, first = now.reading, next(iter(now.reading.topics), "")
    wanted = said.ordered | {tool for tool in said.wants if TOPIC_OF[tool] == first}
    if first in TOPIC_OF.values():
        wanted |= {
            tool for tool in said.wants if tool != FLIGHT or said.chooses or first == "hotel"
        } - {REFUND}
    if said.undoes and not said.wants and now.trip.changes and not now.recent_purchases:
        is_stay = now.trip.changes[-1].kind == Change.Kind.HOTEL and stays.cancellable(now.trip)
        wanted.add(CANCEL if is_stay else FLIGHT)
    elif not wanted and first in ("flight", "hotel", "refund"):
        is_vague = first == "flight" and not (now.is_stranded or first in said.clear_topics)
        wanted |= (
            set() if is_vague else {{"flight": FLIGHT, "hotel": HOTEL, "refund": REFUND}[first]}
        )
    elif said.is_only("greeting") and now.is_stranded:
        wanted.add(FLIGHT)
    if CANCEL in wanted - said.ordered and HOTEL in said.declined and not now.trip.stays:
        wanted.remove(CANCEL)
    if said.person:
        wanted = set(said.ordered)
    return {tool for tool in wanted - said.declined if not now.has_tried(tool)}


def _is_for_a_card(now: Situation, buys: list[Pick]) -> bool:
    """On the page we need not be sure, since the traveller confirms it. A question gets no card."""
    said = now.reading
    if not now.prompt.asks_consent or said.is_question or said.person:
        return False
    if any(pick.tool in HOW_TO_ORDER for pick in buys):
        return bool(said.wants or said.undoes) and not (
            said.holds_back or said.is_doubtful or said.unread
        )
    is_hedged = said.holds_back and said.chooses and not text.has(said.words, "negation")
    return is_hedged or not (said.holds_back or said.unread)


def _from_topics(said: Reading) -> tuple[list[str], bool]:
    """The operator's answers, and whether a person must follow up."""
    listed = topics.current()
    names = [name for name in said.topics if name == said.topics[0] or name in said.clear_topics]
    answered = [listed[name] for name in names if name != "refund" or REFUND not in said.ordered]
    hands_over = said.person or any(topic.hand_over for topic in answered)
    return [topic.answer for topic in answered if topic.answer], hands_over


def _not_understood(now: Situation, found: list[Pick]) -> list[str]:
    said, first = now.reading, next(iter(now.reading.topics), "")
    if now.recent_purchases or now.agrees or said.person:
        return []
    if said.is_only("farewell"):
        return [] if found else ["All right. Write again if you need anything."]
    if not first:
        return [] if found else [WHAT_NEXT if said.is_only("greeting") else NOT_UNDERSTOOD]
    if first == "status":
        return ["This is where your booking stands. You can also ask for a person."]
    if first == "person":
        return [f"To reach someone at the desk, write “I want a person”. {WHAT_NEXT}"]
    unread = [word for word in said.unread if not word.isupper()][:4]
    if unread and said.chooses and not (said.is_question or said.holds_back):
        return [f"I did not understand “{' '.join(unread)}”, so please check this."]
    if first == "flight" and not (said.wants or said.clear_topics or said.undoes):
        return [f"I am not sure what you need. {WHAT_NEXT}"]
    return [WHAT_NEXT] if not found and first in TOPIC_OF.values() else []


def _first(topic: str, said: Reading) -> list[str]:
    return list(dict.fromkeys([topic, *said.topics]))[:3]


def guesses(prompt: Prompt) -> list[Proposal]:
    """The next call for each possible reference in the last message that has not been tried."""
    said = max(index for index, turn in enumerate(prompt.turns) if turn.role == "user")
    calls = [call for turn in prompt.turns[said:] for call in turn.calls]
    tried = {call.arguments.get("booking_ref") for call in calls}
    tool = f"handoff_to_{AGENT}" if prompt.agent == "triage" else "lookup_booking"
    refs = references.find(prompt.turns[said].text)[:GUESSES]
    return [Proposal(tool, {"booking_ref": ref}) for ref in refs if ref not in tried]


def _find_booking(prompt: Prompt) -> Completion:
    if untried := guesses(prompt):
        return Completion(calls=untried[:1])
    message = next(turn.text for turn in reversed(prompt.turns) if turn.role == "user")
    said = reading.read(message)
    if said.person:
        return Completion(calls=[PERSON])
    missed = "I could not find that booking. " if references.find(message) else ""
    words = "\n\n".join([*_from_topics(said)[0], missed + WHICH_BOOKING])
    return Completion(words, notes={"asks_reference": True})
