"""The one reading of a message: its topics, its wishes, and what was not understood.

Topics are matched loosely. Whether something was ordered is not: every word of the clauses that
ask for it must be known, and nothing else in the message may cast doubt on it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from rebooking.assistant import particulars, text, topics
from rebooking.assistant.particulars import DAY, Known, Particulars
from rebooking.assistant.text import has, without
from rebooking.travel import search, stays

FLIGHT, HOTEL, REFUND, CANCEL = "rebook", "add_hotel", "refund_booking", "cancel_hotel"
TOPIC_OF = {FLIGHT: "flight", HOTEL: "hotel", REFUND: "refund", CANCEL: "hotel"}
NOTHING_KNOWN = Known()
PICKS = {"BEST", "CODE", "AT", "NTH"}
FILTERS = {"WHEN", "HOW", "SOON"}

_ASKING = "can|could|may|do|did|should|shall|will|would|am|are|have|was|if|that|when|once|unless"
_LEADING = "i|you|to|not|no|please|just|never|will|would|might|may|also|still|do|they|he|she|can"
CLAUSE_END = re.compile(
    r" (?:,|and|but|so(?! much)|because|as(?= i | my )|with(?= an? (?:hotel|room))) "
    rf"|{''.join(rf'(?<!\b{word})' for word in _ASKING.split('|'))} (?=i |this is )"
    r"|(?<!\bfor)(?<!\bif) (?=(?:my \w+|it) (?:is|are|has) \w)"
    rf"|{''.join(rf'(?<!\b{word})' for word in _LEADING.split('|'))}"
    r" (?=(?:please |just )*(?:need|want|(?:re)?book|(?:put|get) me) |(?:can|could) you )"
)
HISTORY = re.compile(
    r"(?:(?:my|the|they|you) )?(?:(?:booking|flight|plane|\S*\d\S*|to \w+|today|tomorrow) ){0,4}"
    r"(?:(?:was|is|got|has|have|been|just) ){0,3}(?:cancelled|delayed)(?! flight| booking)"
    r"(?: my flight)?(?: again| today| tonight| tomorrow| yesterday| this \w+)?"
)
DECLINED = re.compile(
    rf"{text.phrases('declines').pattern}(flight|rebook\w*|hotel|room|refund|person|human|agent)s?\b"
    r"(?: room)?(?: anymore| any more| after all)?"
    r"|(?<=, )no (hotel|room)(?: needed)?(?= [,.!]| thanks| $)"
)


@dataclass
class Reading:
    topics: tuple[str, ...] = ()
    """Likeliest first, and none if nothing was understood."""
    clear_topics: set[str] = field(default_factory=set)
    """Those with more than a hint behind them."""
    wants: set[str] = field(default_factory=set)
    """The tools that it asks for, or about."""
    ordered: set[str] = field(default_factory=set)
    """Those that it plainly tells us to use."""
    declined: set[str] = field(default_factory=set)
    unread: list[str] = field(default_factory=list)
    """The words of a request that were not understood."""

    wishes: search.Wishes = field(default_factory=search.Wishes)
    best: str = ""
    """`cheapest`, `earliest` or `latest`, if it says so."""
    position: int | None = None
    """In the list that the traveller was last shown, from 0."""
    may_be_pm: bool = False
    """It names a flight by a time such as 7:40."""
    chooses: bool = False
    """It says enough to choose one flight by."""
    stay: stays.Wishes = stays.USUAL
    hotel_id: str = ""
    airport: str = ""
    party: int | None = None

    is_question: bool = False
    holds_back: bool = False
    is_doubtful: bool = False
    """Some of it may set terms that we have not read."""
    has_story: bool = False
    """Some of it is about nothing that we can buy."""
    undoes: bool = False
    changes: bool = False
    is_farewell: bool = False
    is_greeting: bool = False

    @property
    def person(self) -> bool:
        return "person" in self.clear_topics


def read(message: str, known: Known = NOTHING_KNOWN) -> Reading:
    listed = topics.current()
    names = " ".join(known.names).split()
    tidy = text.tidy(message).split()
    said = " ".join(word if word in names else text.spelled(word, listed.known) for word in tidy)
    bare = " ".join(word for word in said.split() if word not in ".,!?")
    reading = Reading(
        undoes=has(bare, "undoing"),
        changes=has(bare, "changing"),
        is_farewell=bool(bare) and not without(bare, "farewell"),
        is_greeting=bool(bare) and not without(bare, "greeting"),
    )
    for match in DECLINED.finditer(f"{said} "):
        kind = {"fl": FLIGHT, "ho": HOTEL, "ro": HOTEL}.get((match[1] or match[2])[:2])
        reading.declined.add(kind or (FLIGHT if match[1].startswith("reb") else match[1]))
    kept = DECLINED.sub(",", f"{said} ")
    Request(reading, known).read(kept)

    scores = listed.scores(kept) or (listed.scores(said) and {"flight": topics.HINT / 10})
    if len(scores) == 1 and " " not in without(bare, "fillers", "wishes"):
        scores = {name: listed[name].weight for name in scores}  # A hint alone, such as "agent".
    reading.clear_topics = {name for name, score in scores.items() if score >= listed[name].weight}
    for tool in reading.wants:
        is_clear = tool != FLIGHT or reading.chooses or reading.wishes != search.Wishes()
        least = 10 + (tool == FLIGHT) if tool in reading.ordered else 0.8 if is_clear else 0.1
        scores[TOPIC_OF[tool]] = max(scores.get(TOPIC_OF[tool], 0), least)
    if reading.undoes and not scores:
        scores["flight"] = 1
    reading.topics = tuple(sorted(scores, key=lambda name: -scores[name])[:3])
    return reading


class Request:
    """Goes through a message clause by clause, and fills in what it asks to buy."""

    def __init__(self, reading: Reading, known: Known) -> None:
        self.reading, self.known = reading, known
        self.flight: dict[str, Any] = {}
        self.hotel: dict[str, Any] = {}
        self.marks: set[str] = set()
        self.asked: set[str] = set()
        """The tools that a clause asks for in so many words."""
        self.last = ""
        self.is_outright = self.is_free = self.has_terms = self.ends_trip = False

    def read(self, said: str) -> None:
        reading = self.reading
        said = re.sub(
            r"\bfind ([^,.]{1,80}?)(?: ,)? and (?:re)?book (?:it|that|me on it)\b", r"book \1", said
        )
        said = re.sub(r"\bme and (?=my )", "me with ", said)
        said, told = (
            HISTORY.subn(",", said) if "cancelled" in said or "delayed" in said else (said, 0)
        )
        for clause, is_question in _clauses(said):
            self._clause(Particulars(clause, self.known), is_question)
        self._fill_in()

        is_exact = bool(self.marks & {"CODE", "AT", "NTH"})
        reading.chooses = bool(self.marks & PICKS) or (
            FLIGHT in self.asked and (self.is_free or bool(self.marks & FILTERS))
        )
        # After a story, a bare flight number may be one more part of it.
        if self.marks & PICKS and not (is_exact and (told or reading.has_story)):
            self.asked.add(FLIGHT)
        # Terms in the story cannot bear on a flight that is named, or that nothing beats.
        is_soonest = reading.best == "earliest" or ("SOON" in self.marks and not reading.best)
        reading.is_doubtful |= (
            self.has_terms and FLIGHT in self.asked and not (is_exact or is_soonest)
        )
        reading.is_doubtful |= REFUND in reading.wants and (
            reading.has_story or len(reading.wants - {CANCEL}) > 1
        )
        reading.is_doubtful |= self.ends_trip and bool(reading.wants & {FLIGHT, HOTEL})
        reading.is_doubtful |= reading.position is not None and len(self.marks - {"CODE"}) > 1
        reading.holds_back |= bool(self.asked & reading.declined)
        if not (reading.is_question or reading.holds_back or reading.is_doubtful or reading.unread):
            reading.ordered = self.asked

    def _clause(self, clause: Particulars, is_question: bool) -> None:
        reading, found = self.reading, clause.found
        rest = text.phrases("hotel").sub("HOTEL ", f"{clause.rest} ").strip()
        reading.party = found.pop("party", reading.party)
        if not is_question and not without(without(rest, "small_talk"), "fillers"):
            self.asked |= (
                {self.last} if self.last and self.last != REFUND and "please" in rest else set()
            )
            return
        if (
            not is_question
            and has(rest, "ends_trip")
            and not without(without(rest, "ends_trip"), "fillers", "wishes")
        ):
            self.ends_trip = True
            return
        reading.holds_back |= has(rest, "hesitation")
        marks = set(rest.split()) & (PICKS | FILTERS)
        tool, unread = self._kind(rest, marks)
        is_negated = has(rest, "negation")
        # A question about something else, such as a bag, leaves an order standing.
        reading.is_question |= is_question and (bool(tool) or not _is_answered(rest))
        if not tool:
            reading.has_story = True
            self.has_terms |= bool(marks) or has(rest, "terms")
            reading.holds_back |= is_negated and not without(
                rest, "negation", "fillers", "orders", "wishes", "question"
            )
            reading.is_doubtful |= has(rest, "hearsay") or (
                bool(self.last) and has(rest, "undoing")
            )
            return
        self.last = tool
        reading.wants.add(tool)
        reading.holds_back |= is_negated
        reading.unread += unread
        is_outright = has(rest, "orders")
        is_asked = is_outright or has(rest, "wishes") or "please" in rest
        if tool == FLIGHT:
            self.marks |= marks
            self.is_free |= has(rest, "free_choice")
            # "I need to be there by nine" says what matters, and not yet what to do.
            is_asked &= is_outright or has(rest, "flight") or bool(marks - {"WHEN", "HOW"})
            is_asked |= rest.startswith("you ") and self.is_free
            reading.is_doubtful |= bool(
                re.search(r"(?:alternative|replacement) (?:to|for) CODE", rest)
            )
            reading.is_doubtful |= not particulars.add(self.flight, found)
        elif tool == HOTEL:
            is_asked |= bool(re.match(r"(?:an?|also) HOTEL|HOTEL for", rest)) or (
                bool(self.asked) and "HOTEL" in rest
            )
            is_asked &= "the HOTEL" not in rest or bool(
                re.search("book|reserve|HOTEL (?:at|in)", rest)
            )
            reading.is_doubtful |= not particulars.add(self.hotel, found)
        else:
            is_asked |= tool == CANCEL or bool(re.search(r"refund (?:me|it|my|the|every)", rest))
            particulars.add(self.hotel, found)
        reading.is_doubtful |= clause.is_at_odds
        self.asked |= {tool} if is_asked else set()

    def _kind(self, rest: str, marks: set[str]) -> tuple[str, list[str]]:
        """The tool that a clause is about, if any, and its words that we do not know."""

        def unknown(*lists: str) -> list[str]:
            return [
                w
                for w in without(rest, "orders", "wishes", "fillers", *lists).split()
                if w.islower() or w.isdigit()
            ] + strays(*lists)

        def strays(*lists: str) -> list[str]:
            return [""] * any(
                w.isupper() for w in without(rest, "orders", "wishes", "fillers", *lists).split()
            )

        if has(rest, "refund"):
            return REFUND, unknown("refund", "refund_fillers")
        if has(rest, "drops_stay"):
            return CANCEL, unknown("drops_stay", "hotel_fillers")
        is_more = self.last == HOTEL and not has(rest, "orders") and not unknown("hotel_fillers")
        if is_more or {"HOTEL", "NAMED", "NIGHTS"} & set(rest.split()):
            rest = rest.replace("BEST", "cheapest")
            return HOTEL, unknown("hotel_fillers")
        left = unknown("flight_fillers", "free_choice")
        is_asking = has(rest, "orders", "wishes") or has(rest, "free_choice")
        if marks - {"WHEN", "SOON"} or (marks and (not left or has(rest, "flight"))):
            return FLIGHT, left
        is_flight = has(rest, "flight") or (
            not left and (self.last == FLIGHT or has(rest, "orders", "free_choice"))
        )
        return (FLIGHT, left) if is_flight and (is_asking or not left) else ("", [])

    def _fill_in(self) -> None:
        reading, found, known = self.reading, self.flight, self.known
        reading.best, reading.position = found.get("order", ""), found.get("position")
        reading.may_be_pm = found.get("may_be_pm", False)
        reading.stay = particulars.stay_of(self.hotel, known)
        reading.hotel_id, reading.airport = self.hotel.get("named", ""), self.hotel.get("place", "")
        wishes = {
            name: found[name]
            for name in ("day", "not_before", "not_after", "direct_only", "avoid", "via")
            if name in found
        }
        if at := found.get("at"):
            wishes |= {"not_before": at, "not_after": at}
        if by := found.get("arrive_by"):
            day = found.get("arrival_day") or found.get("day")
            moment = datetime.combine(
                day or max(known.arrives or known.now.date(), known.now.date()), by
            )
            wishes["arrive_by"] = moment + DAY * (not day and moment < known.now)
        order: search.Order = "cheapest" if reading.best == "cheapest" else "earliest"
        reading.wishes = search.Wishes(order, flight=found.get("code", ""), **wishes)


def _clauses(said: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is a question. "Could you book" is an order."""
    for sentence, stop in re.findall(r"([^!?]+?)(?:( [.!?](?: [.!?])*)(?= |$)|$)", said):
        clauses = [
            words for part in CLAUSE_END.split(f" {sentence} ") if (words := part.strip(" ,"))
        ]
        polite = ("polite", "polite_with_please") if "please" in sentence else ("polite",)
        is_polite = has(sentence, *polite) and not has(sentence, "refund")
        opened = [bool(text.phrases("question").match(f"{clause} ")) for clause in clauses]
        for clause, is_open in zip(clauses, opened, strict=True):
            if is_polite and has(clause, *polite):
                yield (
                    re.sub(
                        r"(?:can|could|would|will|may) (?:you|(i)(?: please| just)? \w+)",
                        lambda m: "book" if m[1] else "",
                        clause,
                    ).strip(),
                    False,
                )
            else:
                is_bare = "?" in stop and not any(opened)
                yield (
                    clause,
                    is_bare
                    or (is_open and not re.match("would like|will take|will do|am ", clause))
                    or (is_open and clause.startswith("am i")),
                )


def _is_answered(clause: str) -> bool:
    return any(name not in topics.ACTED_ON for name in topics.current().scores(clause))
