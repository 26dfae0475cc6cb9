"""What the rules can tell about a model's answer, and what it may choose from on a second try."""

from agent.prompts import Prompt, Proposal
from rebooking.travel import claims, planner


def owes_call(prompt: Prompt, words: str) -> bool:
    """The traveller plainly asked for something, or the model speaks as if it had made a call."""
    return claims.is_claim(words) or bool(planner.plan(prompt).calls)


def choices(prompt: Prompt) -> list[Proposal]:
    """A weak model picks anything that it is offered, so a question or a no is offered nothing."""
    if not prompt.subject:
        return planner.guesses(prompt)
    now = planner.Situation(prompt)
    request = now.request
    if request.holds_back or request.is_question or request.person or request.farewell:
        return []
    is_open = not (request.names_flight or request.hotel or request.status)
    is_open &= now.is_stranded and not now.has_tried("add_hotel")
    flights = now.found["offers"] if request.names_flight or is_open else []
    hotels = now.found["hotels"] if request.hotel or is_open else []
    calls = [Proposal("rebook", {"flight_id": offer["flight_id"]}) for offer in flights]
    for hotel in hotels:
        stay = {"hotel_id": hotel["hotel_id"], "nights": request.nights}
        calls.append(Proposal("add_hotel", stay))
    done = {call.tool for call in now.recent if call.status == "ok"}
    tried = [Proposal(call.tool, call.arguments) for call in now.recent]
    return [call for call in calls if call.tool not in done and call not in tried]
