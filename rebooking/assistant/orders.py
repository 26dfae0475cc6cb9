"""The one question that must never be wrong: did they ask us to buy this?

Only if every word of the clauses that ask for it is known, and nothing else casts doubt on it.
"""

import re
from collections.abc import Iterator

from rebooking.assistant import particulars, topics
from rebooking.assistant.particulars import Found, Known, Particulars
from rebooking.assistant.text import has, phrases, without

FLIGHT, HOTEL, REFUND, CANCEL = "rebook", "add_hotel", "refund_booking", "cancel_hotel"
EXACT, FILTERS = {"CODE", "AT", "NTH"}, {"WHEN", "HOW", "SOON"}
PICKS = {"BEST", *EXACT}
OWN_WORDS = {
    FLIGHT: ("flight_fillers", "free_choice"),
    HOTEL: ("hotel_fillers", "hotel_orders"),
    REFUND: ("refund", "refund_fillers"),
    CANCEL: ("drops_stay", "hotel_fillers"),
}
HISTORY = re.compile(
    r"\b(?:(?:my|the|they|you) )?(?:(?:booking|flight|plane|\S*\d\S*|to \w+|today|tomorrow) ){0,4}"
    r"(?:(?:was|is|got|has|have|been|just) ){0,3}(?:cancelled|delayed)(?! flight| booking)"
    r"(?: my flight)?(?: again| today| tonight| tomorrow| yesterday| this \w+)?"
)


class Request:
    """What a message asks to buy, read clause by clause."""

    def __init__(self, said: str, known: Known, declined: set[str]) -> None:
        self.found: dict[str, Found] = {tool: {} for tool in (*OWN_WORDS, "")}
        self.wants: list[str] = []
        self.unread: list[str] = []
        self.is_question = self.holds_back = self.is_doubtful = self.has_story = False
        self._asked: set[str] = set()
        self._marks: set[str] = set()
        self._has_terms = self._ends_trip = self._is_told = False
        said, told = HISTORY.subn(",", said)
        for clause, is_question in _clauses(said):
            self._read(Particulars(clause, known), is_question)

        if HOTEL in declined and not self.wants:  # "I don't need the room, cancel it."
            self.wants, self._asked = [CANCEL], {CANCEL} if has(said, "cancels_it") else set()
        is_exact, flight = bool(self._marks & EXACT), self.found[FLIGHT]
        # After a story, a bare flight number or "next flight tomorrow" may be one more part of it.
        may_be_news = is_exact or "WHEN" in self._marks or has(said, "outcry")
        is_news = self._is_told or (may_be_news and (told or self.has_story))
        if self._marks & PICKS and not is_news:
            self._asked.add(FLIGHT)
        self.chooses = bool(self._marks & PICKS or (self._marks and FLIGHT in self._asked))
        # Terms in the story cannot bear on a flight that is named, or that nothing beats.
        is_soonest = flight.get("order", "SOON" in self._marks and "earliest") == "earliest"
        has_terms = "excludes" in flight or (self._has_terms and not is_soonest)
        is_whole = has(said, "whole_refund") and not (has(said, "keeps_trip") or _is_answered(said))
        doubts = [
            FLIGHT in self._asked and has_terms and not is_exact,
            REFUND in self.wants and self.has_story and not is_whole,
            (REFUND in self.wants or self._ends_trip) and bool({FLIGHT, HOTEL} & {*self.wants}),
            has(said, "looking") and FLIGHT in self._asked and not has(said, "books_it"),
            "NTH" in self._marks and len(self._marks - {"CODE"}) > 1,
            any("unclear" in self.found[tool] for tool in self.wants),
        ]
        self.is_doubtful |= any(doubts)
        self.holds_back |= bool(self._asked & declined)
        is_plain = not (self.is_question or self.holds_back or self.is_doubtful or self.unread)
        self.ordered = self._asked if is_plain else set()

    def _read(self, clause: Particulars, is_question: bool) -> None:
        rest, last = clause.rest, self.wants[-1] if self.wants else ""
        if "party" in clause.found:
            self.found[""]["party"] = clause.found.pop("party")
        if not (is_question or without(rest, "small_talk", "ends_trip", "fillers")):
            self._ends_trip |= has(rest, "ends_trip")
            self.holds_back |= has(rest, "sarcasm")
            self._asked |= {last} - {"", REFUND} if "please" in rest else set()
            return
        tool = _tool(rest, last)
        marks = set(rest.split()) & (PICKS | FILTERS)
        self.holds_back |= has(rest, "hesitation")
        # A question about something else, such as a bag, leaves an order standing.
        self.is_question |= is_question and (bool(tool) or not _is_answered(rest))
        if not tool:
            self.has_story = True
            self._has_terms |= bool(marks) or has(rest, "terms")
            is_bare = not without(rest, "negation", "fillers", "orders", "wishes", "question")
            self.holds_back |= is_bare and has(rest, "negation")
            self.is_doubtful |= has(rest, "hearsay") or (bool(last) and has(rest, "undoing"))
            return
        self.wants.append(tool)
        self.holds_back |= has(rest, "negation")
        self.is_doubtful |= has(rest, "misleading")
        self._is_told |= has(rest, "telling")
        self.unread += _unknown(rest, tool)
        particulars.add(self.found[tool], clause.found)
        if tool == FLIGHT:
            self._marks |= marks | ({"ANY"} if has(rest, "free_choice") else set())
        if _asks(rest, tool, marks) or (tool == HOTEL and self._asked and "HOTEL" in rest):
            self._asked.add(tool)


def _tool(rest: str, last: str) -> str:
    """The one that a clause is about, if any."""
    marks = set(rest.split())
    if has(rest, "refund", "drops_stay"):
        return REFUND if has(rest, "refund") else CANCEL
    is_more = last == HOTEL and not marks & PICKS and not _unknown(rest, HOTEL)
    if is_more or marks & {"HOTEL", "NAMED", "NIGHTS"}:
        return HOTEL
    if not _unknown(rest, FLIGHT):
        is_flight = last == FLIGHT or marks & (PICKS | FILTERS)
        return FLIGHT if is_flight or has(rest, "flight", "orders", "free_choice") else ""
    is_asking = marks & FILTERS or has(rest, "orders", "wishes")
    return FLIGHT if marks & {"HOW", *PICKS} or (is_asking and has(rest, "flight")) else ""


def _unknown(rest: str, tool: str) -> list[str]:
    return without(rest, "orders", "wishes", "fillers", *OWN_WORDS[tool]).split()


def _asks(rest: str, tool: str, marks: set[str]) -> bool:
    is_wished = has(rest, "wishes") or "please" in rest
    if tool == FLIGHT:  # "I need to be there by nine" says what matters, and not yet what to do.
        is_wished &= has(rest, "flight", "that_one") or bool(marks - {"WHEN", "HOW"})
    if tool == HOTEL and "the HOTEL" in rest:
        return has(rest, "books_the_hotel")
    outright = {FLIGHT: "orders", HOTEL: "hotel_orders", REFUND: "refund_orders"}
    return tool == CANCEL or is_wished or has(rest, "orders", outright[tool])


def _clauses(said: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is a question. "Could you book" is an order."""
    for sentence, stops in re.findall(r"(\S.*?)((?: [.!?])+(?!\S)|$)", said):
        polite = ("polite", "polite_with_please") if "please" in sentence else ("polite",)
        is_polite = has(sentence, *polite) and not has(sentence, "refund")
        clauses = list(_split(sentence.split()))
        asks = [has(clause, "question") and not has(clause, "no_question") for clause in clauses]
        for clause, is_question in zip(clauses, asks, strict=True):
            if is_polite and has(clause, *polite):
                yield phrases("politeness").sub("please ", f"{clause} ").strip(), False
            else:
                yield clause, is_question or ("?" in stops and not any(asks) and not is_polite)


def _split(words: list[str]) -> Iterator[str]:
    """People on phones leave out commas, so a clause also ends where the next plainly begins."""
    clause: list[str] = []
    for at, word in enumerate(words):
        ahead, pair = " ".join(words[at : at + 5]), " ".join([*clause[-1:], word])
        is_joint = word in (",", ".") or has(ahead, "joints")
        is_negated = has(" ".join(clause[-3:]), "negation") and word not in ("i", "just", "please")
        is_new = has(ahead, "openings") and not (is_negated or has(pair, "leads_on"))
        if is_joint or is_new:
            yield from [" ".join(clause)] if clause else []
            clause = []
        clause += [] if is_joint else [word]
    yield from [" ".join(clause)] if clause else []


def _is_answered(words: str) -> bool:
    return any(name not in topics.ACTED_ON for name in topics.current().scores(words))
