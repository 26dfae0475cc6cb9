"""Holding a model's answer against the built-in reading, and what it may pick on a second try."""

from dataclasses import replace

from agent.llm.prompts import Completion, Prompt, Proposal
from approvals.validation import json_object
from rebooking.assistant import claims, form, picks, planner, text, topics
from rebooking.assistant.orders import CANCEL, FLIGHT, HOTEL, REFUND
from rebooking.assistant.particulars import Found
from rebooking.assistant.reading import TOPIC_OF
from rebooking.assistant.situation import Situation
from rebooking.travel import search, stays


def vet(prompt: Prompt, completion: Completion) -> Completion:
    """The model's own answer, unless the reader is sure of something that it goes against."""
    if not prompt.subject:
        return replace(completion, notes={"asks_reference": True})
    now = Situation(prompt)
    filled = [call for call in completion.calls if call.tool == form.TOOL.name]
    buys = [call for call in completion.calls if call.tool in TOPIC_OF]
    if filled:
        now.reading = form.combined(now.reading, _arguments(filled[0]))
    if filled or any(_goes_against(now, call) for call in buys) or _is_ours(now, completion):
        ours = planner.act(now)
        return replace(ours, from_menu=completion.from_menu)
    tools = {call.tool for call in buys}
    return replace(
        completion,
        notes={"is_served": True} if buys and _is_all(now, tools) else {},
        wishes={} if FLIGHT in tools else None,
    )


def is_served(prompt: Prompt) -> bool:
    """The turn that has just been carried out was the last that the request needs."""
    return bool(next(turn for turn in reversed(prompt.turns) if turn.calls).notes.get("is_served"))


def _goes_against(now: Situation, call: Proposal) -> bool:
    said, given = now.reading, _arguments(call)
    if now.agrees:
        return not any(
            call.tool == pick.tool and _is_within(given, pick.arguments) for pick in now.offered
        )
    if call.tool in (REFUND, CANCEL) or now.party_differs or call.tool in said.declined:
        return True
    if _orders_nothing(now):
        return True
    if said.ordered and call.tool not in said.wants:
        return not said.has_story
    if now.has_tried(call.tool):  # It may be following a reviewer's note, which we cannot read.
        return False
    if call.tool == HOTEL:
        return not _is_hotel_asked_for(now, given)
    return not _is_flight_asked_for(now, given.get("flight_id"))


def _orders_nothing(now: Situation) -> bool:
    said = now.reading
    is_elsewhere = (
        bool(said.clear_topics) and not said.wants and said.topics[0] not in ("flight", "hotel")
    )
    is_for_another = said.has_story and said.is_doubtful and bool(said.unread)
    return (
        said.is_question
        or said.holds_back
        or said.is_only("farewell")
        or is_elsewhere
        or is_for_another
    )


def _is_flight_asked_for(now: Situation, flight_id: object) -> bool:
    said = now.reading
    if not now.is_stranded:
        return not (said.wants or said.undoes)
    if (
        said.wishes == search.Wishes(said.wishes.order)
        and said.position is None
        and not now.prompt.wishes
    ):
        # The commonest case is settled by the runner's own lookup, at no further cost.
        tags = [offer["tags"] for offer in now.found["offers"] if offer["flight_id"] == flight_id]
        return not said.best or any(said.best in some for some in tags)
    flights = picks.Flights(now)
    if flights.pick.arguments and (said.chooses or not flights.pick.is_sure):
        return bool(flights.pick.arguments["flight_id"] == flight_id)
    need = search.need_of(now.trip)
    return bool(need) and any(
        offer.id == flight_id for offer in search.offers(flights.need, said.wishes)
    )


def _is_hotel_asked_for(now: Situation, given: Found) -> bool:
    said = now.reading
    fitting = [
        hotel["hotel_id"]
        for hotel in now.found["hotels"]
        if said.hotel_id in ("", hotel["hotel_id"]) and said.airport in ("", hotel["airport"])
    ]
    if (said.hotel_id or said.airport) and given.get("hotel_id") not in fitting:
        return False
    if HOTEL not in said.ordered and said.stay == stays.USUAL:
        return True
    is_plain = said.stay == stays.Wishes(nights=said.stay.nights)
    extras = (given.get("nights", 1), given.get("first_night"), given.get("rooms"))
    return is_plain and extras == (said.stay.nights, None, None)


def _is_ours(now: Situation, completion: Completion) -> bool:
    """A model's words are never shown as fact, so ours stand in where we have an answer."""
    said = now.reading
    if now.recent_purchases or any(call != planner.PERSON for call in completion.calls):
        return False
    listed = topics.current()
    has_answer = any(listed[name].answer for name in said.clear_topics)
    return has_answer or now.party_differs or now.agrees or CANCEL in said.ordered


def _is_all(now: Situation, tools: set[str]) -> bool:
    """With these, each thing that was asked for has been tried."""
    said = now.reading
    wanted = {pick.tool for pick in now.offered} if now.agrees else said.wants
    if said.person or not wanted or not all(t in tools or now.has_tried(t) for t in wanted):
        return False
    # Words that we do not know may ask for the other of the two, or for a second hotel.
    if now.agrees or not (said.unread or said.has_story):
        return True
    is_only_flight = wanted == {FLIGHT} and set(said.topics) <= {"flight", "status"}
    return is_only_flight and claims.is_english(now.words) and not text.has(said.words, "shelter")


def _arguments(call: Proposal) -> Found:
    given = json_object(call.arguments) if isinstance(call.arguments, str) else call.arguments
    return given if isinstance(given, dict) else {}


def _is_within(given: Found, offered: Found | None) -> bool:
    return all(given.get(name) == value for name, value in (offered or {}).items()) and bool(
        offered
    )


def owes_call(prompt: Prompt, words: str) -> bool:
    """The traveller plainly asked for something, or the model speaks as if it had made a call."""
    if not prompt.subject:
        return bool(planner.plan(prompt).calls)
    now = Situation(prompt)
    if now.recent_purchases:
        return bool(now.reading.ordered and planner.act(now).calls)
    asked = now.reading.person or bool(now.reading.ordered & {FLIGHT, HOTEL})
    return claims.is_claim(words) or (asked and bool(planner.act(now).calls))


def choices(prompt: Prompt) -> list[Proposal]:
    """A weak model picks anything that it is offered, so a question or a no is offered nothing."""
    if not prompt.subject:
        return planner.guesses(prompt) or list(planner.plan(prompt).calls)
    now = Situation(prompt)
    said = now.reading
    if said.person:
        return [planner.PERSON]
    if _orders_nothing(now):
        return []
    is_open = not said.wants and now.is_stranded and not now.recent_purchases
    flights = now.found["offers"] if FLIGHT in said.wants or is_open else []
    listed = _bare(" ".join(f"{offer['flight_id']} {offer['summary']}" for offer in flights))
    if not all(_bare(name) in listed for name in said.wishes.flight.split("+")):
        flights = []  # None of these is the one that they named.
    hotels = now.found["hotels"] if HOTEL in said.wants or is_open else []
    calls = [Proposal(FLIGHT, {"flight_id": offer["flight_id"]}) for offer in flights]
    for hotel in hotels:
        calls.append(Proposal(HOTEL, {"hotel_id": hotel["hotel_id"], "nights": said.stay.nights}))
    done = {call.tool for call in now.recent if call.status == "ok"}
    tried = [Proposal(call.tool, call.arguments) for call in now.recent]
    return [call for call in calls if call.tool not in done and call not in tried]


def _bare(words: str) -> str:
    return "".join(filter(str.isalnum, words.lower()))
