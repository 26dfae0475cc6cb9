"""The one reading of a message: its topics, its wishes, and what was not understood."""

import re
from dataclasses import dataclass
from datetime import datetime

from rebooking.assistant import text, topics
from rebooking.assistant.orders import CANCEL, FLIGHT, HOTEL, REFUND, Request
from rebooking.assistant.particulars import DAY, Found, Known
from rebooking.travel import search, stays

TOPIC_OF = {FLIGHT: "flight", HOTEL: "hotel", REFUND: "refund", CANCEL: "hotel"}
DECLINED = {FLIGHT: "no_flight", HOTEL: "no_hotel", REFUND: "no_refund", "person": "no_person"}
FILTERS = ("day", "not_before", "not_after", "direct_only", "avoid", "via")
NOTHING_KNOWN = Known()


@dataclass(frozen=True)
class Reading:
    topics: tuple[str, ...]  # Likeliest first, and none if nothing was understood
    clear_topics: set[str]  # Those with more than a hint behind them
    wants: set[str]  # The tools that it asks for, or about
    ordered: set[str]  # Those that it plainly tells us to use
    declined: set[str]
    unread: list[str]  # What was not understood of a request. Marks are in capitals.

    wishes: search.Wishes
    best: str  # `cheapest`, `earliest` or `latest`, if it says so
    position: int | None  # In the list that the traveller was last shown, from 1
    may_be_pm: bool  # It names a flight by a time such as 7:40.
    chooses: bool  # It says enough to choose one flight by.
    stay: stays.Wishes
    hotel_id: str
    airport: str
    party: int | None

    is_question: bool
    holds_back: bool
    is_doubtful: bool  # Some of it may set terms that we have not read.
    has_story: bool  # Some of it is about nothing that we can buy.
    words: str  # Tidy and well spelled, with no stops

    @property
    def person(self) -> bool:
        return "person" in self.clear_topics

    @property
    def undoes(self) -> bool:
        return text.has(self.words, "undoing")

    def is_only(self, *phrases: str) -> bool:
        return bool(self.words) and not text.without(self.words, *phrases)


def read(message: str, known: Known = NOTHING_KNOWN) -> Reading:
    listed, names = topics.current(), " ".join(known.names).split()
    tidy = text.tidy(message).split()
    said = " ".join(word if word in names else text.spelled(word, listed.known) for word in tidy)
    words = re.sub(r" ?(?<!\S)[.,!?](?!\S)", "", said).strip()
    declined = {name for name, phrases in DECLINED.items() if text.has(said, phrases)}
    kept = text.phrases(*DECLINED.values()).sub(", ", f"{said} ").strip()
    asked = Request(kept, known, declined)
    flight, hotel = asked.found[FLIGHT], asked.found[HOTEL] | asked.found[CANCEL]

    scores = listed.scores(kept)
    is_one_word = " " not in text.without(words, "fillers", "wishes")  # Such as "agent"
    clear = {name for name in scores if is_one_word or scores[name] >= listed[name].weight}
    for tool in asked.wants:
        is_plain = tool != FLIGHT or asked.chooses or bool(flight.keys() - {"day", "place"})
        least = 10 + (tool == FLIGHT) if tool in asked.ordered else 0.8 if is_plain else 0.1
        scores[TOPIC_OF[tool]] = max(scores.get(TOPIC_OF[tool], 0), least)
    if not scores and (FLIGHT in declined or text.has(words, "undoing")):
        scores["flight"] = topics.HINT
    return Reading(
        topics=tuple(sorted(scores, key=lambda name: -scores[name])[:3]),
        clear_topics=clear,
        wants=set(asked.wants),
        ordered=asked.ordered,
        declined=declined,
        unread=asked.unread,
        wishes=_wishes(flight, known),
        best=flight.get("order", ""),
        position=flight.get("position"),
        may_be_pm=flight.get("may_be_pm", False),
        chooses=asked.chooses,
        stay=_stay(hotel, known),
        hotel_id=hotel.get("named", ""),
        airport=hotel.get("place", ""),
        party=asked.found[""].get("party"),
        is_question=asked.is_question,
        holds_back=asked.holds_back,
        is_doubtful=asked.is_doubtful,
        has_story=asked.has_story,
        words=words,
    )


def _wishes(found: Found, known: Known) -> search.Wishes:
    wishes = {name: found[name] for name in FILTERS if name in found}
    wishes |= {"not_before": found["at"], "not_after": found["at"]} if "at" in found else {}
    if "arrive_by" in found:
        day = found.get("lands") or found.get("day")
        by = datetime.combine(day or max(known.arrives, known.now.date()), found["arrive_by"])
        wishes["arrive_by"] = by + DAY * (not day and by < known.now)
    order: search.Order = "cheapest" if found.get("order") == "cheapest" else "earliest"
    return search.Wishes(order, flight=found.get("code", ""), **wishes)


def _stay(found: Found, known: Known) -> stays.Wishes:
    day = found.get("day") or found.get("lands")
    has_begun = day == known.now.date() and known.now.hour < 5  # Tonight, in the small hours
    rest = {name: found[name] for name in ("nights", "until_flight", "rooms") if name in found}
    return stays.Wishes(day and day - DAY * has_begun, **rest)
