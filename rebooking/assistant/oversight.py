"""What the rules can tell about a model's answer, and what it may choose from on a second try."""

from agent.llm.prompts import Prompt, Proposal
from rebooking.assistant import claims, planner
from rebooking.assistant.situation import Situation


def owes_call(prompt: Prompt, words: str) -> bool:
    """The traveller plainly asked for something, or the model speaks as if it had made a call."""
    if not prompt.subject:
        return bool(planner.plan(prompt).calls)
    now = Situation(prompt)
    if now.has_tried("rebook", "add_hotel"):
        return bool(planner.act(now).calls)
    request = now.request
    is_order = not (request.is_question or request.holds_back or request.unsure)
    asked = request.person or (is_order and bool(request.wants_flight or request.hotel))
    return claims.is_claim(words) or (asked and bool(planner.act(now).calls))


def choices(prompt: Prompt) -> list[Proposal]:
    """A weak model picks anything that it is offered, so a question or a no is offered nothing."""
    if not prompt.subject:
        return planner.guesses(prompt) or list(planner.plan(prompt).calls)
    now = Situation(prompt)
    request = now.request
    if request.person:
        return [planner.PERSON]
    if request.holds_back or request.is_question or request.farewell:
        return []
    is_open = not (request.wants_flight or request.hotel or request.status)
    is_open &= now.is_stranded and not now.has_tried("rebook", "add_hotel")
    flights = now.found["offers"] if request.wants_flight or is_open else []
    listed = _bare(" ".join(f"{offer['flight_id']} {offer['summary']}" for offer in flights))
    if not all(_bare(name) in listed for name in request.flights):
        flights = []  # None of these is the one that they named.
    hotels = now.found["hotels"] if request.hotel or is_open else []
    calls = [Proposal("rebook", {"flight_id": offer["flight_id"]}) for offer in flights]
    for hotel in hotels:
        stay = {"hotel_id": hotel["hotel_id"], "nights": request.nights}
        calls.append(Proposal("add_hotel", stay))
    done = {call.tool for call in now.recent if call.status == "ok"}
    tried = [Proposal(call.tool, call.arguments) for call in now.recent]
    return [call for call in calls if call.tool not in done and call not in tried]


def _bare(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
