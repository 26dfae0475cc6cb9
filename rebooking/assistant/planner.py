"""Rules that stand where a model would. They make the same calls, and ask when unsure."""

import re
from dataclasses import dataclass, replace
from datetime import date, time

from agent.llm.prompts import ASK_FOR_PERSON, Completion, Prompt, Proposal
from rebooking.assistant import reading
from rebooking.assistant.situation import SHALL_I, WHICH_BOOKING, Found, Situation, latest
from rebooking.travel import AGENT, airports, stays, wording

GUESSES = 3
BEST_IN_EVERY_WAY = {"cheapest", "earliest", "direct"}
PERSON = Proposal(ASK_FOR_PERSON.name, {})


@dataclass(frozen=True)
class Pick:
    """What one half of a request comes to: a purchase, another search, or only words."""

    call: Proposal | None = None
    words: str = ""
    sure: bool = True


def plan(prompt: Prompt) -> Completion:
    return act(Situation(prompt)) if prompt.subject else _find_booking(prompt)


def act(now: Situation) -> Completion:
    request = now.request
    if request.person:
        return Completion(calls=[PERSON])
    statuses = {call.tool: call.status for call in now.calls}
    if (statuses.get("lookup_booking"), statuses.get("search_alternatives")) != ("ok", "ok"):
        return Completion("I could not look up flights just now. Please try again.")
    if request.farewell:
        return Completion("All right. Write again if you need anything.")
    if request.status and not (request.names_flight or request.hotel):
        return Completion("This is where your booking stands.")

    if not (now.is_stranded or request.asks):
        return Completion("This is where your booking stands. You can also ask for a person.")

    picks = [_hotel(now)] if request.hotel and not now.has_tried("add_hotel") else []
    if (request.wants_flight or not request.hotel) and not now.has_tried("rebook"):
        flight = _flight(now)
        if picks and not flight.call and now.found["offers"]:
            picks = [Pick(words="A hotel's night depends on the flight, so ask for both together.")]
        picks.insert(0, flight)
    return _call_or_ask(now, picks)


def _call_or_ask(now: Situation, picks: list[Pick]) -> Completion:
    """One call at a time, because a hotel's night depends on the flight."""
    request, calls = now.request, [pick.call for pick in picks if pick.call]
    if calls and calls[0].tool == "search_alternatives":
        return Completion(calls=calls[:1])
    buys = [pick for pick in picks if pick.call]
    is_plain = not (request.holds_back or request.is_question or request.unsure) and all(
        pick.sure for pick in buys
    )
    if buys and (is_plain or all(pick.words in now.agreed for pick in buys)):
        return Completion(calls=calls[:1])
    lines = [pick.words for pick in picks if not pick.call]
    if buys and request.holds_back and not request.hotel:
        lines.append(f"I have booked nothing yet. {options(now.found['offers'])}")
    elif buys:
        lines.append(f"{SHALL_I} {', and '.join(pick.words for pick in buys)}? Say yes if so.")
    return Completion("\n\n".join(lines))


def _flight(now: Situation) -> Pick:
    request = now.request
    if request.position is not None:
        line = re.search(rf"^{request.position + 1}\. (.*)", now.shown, re.MULTILINE)
        seen = [o for c in now.calls for o in latest([c], "search_alternatives").get("offers", [])]
        listed = [offer for offer in seen if line and line[1].startswith(offer["summary"])]
        return _rebook(listed[-1]) if listed else Pick(words=options(now.found["offers"]))

    wishes = _wishes(request)
    searches = [call for call in now.recent if call.tool == "search_alternatives"]
    if wishes and not any(call.arguments == wishes for call in searches):
        return Pick(Proposal("search_alternatives", wishes))
    offers = [offer for offer in now.found["offers"] if _leaves_within(offer, request.leaves)]
    if wishes and not offers:
        unfiltered = [call for call in now.calls if call.arguments.keys() <= {"booking_ref"}]
        others = latest(unfiltered, "search_alternatives").get("offers")
        return Pick(words=f"I found no flight like that. {options(others) if others else ''}")

    if request.flights and not request.order:
        legs = wishes["flight"].count("+")
        best = [offer for offer in offers if offer["flight_id"].count("+") == legs]
    elif request.names_flight:
        best = [offer for offer in offers if (request.order or {"earliest"}) <= set(offer["tags"])]
    elif request.wants_flight and len(offers) > 1:  # Only one that leaves nothing to weigh up.
        best = [offer for offer in offers if set(offer["tags"]) == BEST_IN_EVERY_WAY]
    else:
        best = offers
    if len(best) != 1:
        return Pick(words=options(offers))
    # Whoever asks for the cheapest a second time is probably on it already.
    is_repeat = now.booking["status"] == "rebooked" and not wishes
    is_obvious = request.wants_flight and set(best[0]["tags"]) == BEST_IN_EVERY_WAY
    return replace(_rebook(best[0]), sure=(request.names_flight or is_obvious) and not is_repeat)


def _wishes(request: reading.Request) -> Found:
    wishes = {
        "flight": "+".join(dict.fromkeys(request.flights)).upper(),
        "day": request.day and request.day.isoformat(),
        "not_before": request.leaves and f"{request.leaves[0]:%H:%M}",
        "direct_only": request.direct,
    }
    return {name: value for name, value in wishes.items() if value}


def _leaves_within(offer: Found, span: tuple[time, time] | None) -> bool:
    leaves = re.search(r" at (\d\d:\d\d) and reaching", offer["summary"])
    return not span or bool(leaves and span[0] <= time.fromisoformat(leaves[1]) <= span[1])


def _rebook(offer: Found) -> Pick:
    return Pick(Proposal("rebook", {"flight_id": offer["flight_id"]}), offer["summary"])


def _hotel(now: Situation) -> Pick:
    request, hotels = now.request, now.found["hotels"]
    if not 1 <= request.nights <= stays.MAX_NIGHTS:
        return Pick(words=f"I can book a hotel for 1 to {stays.MAX_NIGHTS} nights.")

    def is_named(*names: str) -> bool:
        return any(
            re.search(rf"\b{re.escape(reading.plain(n))}(?!\w)", request.hotel) for n in names
        )

    codes = {leg[end] for leg in now.booking["legs"] for end in ("origin", "destination")}
    places = {code for code in codes if is_named(code, airports.city(code))}
    fitting = [hotel for hotel in hotels if is_named(hotel["name"])] or [
        hotel for hotel in hotels if not places or hotel["airport"] in places
    ]
    if not fitting:
        return Pick(words="I found no hotel that I can book for you. You can ask for a person.")
    # The list follows the journey, cheapest first, so its head is where the traveller is stranded.
    hotel = fitting[0]
    is_stranded = now.is_stranded and not request.wants_flight
    sure = is_stranded or all(other["airport"] == hotel["airport"] for other in fitting)
    words = f"{wording.count(request.nights, 'night')} at {hotel['name']} ({hotel['airport']})"
    if "tonight" in request.hotel and hotel["first_night"] > now.booking["today"]:
        sure, words = False, f"{words} from {date.fromisoformat(hotel['first_night']):%a %d %b}"
    stay = {"hotel_id": hotel["hotel_id"], "nights": request.nights}
    return Pick(Proposal("add_hotel", stay), words, sure)


def options(offers: list[Found]) -> str:
    if not offers:
        return "I found no other flight with seats for your whole party. You can ask for a person."
    lines = ["These flights have room. Tell me which one you would like."]
    for number, offer in enumerate(offers, 1):
        tags = ", ".join(tag.replace("_", " ") for tag in offer["tags"] if tag != "direct")
        lines.append(f"{number}. {offer['summary']}{f' ({tags})' if tags else ''}")
    return "\n".join(lines)


def guesses(prompt: Prompt) -> list[Proposal]:
    """The next call for each possible reference in the last message that has not been tried."""
    said = max(index for index, turn in enumerate(prompt.turns) if turn.role == "user")
    calls = [call for turn in prompt.turns[said:] for call in turn.calls]
    tried = {call.arguments.get("booking_ref") for call in calls}
    tool = f"handoff_to_{AGENT}" if prompt.agent == "triage" else "lookup_booking"
    refs = reading.references(prompt.turns[said].text)[:GUESSES]
    return [Proposal(tool, {"booking_ref": ref}) for ref in refs if ref not in tried]


def _find_booking(prompt: Prompt) -> Completion:
    if untried := guesses(prompt):
        return Completion(calls=untried[:1])
    text = next(turn.text for turn in reversed(prompt.turns) if turn.role == "user")
    if reading.read(text, date.min).person:
        return Completion(calls=[PERSON])
    missed = "I could not find that booking. " if reading.references(text) else ""
    return Completion(missed + WHICH_BOOKING)
