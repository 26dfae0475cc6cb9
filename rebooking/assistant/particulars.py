"""The days, times, flights and numbers in a clause. Each is taken out, and leaves a mark."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import Any

from dateutil import parser

from rebooking.assistant import text

Found = dict[str, Any]

DAY = timedelta(days=1)
LONG_AGO = datetime.combine(date(2000, 1, 1), time.min)
HOURS = {"morning": (0, 12), "lunchtime": (11, 15), "afternoon": (12, 18), "evening": (17, 24)}
HOURS["night"] = HOURS["evening"]
COUNTS: dict[str, int] = text.WORDS["counts"] | text.WORDS["ordinals"]
MINUTES: dict[str, int] = text.WORDS["minutes"]

COUNT = rf"(\d{{1,3}}|{'|'.join(text.WORDS['counts'])})"
NTH = r"\d\d?(?:st|nd|rd|th)"
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|\w*ber)?"
WEEKDAY = r"(?<!next )(?<!last )(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|thurs?|fri)"
DATE = rf"{WEEKDAY}|\d{{4}}-\d\d-\d\d|(?:{NTH}|\d\d?) (?:of )?{MONTH}|{MONTH} (?:{NTH}|\d\d?)"
CLOCK = r"\d\d?[:.]\d\d(?:[ap]m)?|\d{1,4}[ap]m|[012]?\d[0-5]\d"
NO_UNIT = r"(?! (?:hours?|hrs?|min\w*|people|pounds|dollars|euros?|quid|miles)\b)"
CODE = r"(?!\d+[a-z]{1,5}\b)(?=\S*\d)(?=\S*[a-z])[a-z\d][\w+-]+"
SPACED_CODE = re.compile(r"\b(?!a[mnst]|[tdgns]o|o[nfrk]|i[nstf]|[bm][ey])([a-z]{2}) (\d{2,4}) ")
SPOKEN = re.compile(rf"\b({'|'.join(MINUTES)}) {COUNT}\b|\b{COUNT} ({'|'.join(MINUTES)})\b")
CITY = r"(?!(?:the|my|this|any|email|phone|twitter|text|app) )([a-z]{3,})"


@dataclass(frozen=True)
class Known:
    """What a booking's records add to a message. Times are by the traveller's clock."""

    now: datetime = LONG_AGO
    leaves: date = date.min
    arrives: date = date.min
    names: dict[str, tuple[str, str]] = field(default_factory=dict)
    """For each tidy name, its mark and what it names."""


class Particulars:
    """`found` holds them by name, and `rest` is the clause with marks in their places."""

    def __init__(self, clause: str, known: Known) -> None:
        self.rest = SPOKEN.sub(_written, SPACED_CODE.sub(r"\1\2 ", f"{clause} "))
        self.found: Found = {}
        self.is_arrival = text.has(clause, "arriving")
        self.is_late = bool(re.search("afternoon|evening|night", clause))
        self._take(rf"not (?:the |on )*(?:{CODE}|{CLOCK}) ", "HOW", lambda _: {"excludes": True})
        for name in sorted(filter(clause.__contains__, known.names), key=len, reverse=True):
            mark, meaning = known.names[name]
            self._fixed(re.escape(f"{name} "), mark, {mark.lower(): meaning})
        self._take(rf"{COUNT} (?:more |extra )?nights? ", "NIGHTS", _counted("nights"))
        self._take(rf"{COUNT} (?:hotel )?rooms ", "HOTEL", _counted("rooms"))
        self._take(_phrases("party"), "PARTY", _counted("party"))
        self._days(known.now.date(), max(known.leaves, known.now.date()))
        self._fixed(_phrases("one_night"), "NIGHTS", {})
        self._hours()
        for name, meaning in text.WORDS["meanings"].items():
            self._fixed(_phrases(name), meaning["mark"], meaning.get("means", {}))
        self._take(_phrases("position"), "NTH", _counted("position"))
        self._take(rf"{_phrases('avoiding')}{CITY} ", "HOW", lambda m: {"avoid": (m[1],)})
        self._take(rf"via {CITY} ", "HOW", lambda m: {"via": m[1]})
        self._take(rf"({CODE}) ", "CODE", lambda m: {"code": m[1].upper()})
        self.rest = text.phrases("hotel").sub("HOTEL ", self.rest).strip()

    def _take(self, pattern: str, mark: str, read: Callable[[re.Match[str]], Found]) -> None:
        def marked(match: re.Match[str]) -> str:
            try:
                add(self.found, read(match))
            except (ValueError, OverflowError):  # No such date or time, so it stays unread.
                return match[0]
            return f"{mark} "

        self.rest = re.sub(rf"(?<!\S)(?:{pattern})", marked, self.rest)

    def _fixed(self, pattern: str, mark: str, meaning: Found) -> None:
        self._take(pattern, mark, lambda _: meaning)

    def _days(self, today: date, planned: date) -> None:
        days = {"day after tomorrow": today + 2 * DAY, "tomorrow": today + DAY}
        days |= {"today|this(?= morning| afternoon)": today, "same (?:day|date)": planned}
        for pattern, day in (days | {"next day|day after": planned + DAY}).items():
            self._fixed(f"(?:{pattern}) ", "WHEN", {"day": day})
        self._fixed("tonight ", "WHEN night", {"day": today})
        dates = rf"(?:{DATE}|(?<=on the |or the ){NTH}(?! one| flight| option)) "
        self._take(dates, "WHEN", lambda m: {"day": _date(m[0], today)})

    def _hours(self) -> None:
        self._fixed(_phrases("not_morning"), "WHEN", _between(12, 24))
        self._fixed(_phrases("not_evening"), "WHEN", _between(0, 17))
        bounds = rf"(after|from|before|by|around|about) ({CLOCK}|\d\d?){NO_UNIT} "
        self._take(bounds, "WHEN", self._bound)
        self._take(rf"({CLOCK}){NO_UNIT} ", "AT", self._exactly)
        parts = rf"(?<!good )(?<!all )(?<!last )(?:by )?({'|'.join(HOURS)}) "
        self._take(parts, "WHEN", self._part)
        if self.is_arrival and "day" in self.found:
            self.found = {"arrive_by": time(23, 59), "lands": self.found.pop("day"), **self.found}

    def _bound(self, match: re.Match[str]) -> Found:
        word, at = match[1], _clock(match[2], self.is_late)
        if word in ("before", "by"):
            is_end = self.is_arrival or (word == "by" and not text.has(self.rest, "leaving"))
            return {"arrive_by" if is_end else "not_after": at}
        near = _between(max(at.hour - 1, 0), min(at.hour + 2, 24))
        hours = {"not_before": at} if word in ("after", "from") else near
        return {"unclear": True} if self.is_arrival else hours

    def _exactly(self, match: re.Match[str]) -> Found:
        at = _clock(match[1], self.is_late)
        may_be_pm = at.hour < 12 and not re.search("^0|am", match[1])
        landing = {"arrive_by": at, "order": "latest", "unclear": True}
        return landing if self.is_arrival else {"at": at, "may_be_pm": may_be_pm}

    def _part(self, match: re.Match[str]) -> Found:
        hours = _between(*HOURS[match[1]])
        ending = {} if "arrive_by" in self.found else {"arrive_by": hours["not_after"]}
        return ending if self.is_arrival else hours


def add(found: Found, more: Found) -> None:
    """Hours narrow each other, and places to avoid add up. Any other difference is `unclear`."""
    joins: Found = {"not_before": max, "not_after": min, "avoid": tuple.__add__}
    for name, new in more.items():
        if name not in (*joins, "place") and found.get(name, new) != new:
            found["unclear"] = True
        found[name] = joins[name](found[name], new) if name in joins and name in found else new


@cache
def _phrases(name: str) -> str:
    ordinal = f"({'|'.join(text.WORDS['ordinals'])})"
    return text.phrases(name).pattern.replace("COUNT", COUNT).replace("ORDINAL", ordinal)


def _counted(name: str) -> Callable[[re.Match[str]], Found]:
    return lambda match: {name: _count(match[match.lastindex or 0])}


def _count(word: str) -> int:
    return COUNTS.get(word) or int(word)


def _written(spoken: re.Match[str]) -> str:
    """Quarter past one, as 1:15."""
    minutes = 60 * _count(spoken[2] or spoken[3]) + MINUTES[spoken[1] or spoken[4]]
    return f"{minutes // 60 or 12}:{minutes % 60:02}"


def _between(start: int, end: int) -> Found:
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
