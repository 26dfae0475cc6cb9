"""The days, times, flights and numbers in a clause. Each is taken out, and leaves a mark."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import Any

from dateutil import parser

from rebooking.travel import stays

DAY = timedelta(days=1)
LONG_AGO = datetime.combine(date(2000, 1, 1), time.min)
NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
ORDINALS = ["first", "second", "third", "fourth", "fifth"]
HOURS = {"morning": (0, 12), "lunchtime": (11, 15), "afternoon": (12, 18), "evening": (17, 24)}
HOURS |= {"night": (17, 24), "tonight": (17, 24)}

NUMBER = rf"(\d{{1,3}}|{'|'.join(NUMBERS)})"
WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|thurs?|fri"
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|\w*ber)?"
NTH = r"\d\d?(?:st|nd|rd|th)"
CLOCK = r"\d\d?[:.]\d\d(?:[ap]m)?|\d{1,4}[ap]m|[012]?\d[0-5]\d"
CODE = r"(?=\S*\d)(?=\S*[a-z])[a-z\d][\w+-]+"
SPACED_CODE = re.compile(
    r"\b(?!a[mnst]|[tdgns]o|o[nfrk]|i[nstf]|[bm][ey]|up)([a-z]{2}) (\d{2,4})(?!\S)"
)
COMPANION = r"my (?:wife|husband|partner|son|daughter|mum|mom|friend|girlfriend|boyfriend)"
PLACE = r"(?!(?:the|a|my|this|it|to|any|email|dm|phone|twitter|text|app)\b)([a-z]{3,})"
ARRIVING = re.compile(r"\b(?:arriv|land|(?:get|gets|getting|be)(?: me)? (?:there|in|to|home|back))")
LEAVING = re.compile(r"\b(?:leav|depart|out\b)")


@dataclass(frozen=True)
class Known:
    """What a booking's records add to the meaning of a message."""

    now: datetime = LONG_AGO
    """By the clock where the traveller waits."""
    leaves: date | None = None
    arrives: date | None = None
    """The days on which the journey was to begin and end."""
    names: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each tidy name, its mark and what it names."""


class Particulars:
    """`found` holds them by name, and `rest` is the clause with marks in their places."""

    def __init__(self, clause: str, known: Known) -> None:
        self.rest, self.known = SPACED_CODE.sub(r"\1\2", clause), known
        self.found: dict[str, Any] = {}
        self.is_at_odds = False
        for name in sorted((name for name in known.names if name in clause), key=len, reverse=True):
            mark, meaning = known.names[name]
            self._take(re.escape(name), mark, lambda _: {mark.lower(): meaning})  # noqa: B023
        self._numbers()
        self._days()
        self._hours(is_arrival=bool(ARRIVING.search(clause)))
        self._choices()

    def _take(
        self, pattern: str, mark: str, read: Callable[[re.Match[str]], dict[str, Any]]
    ) -> None:
        def replace(match: re.Match[str]) -> str:
            try:
                found = read(match)
            except (ValueError, OverflowError):  # No such date or time, so it stays unread.
                return match[0]
            self.is_at_odds |= not add(self.found, found)
            return mark

        self.rest = re.sub(rf"(?<!\S)(?:{pattern})(?!\S)", replace, self.rest)

    def _numbers(self) -> None:
        self._take(
            rf"{NUMBER} (?:more |extra )?nights?", "NIGHTS", lambda m: {"nights": _count(m[1])}
        )
        self._take(r"a couple(?: of)? nights", "NIGHTS", lambda _: {"nights": 2})
        self._take(rf"{NUMBER} (?:hotel )?rooms", "HOTEL", lambda m: {"rooms": _count(m[1])})
        until = r"(?:until|till|til) (?:my |the )?(?:new |next )?(?:flight|i fly|i leave)"
        self._take(until, "NIGHTS", lambda _: {"until_flight": True})
        self._take(
            rf"{NUMBER} of me|(?:family|party|group) of {NUMBER}"
            rf"|{NUMBER} (?:passengers|seats|tickets)"
            rf"|for {NUMBER} (?:people|adults|person)"
            rf"|i are {NUMBER}(?: people| adults)?(?! hours?| min)",
            "PARTY",
            lambda m: {"party": _count(m[m.lastindex or 0])},
        )
        self._take(rf"both of me|me with {COMPANION}", "PARTY", lambda _: {"party": 2})

    def _days(self) -> None:
        today = self.known.now.date()
        self._take(r"day after tomorrow", "WHEN", lambda _: {"day": today + 2 * DAY})
        self._take(r"tomorrow", "WHEN", lambda _: {"day": today + DAY})
        self._take(r"today|this(?= morning| afternoon)", "WHEN", lambda _: {"day": today})
        self._take(r"tonight", "WHEN night", lambda _: {"day": today})
        planned = max(self.known.leaves or today, today)
        self._take(r"(?:same|original) (?:day|date)", "WHEN", lambda _: {"day": planned})
        self._take(r"(?:next|following) day|day after", "WHEN", lambda _: {"day": planned + DAY})
        self._take(
            rf"(?<!next )(?<!last )(?:{WEEKDAY})|\d{{4}}-\d\d-\d\d|(?:{NTH}|\d\d?) (?:of )?{MONTH}"
            rf"|{MONTH} (?:{NTH}|\d\d?)|(?<=on the |or the ){NTH}(?! one| flight| option)",
            "WHEN",
            lambda m: {"day": _date(m[0], today)},
        )

    def _hours(self, is_arrival: bool) -> None:
        parts, is_late = "|".join(HOURS), bool(re.search("afternoon|evening|night", self.rest))

        def bound(match: re.Match[str]) -> dict[str, Any]:
            word, at = match[1], _clock(match[2], is_late)
            if word in ("after", "from"):
                return {"unclear": True} if is_arrival else {"not_before": at}
            if word in ("around", "about"):
                return _between(max(at.hour - 1, 0), min(at.hour + 2, 24))
            is_end = is_arrival or (word == "by" and not LEAVING.search(self.rest))
            return {"arrive_by" if is_end else "not_after": at}

        def exactly(match: re.Match[str]) -> dict[str, Any]:
            at = _clock(match[0], is_late)
            may_be_pm = at.hour < 12 and not re.search("^0|am", match[0])
            return {"unclear": True} if is_arrival else {"at": at, "may_be_pm": may_be_pm}

        def part(match: re.Match[str]) -> dict[str, Any]:
            hours = _between(*HOURS[match[1]])
            if not is_arrival:
                return hours
            return {} if "arrive_by" in self.found else {"arrive_by": hours["not_after"]}

        unwanted = (
            r"(?:not|no|cannot|hate|avoid|nothing)(?: want| do| make| like| in| an?| the| at)*"
        )
        self._take(rf"(?:do )?{unwanted} morning(?: flights?)?", "WHEN", lambda _: _between(12, 24))
        self._take(
            rf"(?:do )?{unwanted} (?:evening|night)(?: flights?)?",
            "WHEN",
            lambda _: _between(0, 17),
        )
        self._take(
            rf"(after|from|before|by|around|about) ({CLOCK}|\d\d?)(?! hours?| min\w*)",
            "WHEN",
            bound,
        )
        self._take(
            rf"(?:{CLOCK})(?! hours?| min\w*| people| pounds| dollars| euros?| quid)", "AT", exactly
        )
        self._take(
            rf"(?<!good )(?<!all )(?<!last )(?<!for the )(?<!a )(?:by )?({parts})", "WHEN", part
        )
        self._take(r"a (morning|lunchtime|night(?= flight))", "WHEN", part)
        if is_arrival and "day" in self.found:
            self.found["arrival_day"] = self.found.pop("day")
            self.found.setdefault("arrive_by", time(23, 59))

    def _choices(self) -> None:
        place = rf"(?:option|number) ([1-5])|^([1-5])$|(?:^|the )({'|'.join(ORDINALS)}|{NTH})"
        self._take(
            rf"(?:{place})(?= one(?! out| available| you| WHEN)| option| please|$)"
            r"|(?:the )(second|third)(?= flight)",
            "NTH",
            lambda m: {"position": _count(m[m.lastindex or 0]) - 1},
        )
        following = r"(?= (?:available|possible|flight|plane|direct|one|seat|WHEN))"
        self._take(
            r"cheapest|cheap(?= flight| one)|(?<=the )cheaper",
            "BEST",
            lambda _: {"order": "cheapest"},
        )
        self._take(
            rf"earliest|(?:first|next){following}|(?<=the )(?:earlier|early)(?= one)",
            "BEST",
            lambda _: {"order": "earliest"},
        )
        self._take(rf"(?:latest|last){following}", "BEST", lambda _: {"order": "latest"})
        self._take(r"asap", "SOON", lambda _: {})
        self._take(r"direct", "HOW", lambda _: {"direct_only": True})
        self._take(
            rf"(?:(?:do )?(?:not|no|nothing|without|avoid)"
            r"(?: want| to| go\w*| fly\w*| connect\w*| chang\w+)*"
            rf" (?:via|through|thru|(?<=ing )in)|avoid|avoiding) {PLACE}",
            "HOW",
            lambda m: {"avoid": (m[1],)},
        )
        self._take(rf"via {PLACE}", "HOW", lambda m: {"via": m[1]})
        self._take(rf"(?!\d+[a-z]{{1,5}}\b)(?:{CODE})", "CODE", lambda m: {"code": m[0].upper()})


def add(found: dict[str, Any], more: dict[str, Any]) -> bool:
    """False if the two disagree. Hours narrow each other, and places to avoid add up."""
    joins: dict[str, Callable[[Any, Any], Any]] = {"not_before": max, "not_after": min}
    joins |= {"avoid": tuple.__add__, "place": lambda old, new: new, "old": lambda old, new: new}
    agrees = all(name in joins or found.get(name, new) == new for name, new in more.items())
    for name, new in more.items():
        found[name] = joins[name](found[name], new) if name in joins and name in found else new
    return agrees and "unclear" not in more


def stay_of(found: dict[str, Any], known: Known) -> stays.Wishes:
    # In the small hours, tonight is the night that has already begun.
    is_begun = found.get("day") == known.now.date() and known.now.hour < 5
    first = found["day"] - DAY * is_begun if "day" in found else None
    rest = {name: found[name] for name in ("nights", "until_flight", "rooms") if name in found}
    return stays.Wishes(first, **rest)


def _count(word: str) -> int:
    listed = NUMBERS if word in NUMBERS else ORDINALS
    return listed.index(word) + 1 if word in listed else int(word.rstrip("stndrh"))


def _between(start: int, end: int) -> dict[str, Any]:
    return {"not_before": time(start), "not_after": time(end - 1, 59)}


def _date(words: str, today: date) -> date:
    """The next such day."""
    day = parser.parse(words, default=datetime.combine(today, time.min)).date()
    return day if day >= today or "-" in words else day.replace(year=day.year + 1)


def _clock(words: str, is_late: bool) -> time:
    """With no am or pm, "5" is in the afternoon, and "05:00" is not."""
    written = re.sub(r"^(\d\d?)[:.]?(\d\d)?(?=\D|$)", lambda m: f"{m[1]}:{m[2] or '00'}", words)
    at = parser.parse(written).time()
    is_open = at.hour < 12 and not re.search("^0|[ap]m", words)
    return at.replace(hour=at.hour + 12) if is_open and (is_late or at.hour < 6) else at
