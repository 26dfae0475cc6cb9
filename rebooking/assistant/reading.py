"""What a traveller's message asks for, as far as rules for English can tell.

No list can hold every way to mean something else. So from the first words that ask for a flight
or a hotel to the end, each clause must have a form that the rules know, or the request is unsure.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, time, timedelta

from anyascii import anyascii


def _any(phrases: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{phrases})\b")


NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
ORDINALS = ["first", "second", "third", "fourth", "fifth"]
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
PARTS_OF_DAY = {"morning": (0, 12), "afternoon": (12, 18), "evening": (17, 24), "tonight": (17, 24)}

_BUY = r"(?:re-?)?book|reserve|put|get|take|add|give|arrange|go with|go for|choose|pick"
_MOVE = r"move|switch|change"
_OURS = r"(?:my|our) (?:cancell?ed )?(?:flight|booking|trip|ticket)"
_MONTH = rf"({'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_CLOCK = r"(\d{1,2})(?::(\d\d) ?([ap]m)?| ?([ap]m))"

POLITE = re.compile(
    rf"\b(?:can|could|would|will) you (?:please |just )?(?=(?:{_BUY}|{_MOVE}|help)\b)"
)
QUESTION = re.compile(
    r"^(?:what|what's|whats|which|when|where|why|who|how|is|are|am|was|were|does|did|has"
    r"|(?:do|have) (?:i|you|we)|can|could|would|will|should|shall|may)\b"
)
COURTESY = _any(
    r"please|pls|plz|kindly|just|also|really|(?:right )?now|as well|(?:hi|hello|hey)(?: there)?"
    r"|good (?:morning|afternoon|evening)(?! flight)|^(?:yes|ok|okay|then|great)"
    r"|(?:many )?(?:thanks|thank you|thx|cheers)(?: a lot| (?:so|very) much| in advance)?+(?! for)"
)
_WANT = r"(?:i|we)(?: want| need| would like|'d like)"
ORDER = re.compile(
    rf"^(?:let's |help (?:me|us) (?:to )?(?={_BUY})"
    r"|(?:i|we)(?:'ll| will) (?=take|have|go)(?:have )?"
    rf"|{_WANT} (?:(?:you )?to (?:fly|go|travel|be(?= (?:re)?booked| on))?)?)? ?"
    rf"(?:(?:(?:re)?booked|{_BUY})\b(?: {_OURS}(?= (?:on|onto|to|for|it|there)\b|$))?"
    rf"|(?:{_MOVE})(?: (?:me|us|it|booking|{_OURS}))?(?: it)? (?:to|on|onto|there)\b)?"
    r"|(?:is|would be) (?:fine|ok)$|will do$|works(?: for (?:me|us))?$"
)
SMALL_TALK = re.compile(
    r"(?:(?:i|we) )?(?:(?:can't|cannot|don't want to) wait|(?:need )?help(?: me| us)?"
    r"|don't (?:care|mind)(?: about)?(?: the (?:price|cost))?)"
    r"|(?:the )?(?:price|cost) doesn't matter|no matter the (?:price|cost)|whatever it costs"
    r"|(?:it's|it is|this is) urgent|sorry to bother you"
    r"|(?:thanks|thank you)(?: (?:so|very) much)? for (?:your|the) help"
    r"|(?:my |our |the )?flight (?:it )?cancell?ed(?: on (?:booking )?it)?"
    r"|(?:i|we)(?:'ve| have| already| booked| got)+ (?:an?|(?:my|our) own) (?:hotel|room)"
    r"(?: already| booked)?"
    r"|(?:i|we) have an? (?:important )?(?:meeting|wedding|funeral|appointment|interview)"
    r"|(?:i'm|i am|we're|we are) (?:stuck|stranded)(?: here| at the airport)?"
    r"|(?:my |our |the )?(?:booking |(?:booking )?ref(?:erence)? )(?:number |code )?(?:is )?it"
)
HISTORY = re.compile(
    r"[^,.;!?]{0,80}?\b(?:was|is|got|been|were) (?:just )?(?:cancell?ed|delayed)\b"
    r"(?: (?:today|tonight|tomorrow|yesterday|this \w+))?"
)
CLAUSE_END = re.compile(
    rf"[,;]|: | - |\b(?:and|but|so(?! much)|plus|with(?= an? ))\b| (?=please (?:{_BUY})\b)"
)
NEGATION = _any(r"no|not|never|nothing|neither|nor|without|avoid|\w+n't|dont|cant|wont|cannot")
HESITATION = _any(
    r"yet|wait|hold|maybe|perhaps|might|if|unless|until|whether|think\w*|consider\w*|wonder\w*"
    r"|decide|let you know|get back to|never ?mind|forget|stop|cancel|refund|kidding|scratch that"
    r"|show|list|tell|know|see|check|compare|look(?:ing)?|quote|price of|cost of|details|info\w*"
)
ON_TERMS = _any(
    r"once|when|provided|assuming|as long as|in case|only|said|says|told|wrote|behalf|example"
    r"|for (?:my|a|him|her|them)|(?!it's|let's|that's|today's|tomorrow's)\w+'s"
)
CONDITION = _any(
    r"before|by|under|below|less than|max\w*|arriv\w+|land\w*|via|through|except|other than"
    r"|apart from|or|business|premium|class|upgrade|week|weekend|month|later|latest|noon"
    r"|last|second|third|after|instead|too|days?|\d+|to (?!be|go|fly|get|leave|travel)[a-z]+"
)
OWN_STORY = re.compile(r"(?:i|we|my|our|this|it|sorry)\b")
ARRIVING = re.compile(r"\b(?:get|be)(?: me| us)? (?:there|in)\b")
RESERVATION = re.compile(r"\bbut\b(?![^,.]{0,30}\bhotel)")
TRAVELLING = _any(rf"fly|travel|re-?book|flight|plane|there|put|{_MOVE}|^book(?! it)")
ANY_FLIGHT = _any(r"fly|re-?book(?:ed)?|flight|plane")
FIND_AND_BOOK = re.compile(
    r"\bfind\b([^,.;]{1,80}?),? and (?:re-?)?book (?:it|that|(?:me|us) on it)\b"
)
YOUR_CHOICE = re.compile(
    r"you (?:choose|pick|decide)|(?:either|any|whichever)(?: one)?(?: is fine)?"
)
CHEAPEST = _any(
    r"cheap(?:est)?(?: fare)?|least expensive|lowest[- ](?:price|fare|cost)d?"
    r"|(?<=the )cheaper(?= one)"
)
EARLIEST = _any(
    r"(?:(?:arrives|arriving|gets there) )?(?:earliest|soonest)(?: arrival)?"
    r"|(?:first|next)(?= (?:available|possible|flight|plane|direct))|(?<=the )earlier(?= one)"
)
HURRY = _any(r"asap|as (?:soon|early) as possible|any flight")
DIRECT = _any(r"direct|non-?stop")
HOTEL = _any(r"hotels?|rooms?|accommodation|(?:somewhere|place) to (?:stay|sleep)")
NO_HOTEL = re.compile(
    r"(?:no(?: need for an?)?|without(?: an?)?|(?:(?:i|we) )?(?:don't|dont|do not|won't)"
    rf" (?:need|want|book|add)(?: me| us)? (?:an?|any|the)) {HOTEL.pattern}(?: needed| room)?"
)
PERSON = re.compile(
    r"(?:^|\b(?:talk|speak|chat|connect|transfer|through|want|need|like|get|call|ask)\b.{0,25}?\b)"
    r"(?<!one )(?<!per )(?:an? )?(?:real |live )?"
    r"(?:human|person|agent|representative|operator|staff|supervisor|manager)\b"
    r"|\b(?:talk|speak) (?:to|with) some(?:one|body)\b"
)
STATUS = _any(r"status|am i (?:re)?booked|am i on|go(?:ne)? through|itinerary|what is booked")
FAREWELL = re.compile(
    r"(?:\W*\b(?:no|thanks|thank you|so much|great|perfect|ok|that's all|that is all|bye|goodbye"
    r"|cheers|never ?mind|i'm fine|nothing else)\b){1,6}\W*"
)
CODE = re.compile(
    r"(?<![\w-])(?:(?=[\w+-]{0,64}\d)(?=[\w+-]{0,64}[a-z])\w[\w+-]*"
    r"|(?!(?:at|to|on|in|of|by|is|me|my|us|or|do|no|go|we|be)\b)[a-z]{2} \d{1,4}\b)"
)

# What may be left of a clause after its order, as words that each end in a space. Capitals stand
# for what was read out of it, "it" for a name of the booking's and "there" for one of its places.
_WHO = r"(?:me |us |(?:booking )?it )?"
_FOR_US = r"(?:for|on|to) (?:(?:my |our )?booking (?:it )?|it )|for (?:me|us) "
FLIGHT_FORM = re.compile(
    rf"{_WHO}(?:there ){{0,2}}(?:a seat |seats |a ticket |tickets )?(?:(?:on|onto|to|for|with) )?"
    r"(?:the |an? |another |wh(?:ich|at)ever (?:is )?)?"
    r"(?:(?:flight )?(?:number )?(?:CODE ){1,2}(?:flight |one |option )?"
    r"|(?:(?:BEST|WHEN|available|possible|new|alternative|replacement) ){0,6}"
    r"(?:(?:flight|plane) (?:out )?|one |option |departure )?(?:available |possible )?)"
    r"(?:(?:(?:for|on|at|in|leaving|that is|that) ){0,2}(?:the )?(?:WHEN|BEST) "
    rf"|there |instead |you (?:have|can find) |{_FOR_US}){{0,6}}"
)
HOTEL_FORM = re.compile(
    rf"{_WHO}(?:in |NIGHTS (?:at |in )?)?(?:the |an? )?(?:BEST |airport |NIGHTS )?"
    r"(?:(?:HOTEL )?(?:it )?(?:HOTEL ){1,2}(?:stay )?)?"
    r"(?:(?:at|in) (?:the |an? )?(?:it )?HOTEL |(?:at|near) the airport |there |too |overnight "
    rf"|(?:for )?(?:NIGHTS|tonight|the night) |{_FOR_US}){{0,6}}"
)


@dataclass
class Request:
    order: set[str] = field(default_factory=set)
    """`cheapest`, `earliest`, or both."""
    flights: list[str] = field(default_factory=list)
    position: int | None = None
    """In the list that the traveller was last shown, from 0."""
    day: date | None = None
    leaves: tuple[time, time] | None = None
    direct: bool = False
    names_flight: bool = False
    """It says enough to choose a flight by."""
    wants_flight: bool = False
    """It asks to be rebooked, perhaps without saying how."""

    hotel: str = ""
    """The words about a hotel, if one is wanted."""
    nights: int = 1

    person: bool = False
    status: bool = False
    farewell: bool = False
    is_question: bool = False
    holds_back: bool = False
    """A negation or a hesitation."""
    unsure: bool = False

    @property
    def asks(self) -> bool:
        """It asks for something, or takes something back."""
        wishes = (self.wants_flight, self.day, self.leaves, self.direct, self.hotel, self.person)
        return any(wishes) or self.holds_back


def plain(text: str) -> str:
    return " ".join(anyascii(text).lower().replace("\n", ". ").split())


def read(
    text: str, today: date, known: Collection[str] = (), places: Collection[str] = ()
) -> Request:
    """`known` names and `places` ("to Berlin") are the booking's own, so they ask for nothing."""
    text = FIND_AND_BOOK.sub(r"book\1", plain(text))
    request = Request(status=bool(STATUS.search(text)), farewell=bool(FAREWELL.fullmatch(text)))
    names = dict.fromkeys(map(plain, known), "it") | dict.fromkeys(map(plain, places), "there")
    has_story = is_ordered = False
    for clause, is_question, ends_sentence in _clauses(text):
        request.is_question |= is_question
        rest = " ".join(COURTESY.sub(" ", _unnamed(clause, names)).split())
        if SMALL_TALK.fullmatch(rest):
            continue
        if YOUR_CHOICE.fullmatch(rest):
            rest = clause = "the earliest"
        request.holds_back |= bool(HESITATION.search(clause))
        if PERSON.search(clause):
            request.person |= not NEGATION.search(clause)
        elif NEGATION.search(clause):
            # Turning down a hotel says nothing against a flight. Any other no might.
            request.holds_back |= bool(request.hotel) or not NO_HOTEL.fullmatch(rest)
        elif HOTEL.search(clause) or re.search(r"\bnights?\b(?! flight)", clause):
            _read_hotel(request, clause, rest)
        elif not _read_flight(request, rest, today):
            is_story = ends_sentence or OWN_STORY.match(rest)
            request.unsure |= not is_story or not _may_precede(request, rest)
            has_story = True
            continue
        is_ordered |= "please" in clause or _without_order(rest) != rest
    # After a story, a bare flight number may be one more part of it.
    has_story |= bool(HISTORY.search(text)) and not request.order
    request.unsure |= (has_story and not is_ordered) or _is_at_odds(request, text)
    return request


def _may_precede(request: Request, story: str) -> bool:
    """Words that we do not know may lead up to a request, if they set no terms."""
    has_begun = request.wants_flight or request.hotel
    return not (has_begun or CONDITION.search(story) or ON_TERMS.search(story))


def _is_at_odds(request: Request, text: str) -> bool:
    """Some part of it would go unheeded."""
    is_timed = request.day or request.leaves
    if request.position is not None and (is_timed or request.order or request.flights):
        return True
    if request.hotel and (not HOTEL.search(text) or (is_timed and not request.names_flight)):
        return True
    return bool(RESERVATION.search(text))


def _unnamed(clause: str, names: dict[str, str]) -> str:
    for name in sorted((name for name in names if name and name in clause), key=len, reverse=True):
        clause = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", names[name], clause)
    return clause


def _without_order(clause: str) -> str:
    return ORDER.sub("", clause)


def references(text: str) -> list[str]:
    """What may be a booking reference, likeliest first."""
    ranked = []
    for found in re.finditer(r"(?<![\w-])[A-Za-z0-9][A-Za-z0-9-]{2,30}[A-Za-z0-9](?![\w-])", text):
        word, before = found.group(), text[max(found.start() - 30, 0) : found.start()].lower()
        cued = re.search(r"(?:booking|ref|reference|pnr|locator|code|number)\W*(?:is\W+)?$", before)
        stands_out = bool(cued) or word == text.strip(" .!\n")
        has_digit, is_six = any(map(str.isdigit, word)), len(word) == 6 and word.isalnum()
        if has_digit:
            fits = stands_out or not re.fullmatch(r"[\d-]+(?:[ap]m|th|-nights?)?", word)
        else:
            fits = word.isupper() and (is_six or stands_out)
            fits |= is_six and stands_out and word.lower() not in ("number", "please", "thanks")
        if fits:
            is_flight = bool(re.search(r"(?:flight|\bon|\bto)\W*$", before))
            ranked.append((not cued, is_flight, not has_digit, found.start(), word.upper()))
    return list(dict.fromkeys(word for *_, word in sorted(ranked)))


def _clauses(text: str) -> Iterator[tuple[str, bool, bool]]:
    """Each with whether it is a question, and whether it ends its sentence.

    "Could you book" is an order, and history is left out.
    """
    for sentence in re.findall(r"[^.!?]+[.!?]*", text):
        ordered, is_polite = POLITE.subn(", ", sentence)
        if "?" in sentence and not is_polite:
            yield "", True, False
        parts = CLAUSE_END.split(HISTORY.sub(_unless_it_asks, ordered))
        clauses = [clause for part in parts if (clause := part.strip(" .!?"))]
        for number, clause in enumerate(clauses, 1):
            yield clause, bool(QUESTION.match(clause)), number == len(clauses)


def _unless_it_asks(history: re.Match[str]) -> str:
    words = history.group()
    asks = (CHEAPEST, EARLIEST, HOTEL, NEGATION, HESITATION, ON_TERMS)
    return words if any(pattern.search(words) for pattern in asks) else ","


def _read_hotel(request: Request, clause: str, rest: str) -> None:
    request.hotel = f"{request.hotel} {clause}".strip()
    nights = rf"(a|\d{{1,3}}|{'|'.join(NUMBERS)})[ -]nights?"
    count, words = _take(nights, _without_order(rest), "NIGHTS")
    if count and count[1] != "a":
        request.nights = int(count[1]) if count[1].isdigit() else NUMBERS.index(count[1]) + 1
    words = CHEAPEST.sub(" BEST ", HOTEL.sub(" HOTEL ", words))
    request.unsure |= not _fits(HOTEL_FORM, words) or bool(HOTEL.fullmatch(clause))
    request.unsure |= rest.startswith(("the hotel", "the room", "in ", "at ", *_MOVE.split("|")))


def _read_flight(request: Request, clause: str, today: date) -> bool:
    """False if the clause is about something else."""
    rest = _without_order(clause)
    is_order = rest != clause
    rest, cheapest = CHEAPEST.subn(" BEST ", rest)
    rest, earliest = EARLIEST.subn(" BEST ", rest)
    rest, hurry = HURRY.subn(" WHEN ", rest)
    rest, direct = DIRECT.subn(" BEST ", rest)
    untimed = _read_time(request, _read_day(request, rest, today))
    is_timed, rest = untimed != rest, untimed
    place, rest = _take(
        r"(?:option|number) ([1-5])|^([1-5])$"
        rf"|(?:^|the )({'|'.join(ORDINALS)})(?= one| option| flight|$)",
        rest,
        "CODE",
    )
    flights, rest = CODE.findall(rest), CODE.sub(" CODE ", rest)

    request.order |= {"cheapest"} if cheapest else set()
    request.order |= {"earliest"} if earliest else set()
    request.flights += flights
    request.direct |= bool(direct)
    if place:
        request.unsure |= request.position is not None
        request.position = ORDINALS.index(place[3]) if place[3] else int(place[1] or place[2]) - 1
    is_exact = is_timed and request.leaves and request.leaves[0] == request.leaves[1]
    chooses = bool(cheapest or earliest or flights or place or is_exact)
    is_known = _fits(FLIGHT_FORM, rest)
    request.wants_flight |= chooses or (is_order and bool(ANY_FLIGHT.search(clause)) and is_known)
    if not (chooses or is_timed or hurry or direct):
        return is_known and (is_order or "there" not in rest)
    is_trip = is_order and is_known and bool(TRAVELLING.search(clause))
    request.names_flight |= chooses or (is_trip and bool(is_timed or hurry))
    request.wants_flight |= request.names_flight
    request.unsure |= not is_known or (is_timed and bool(ARRIVING.search(clause)))
    return True


def _read_day(request: Request, text: str, today: date) -> str:
    ahead = {"today": 0, "this(?= (?:mor|aft|eve))": 0, "day after tomorrow": 2, "tomorrow": 1}
    ahead |= {name: (index - today.weekday()) % 7 for index, name in enumerate(WEEKDAYS)}
    days = {today} if "tonight" in text else set()
    for name, count in ahead.items():
        found, text = _take(f"(?<!next ){name}(?:'s)?", text)
        days |= {today + timedelta(days=count)} if found else set()
    nth = r"(\d{1,2})(?:st|nd|rd|th)?"
    found, rest = _take(rf"(\d{{4}}-\d\d-\d\d)|{nth} (?:of )?{_MONTH}|{_MONTH} {nth}", text)
    if found:
        with suppress(ValueError):  # No such date: its digits stay, and make the request unsure.
            days.add(date.fromisoformat(found[1]) if found[1] else _next(found, today))
            text = rest
    request.unsure |= len(days | {request.day} - {None}) > 1 or any(d in text for d in WEEKDAYS)
    request.day = min(days, default=request.day)
    return text


def _next(found: re.Match[str], today: date) -> date:
    month, number = MONTHS.index(found[3] or found[4]) + 1, int(found[2] or found[5])
    return date(today.year + ((month, number) < (today.month, today.day)), month, number)


def _read_time(request: Request, text: str) -> str:
    part, text = _take(f"({'|'.join(PARTS_OF_DAY)})(?:'s)?", text)
    if part:
        start, end = PARTS_OF_DAY[part[1]]
        _narrow(request, time(start), time(end - 1, 59))
    found, rest = _take(rf"(after |from )?{_CLOCK}", text)
    if not found:
        return text
    hour, minute, half = int(found[2]), int(found[3] or 0), found[4] or found[5]
    hour = hour % 12 + 12 * (half == "pm") if half else hour
    if hour > 23 or minute > 59:
        return text
    _narrow(request, time(hour, minute), time.max if found[1] else time(hour, minute))
    return rest


def _narrow(request: Request, start: time, end: time) -> None:
    first, last = request.leaves or (start, end)
    request.leaves = (max(first, start), min(last, end))


def _take(pattern: str, text: str, mark: str = "WHEN") -> tuple[re.Match[str] | None, str]:
    """The first match, and the text with `mark` in its place."""
    found = re.search(rf"(?<![\w-])(?:{pattern})(?![\w-])", text)
    return found, f"{text[: found.start()]} {mark} {text[found.end() :]}" if found else text


def _fits(form: re.Pattern[str], text: str) -> bool:
    return bool(form.fullmatch("".join(f"{word} " for word in re.findall(r"[\w'-]+", text))))
