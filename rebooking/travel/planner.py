"""Rules that stand where a model would. They make the same calls, and ask when unsure."""

import json
import re

from agent.prompts import Completion, Exchange, Prompt, Proposal

REFERENCE = re.compile(r"\b(?:[A-Za-z]{2}-\d{3,8}|[A-Z0-9]{6})\b")


def plan(prompt: Prompt) -> Completion:
    said = max(index for index, turn in enumerate(prompt.turns) if turn.role == "user")
    text = prompt.turns[said].text
    done = [call for turn in prompt.turns[said:] for call in turn.calls]
    if not prompt.subject:
        return _find_booking(prompt, text, done)
    if any(call.tool in ("rebook", "add_hotel") for call in done):
        return Completion("That is all I can do for now.")

    searches = [c for turn in prompt.turns for c in turn.calls if c.tool == "search_alternatives"]
    if searches[-1].status != "ok":
        return Completion("I could not search for flights just now. Please try again.")
    offers = json.loads(searches[-1].result)["offers"]
    if not offers:
        return Completion("I found no other flight with seats for your whole party.")
    for offer in offers:
        if any(wish in text.lower() for wish in {"cheapest", "earliest"} & set(offer["tags"])):
            return Completion(calls=[Proposal("rebook", {"flight_id": offer["flight_id"]})])
    listed = "".join(f"\n- {offer['summary']}" for offer in offers)
    return Completion(f"Would you like the cheapest or the earliest of these?{listed}")


def _find_booking(prompt: Prompt, text: str, done: list[Exchange]) -> Completion:
    found = REFERENCE.search(text)
    if not found or done:
        return Completion("I could not find your booking. What is its reference?")
    tool = "handoff_to_rebooking" if prompt.agent == "triage" else "lookup_booking"
    return Completion(calls=[Proposal(tool, {"booking_ref": found.group()})])
