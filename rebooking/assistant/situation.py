"""Where a conversation about a known booking stands: what was asked for, found and tried."""

import json
import re
from datetime import date
from typing import Any

from agent import yes_no
from agent.llm.prompts import Exchange, Prompt
from rebooking.assistant import claims, reading
from rebooking.travel import airports

Found = dict[str, Any]

WHICH_BOOKING = "What is your booking reference?"
SHALL_I = "Shall I book"
AGAIN = re.compile(r"(?:please )?(?:try again|retry)(?:,? please)?\W*")
NOTED = re.compile(r"(?:(?:ok|okay|fine|thanks|thank you|thx)\W*)+")
SHELTER = re.compile(r"\b(?:stay|sleep|rest|bed|room|hotel|accommodat|lodg|(?:over|to)?night|put )")


class Situation:
    """A conversation about a known booking, read from its turns."""

    def __init__(self, prompt: Prompt) -> None:
        self.calls = [call for turn in prompt.turns for call in turn.calls]
        self.booking = latest(self.calls, "lookup_booking")
        self.found: Found = {"offers": [], "hotels": []} | latest(self.calls, "search_alternatives")
        self.agreed = ""
        """The question of ours that the traveller has said yes to."""
        self.asides: list[reading.Request] = []
        """What else they wrote along the way."""
        start = self._start_of_request(prompt)
        self.shown = prompt.turns[start - 1].text if start else ""
        self.words = prompt.turns[start].text
        self.request = self._read(self.words, prompt.subject)
        for aside in self.asides:
            self.request.person |= aside.person
            if aside.hotel and not self.request.hotel:
                self.request.hotel, self.request.nights = aside.hotel, aside.nights
                self.request.unsure |= aside.unsure

    @property
    def is_stranded(self) -> bool:
        return self.booking.get("status") not in ("rebooked", "confirmed")

    def has_tried(self, *tools: str) -> bool:
        return any(call.tool in tools for call in self.recent)

    def _start_of_request(self, prompt: Prompt) -> int:
        """A yes, a "try again" or a bare reference stands for what was asked before it."""
        turns = prompt.turns
        said = [index for index, turn in enumerate(turns) if turn.role == "user"]
        start, since = said.pop(), None
        while said:
            text, before = turns[start].text, turns[start - 1]
            asked = self._read(text, prompt.subject)
            if before.calls or before.role == "user":  # The request before it has no reply yet.
                is_new = asked.wants_flight or reading.NEGATION.search(reading.plain(text))
                if (is_new or asked.holds_back) and not yes_no.is_yes(text):
                    break
                self.asides += [] if yes_no.is_yes(text) else [asked]
                start = said.pop()
                continue
            if SHALL_I in before.text and _is_yes_and_hotel(text, asked):
                self.asides.append(asked)
            elif yes_no.is_yes(text) and SHALL_I in before.text:
                # "OK, thanks" may only say that they have read it, so they are asked again.
                if since is None and not NOTED.fullmatch(reading.plain(text)):
                    self.agreed = before.text
            elif not (
                AGAIN.fullmatch(reading.plain(text)) or _is_only_reference(text, before.text)
            ):
                break
            start, since = said.pop(), since or start
        self.recent: list[Exchange] = [c for turn in turns[since or start :] for c in turn.calls]
        return start

    def _read(self, text: str, ref: str) -> reading.Request:
        legs, hotels = self.booking.get("legs", []), self.found["hotels"]
        for hotel in hotels:
            text = re.sub(rf"(?i)\b{re.escape(hotel['hotel_id'])}\b", hotel["name"], text)
            text = re.sub(rf"(?i)\b{re.escape(hotel['name'])}(?!\w)", r"\g<0> hotel", text)
        known = [ref, *(hotel["name"] for hotel in hotels)]
        known += [leg[name] for leg in legs for name in ("flight_id", "number")]
        places = [
            f"{word} {name}"
            for leg in legs
            for end, way in (("origin", "from"), ("destination", "to"))
            for name in (leg[end], airports.city(leg[end]))
            for word in (way, "at", "in", "near")
        ]
        today = date.fromisoformat(self.booking.get("today", "2000-01-01"))
        return reading.read(text, today, known, places)


def latest(calls: list[Exchange], tool: str) -> Found:
    results = [call.result for call in calls if (call.tool, call.status) == (tool, "ok")]
    found: Found = json.loads(results[-1]) if results else {}
    return found


def is_served(prompt: Prompt) -> bool:
    """The request was understood well enough to tell, and each thing in it has been tried."""
    now = Situation(prompt)
    request = now.request
    wanted = {"rebook": request.wants_flight, "add_hotel": bool(request.hotel)}
    if request.person or not any(wanted.values()):
        return False
    if not all(now.has_tried(tool) for tool, is_wanted in wanted.items() if is_wanted):
        return False
    # Words that the rules do not know may ask for the other of the two, or for a second hotel.
    return not request.unsure or (not request.hotel and _asks_only_for_a_flight(now.words))


def _asks_only_for_a_flight(words: str) -> bool:
    return claims.is_english(words) and not SHELTER.search(reading.plain(words))


def _is_only_reference(text: str, question: str) -> bool:
    refs = reading.references(text)
    request = reading.read(text, date.min, refs)
    return WHICH_BOOKING in question and not (request.asks or request.status or request.farewell)


def _is_yes_and_hotel(text: str, request: reading.Request) -> bool:
    is_yes = yes_no.is_yes(re.split(r"[,.!]|\band\b", text)[0])
    return is_yes and bool(request.hotel) and not (request.wants_flight or request.holds_back)
