"""What a traveller's message asks for, as far as rules for English can tell.

The rules lean one way: whatever they cannot account for makes a request unsure.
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

_VERB = (
    r"(?:re-?)?book|reserve|put|get|move|switch|change|take|add|give|arrange|go with|choose|pick"
)
_MONTH = rf"({'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_CLOCK = r"(\d{1,2})(?::(\d\d) ?([ap]m)?| ?([ap]m))"

POLITE = re.compile(rf"\b(?:can|could|would|will) you (?:please |just )?(?=(?:{_VERB}|help)\b)")
QUESTION = re.compile(
    r"^(?:what|what's|whats|which|when|where|why|who|how|is|are|am|was|were|does|did|has"
    r"|(?:do|have) (?:i|you|we)|can|could|would|will|should|shall|may)\b"
)
ORDER = re.compile(
    rf"^(?:(?:please|pls|just|now|then|also|kindly|ok|yes|let's) )*(?:{_VERB}"
    r"|(?:i|we)(?: also| just| really)?(?: want| need| would like|'d like|'ll take| will take))\b"
)
HISTORY = re.compile(
    r"[^,.;!?]{0,80}?\b(?:was|is|got|been|were) (?:just )?(?:cancell?ed|delayed)\b"
    r"(?: (?:today|tonight|tomorrow|yesterday|this \w+))?"
)
CLAUSE_END = re.compile(r"[,;]| - |\b(?:and|but|so|plus|with(?= an? ))\b")
NEGATION = _any(r"no|not|never|nothing|neither|nor|without|avoid|\w+n't|dont|cant|wont|cannot")
HARMLESS = _any(r"(?:can't|cannot|don't want to) wait|don't (?:care|mind)|no matter|doesn't matter")
HESITATION = _any(
    r"yet|wait|hold|maybe|perhaps|might|if|unless|until|whether|think\w*|consider\w*|wonder\w*"
    r"|decide|let you know|get back to|never ?mind|forget|stop|cancel|refund|kidding|scratch that"
    r"|show|list|tell|know|see|check|compare|look(?:ing)?|quote|price of|cost of|details|info\w*"
)
CONDITION = _any(
    r"before|by|under|below|less than|max\w*|arriv\w+|land\w*|via|through|except|other than"
    r"|apart from|anything but|or|business|premium|class|upgrade|week|weekend|month|later|latest"
    r"|last|second|third|after|instead of|too|only (?:me|one)|days?|\w+'s (?:booking|flight)"
)
RESERVATION = re.compile(r"\bbut\b(?![^,.]{0,30}\bhotel)")
PLACE = re.compile(r"\b(?:to|from|into) (?!(?:be|go|fly|leave|travel|home)\b)([a-z]+)")
CHEAPEST = _any(r"cheap(?:est)?|least expensive|lowest[- ](?:price|fare|cost)d?")
EARLIEST = _any(r"earliest|soonest|(?:first|next)(?= (?:available|possible|flight|plane|direct))")
HURRY = _any(r"asap|as (?:soon|early) as possible|any flight")
DIRECT = _any(r"direct|non-?stop")
HOTEL = _any(r"hotels?|rooms?|accommodation|(?:somewhere|place) to (?:stay|sleep)")
PERSON = re.compile(
    r"(?:^|\b(?:talk|speak|chat|connect|transfer|through|want|need|like|get|call|ask)\b.{0,20}?\b)"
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
FILLER = _any(
    rf"{_VERB}|a|an|the|i|i'd|i'll|we|we'd|we'll|me|us|my|our|it|that|this|one|on|onto|to|for|at|in"
    r"|of|from|near|please|pls|thanks|thank|you|just|then|also|now|ok|yes|want|need|would|will|like"
    r"|flights?|plane|seats?|option|alternative|available|possible|booking|ref|reference|new|out"
    r"|airport|night|overnight|stay|there|here|as|well|leaving|let's|departure|fare|kindly|help"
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


def plain(text: str) -> str:
    return " ".join(anyascii(text).lower().replace("\n", ". ").split())


def read(text: str, today: date, known: Collection[str] = ()) -> Request:
    """`known` are names that ask for nothing: the booking's reference, its places, its hotels."""
    text = plain(text)
    request = Request(status=bool(STATUS.search(text)), farewell=bool(FAREWELL.fullmatch(text)))
    names = sorted(filter(None, map(plain, known)), key=len, reverse=True)
    for clause, is_question in _clauses(HARMLESS.sub(" ", text)):
        is_negated = bool(NEGATION.search(clause))
        request.is_question |= is_question
        request.holds_back |= bool(HESITATION.search(clause))
        if PERSON.search(clause):
            request.person |= not is_negated
            continue
        rest = clause
        for name in names:
            rest = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", "it", rest)
        if is_negated:
            # Turning down a hotel says nothing against a flight. Any other no might.
            request.holds_back |= not HOTEL.search(clause) or bool(request.hotel)
            request.holds_back |= bool(re.search(r"flight|anything", clause))
        elif HOTEL.search(clause) or re.search(r"\bnights?\b(?! flight)", clause):
            _read_hotel(request, clause, rest)
        else:
            _read_flight(request, rest, today)
    request.unsure |= bool(RESERVATION.search(text))
    return request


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


def _clauses(text: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is a question. "Could you book" is an order, and history is left out."""
    for sentence in re.findall(r"[^.!?]+[.!?]*", text):
        ordered, is_polite = POLITE.subn(", ", sentence)
        if "?" in sentence and not is_polite:
            yield "", True
        for clause in CLAUSE_END.split(HISTORY.sub(_unless_it_asks, ordered)):
            if clause := clause.strip(" .!?"):
                yield clause, bool(QUESTION.match(clause))


def _unless_it_asks(history: re.Match[str]) -> str:
    words = history.group()
    asks = (CHEAPEST, EARLIEST, HOTEL, NEGATION, HESITATION)
    return words if any(pattern.search(words) for pattern in asks) else ","


def _read_hotel(request: Request, clause: str, rest: str) -> None:
    request.hotel = f"{request.hotel} {clause}".strip()
    count, rest = _take(rf"(\d{{1,3}}|{'|'.join(NUMBERS)})[ -]nights?", rest)
    if count:
        request.nights = int(count[1]) if count[1].isdigit() else NUMBERS.index(count[1]) + 1
    rest = re.sub(r"\b(?:tonight|too)\b", " ", CHEAPEST.sub(" ", HOTEL.sub(" ", rest)))
    request.unsure |= not _is_filler(rest) or "flight" in rest or clause in ("hotel", "hotels")


def _read_flight(request: Request, clause: str, today: date) -> None:
    is_order = bool(ORDER.match(clause.strip()))
    rest = re.sub(r"\bgood (?:morning|afternoon|evening)\b", " ", clause)
    rest, cheapest = CHEAPEST.subn(" ", rest)
    rest, earliest = EARLIEST.subn(" ", rest)
    rest, hurry = HURRY.subn(" ", rest)
    rest, direct = DIRECT.subn(" ", rest)
    untimed = _read_time(request, _read_day(request, rest, today))
    is_timed, rest = untimed != rest, untimed
    place, rest = _take(
        rf"(?:option|number) ([1-5])|^([1-5])$|({'|'.join(ORDINALS)})(?= one| option|$| please)",
        rest,
    )
    flights, rest = CODE.findall(rest), CODE.sub(" ", rest)

    request.order |= {"cheapest"} if cheapest else set()
    request.order |= {"earliest"} if earliest else set()
    request.flights += flights
    request.direct |= bool(direct)
    if place:
        request.position = ORDINALS.index(place[3]) if place[3] else int(place[1] or place[2]) - 1
    chooses = bool(cheapest or earliest or flights or place)
    request.names_flight |= chooses or (is_order and bool(is_timed or hurry))
    request.unsure |= bool(CONDITION.search(rest))
    if chooses or is_timed or hurry:
        # An order may be wordy, but a figure or a place that is not the booking's means something.
        leftover = " ".join(PLACE.findall(rest) + re.findall(r"\d+", rest)) if is_order else rest
        request.unsure |= not _is_filler(leftover)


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
    part, text = _take("|".join(PARTS_OF_DAY), text)
    if part:
        start, end = PARTS_OF_DAY[part.group()]
        request.leaves = (time(start), time(end - 1, 59))
    found, rest = _take(rf"(after |from )?{_CLOCK}", text)
    if not found:
        return text
    hour, minute, half = int(found[2]), int(found[3] or 0), found[4] or found[5]
    hour = hour % 12 + 12 * (half == "pm") if half else hour
    if hour > 23 or minute > 59:
        return text
    request.leaves = (time(hour, minute), time(23, 59) if found[1] else time(hour, minute))
    return rest


def _take(pattern: str, text: str) -> tuple[re.Match[str] | None, str]:
    """The first match, and the text without it."""
    found = re.search(rf"(?<![\w-])(?:{pattern})(?![\w-])", text)
    return found, f"{text[: found.start()]} {text[found.end() :]}" if found else text


def _is_filler(text: str) -> bool:
    return all(FILLER.fullmatch(word) for word in re.findall(r"[\w'-]+", text))
