"""Where a conversation about a known booking stands: what was asked for, offered and tried."""

import json
import re
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from django.utils import timezone

from agent.llm.prompts import Exchange, Prompt, Proposal
from rebooking.assistant import reading, references, text, topics
from rebooking.assistant.orders import CANCEL, REFUND
from rebooking.assistant.particulars import Found, Known
from rebooking.travel import airports, trips

AGAIN = re.compile(r"(?:please )?(?:try again|retry)(?:,? please)?\W*")


class Pick(NamedTuple):
    """What one part of a request comes to: a call with its description, or only words."""

    words: str
    tool: str = ""
    arguments: Found | None = None
    is_sure: bool = True

    @property
    def call(self) -> Proposal:
        return Proposal(self.tool, self.arguments)


class Situation:
    def __init__(self, prompt: Prompt) -> None:
        self.prompt, turns = prompt, prompt.turns
        calls = [call for turn in turns for call in turn.calls]
        self.booking = latest(calls, "lookup_booking")
        unfiltered = [call for call in calls if call.arguments.keys() <= {"booking_ref"}]
        self.found: Found = {"offers": [], "hotels": []} | latest(unfiltered, "search_alternatives")

        said = [index for index, turn in enumerate(turns) if turn.role == "user"]
        self.recent = [call for turn in turns[said[-1] :] for call in turn.calls]
        # A "try again" or a bare reference stands for what was asked before it.
        while len(said) > 1 and self._repeats(turns[said[-1]].text, turns[said[-1] - 1].notes):
            said.pop()
        self.words = turns[said[-1]].text
        before = turns[said[-1] - 1].notes if said[-1] else {}
        self.listed: list[str] = before.get("listed", [])
        """The flights in our last reply."""
        self.offered = [Pick(*pick) for pick in before.get("offered", [])]
        """What our last reply asked them to say yes to."""
        self.reading = reading.read(self.words, self._known())

    @cached_property
    def trip(self) -> trips.Trip:
        return trips.load(self.prompt.subject)

    @property
    def is_stranded(self) -> bool:
        return self.booking.get("status") not in ("rebooked", "confirmed", "refunded")

    @property
    def party_differs(self) -> bool:
        said = self.reading
        is_about_us = bool(said.wants) or not said.topics
        return is_about_us and said.party not in (None, self.booking.get("passengers"))

    @cached_property
    def agrees(self) -> bool:
        """All of the message is a yes. "OK, thanks" may only say that they have read it."""
        words = self.reading.words
        if all(pick.tool in (REFUND, CANCEL) for pick in self.offered):
            words = re.sub(r"\b(?:cancel|refund)(?: it| me| that)?\b", "", words)
        is_yes = text.has(words, "yes") and not text.without(words, "yes", "yes_fillers")
        return bool(self.offered) and is_yes and "?" not in self.words

    @property
    def keeps_offer(self) -> bool:
        """No plain yes, but it leaves our question open, as "ok" and "yes, and a hotel" do."""
        opening = self.reading.words.partition(" ")[0]
        return (opening == "ok" or text.has(opening, "yes")) and not self.reading.holds_back

    @property
    def recent_purchases(self) -> bool:
        return self.has_tried(*reading.TOPIC_OF)

    def has_tried(self, *tools: str) -> bool:
        return any(call.tool in tools for call in self.recent)

    def _repeats(self, words: str, before: Found) -> bool:
        if before.get("asks_reference") and self.prompt.subject in references.find(words):
            return not reading.read(
                re.sub(re.escape(self.prompt.subject), "", words, flags=re.I)
            ).clear_topics
        return bool(AGAIN.fullmatch(text.plain(words)))

    def _known(self) -> Known:
        legs = self.booking.get("legs", [])
        names = {self.prompt.subject: ("REF", "")}
        for offer in self.found["offers"]:
            number = re.match(r"\D*?\w\D[ -]?(\d{3,4}),", offer["summary"])
            names |= {number[1]: ("CODE", offer["flight_id"])} if number else {}
        for leg in legs:
            for code in (leg["origin"], leg["destination"]):
                names |= dict.fromkeys(_names_of(code), ("PLACE", code))
            if leg["status"] == "cancelled":
                names |= dict.fromkeys((leg["flight_id"], leg["number"]), ("OLD", ""))
        for hotel in self.found["hotels"]:
            short = hotel["name"].split()[0]
            is_telling = (
                len(short) > 3
                and short not in names
                and text.tidy(short) not in topics.current().known
            )
            spellings = [hotel["hotel_id"], hotel["name"], *[short] * is_telling]
            names |= dict.fromkeys(spellings, ("NAMED", hotel["hotel_id"]))
        tidy = {text.tidy(name): meaning for name, meaning in names.items()}
        if not legs:
            return Known(names=tidy)
        leg = next((leg for leg in legs if leg["status"] != "scheduled"), legs[0])
        now = airports.local(timezone.now(), leg["origin"]).replace(tzinfo=None)
        leaves, arrives = (
            datetime.fromisoformat(leg[end]).date() for end in ("departs", "arrives")
        )
        return Known(now, leaves, arrives, tidy)


def _names_of(code: str) -> list[str]:
    """The code, the city, and what the airport's name adds to it, such as "Heathrow"."""
    city = airports.city(code)
    own = re.sub(rf"{re.escape(city)}|International|Airport", "", airports.find(code).name).strip()
    return [name for name in (code, city, own) if name and name.lower() not in text.OWN_WORDS]


def latest(calls: list[Exchange], tool: str) -> Found:
    results = [call.result for call in calls if (call.tool, call.status) == (tool, "ok")]
    found: Found = json.loads(results[-1]) if results else {}
    return found
