"""Dates and times as people write them. What can be read in two ways is never guessed."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import lru_cache

from rebooking.travel import airports

ORDERS = {"day-first": "%d %m %Y", "month-first": "%m %d %Y"}
_PLAIN = ("%Y %m %d", "%Y%m%d", "%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y")
_TWO_DIGIT_YEARS = {"day-first": "%d %m %y", "month-first": "%m %d %y", "year-first": "%y %m %d"}
_ISO = re.compile(r"\d{4}-?\d\d-?\d\d[T ]\d\d:?\d\d")
_WRITTEN = re.compile(
    r"(?P<day>.+?)(?:[ ,]+(?:at )?|T)(?P<hour>\d\d?)[:.h](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d)(?:[.,]\d+)?)? ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<utc>Z|UTC|GMT)? ?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?",
    re.IGNORECASE,
)
_FILLER = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bof\b")
_UNREADABLE = "is not a date and time, such as 2027-01-31 18:05"


def read(text: str, order: Callable[[], str]) -> datetime:
    """`order` is asked only when the text alone does not say whether the day comes first."""
    if _ISO.match(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if not (match := _WRITTEN.fullmatch(text)) or not (days := _days(match["day"])):
        raise ValueError(_UNREADABLE)
    day, *others = sorted(set(days.values()))
    if others:
        # Wherever dates are written with dots, the day comes first.
        chosen = order() or ("day-first" if "." in match["day"] else "")
        if chosen not in days:
            raise ValueError(
                f"could be {day:%d %B %Y} or {others[0]:%d %B %Y}; "
                "write it as year-month-day, or say in which order the file's dates are"
            )
        day = days[chosen]
    try:
        return datetime.combine(day, _clock(match)) + timedelta(days=_ends_the_day(match))
    except (ValueError, OverflowError):
        raise ValueError(_UNREADABLE) from None


def order_shown(text: str) -> str:
    """The order that this text proves, as 31/01/2027 does, or nothing."""
    match = _WRITTEN.fullmatch(text)
    days = _days(match["day"]) if match else {}
    return next(iter(days)) if len(days) == 1 else ""


def in_utc(moment: datetime, airport: str) -> datetime:
    if not 2000 <= moment.year < 2200:
        raise ValueError(f"is in the year {moment.year}")
    if moment.tzinfo:
        return moment.astimezone(UTC)
    zone = airports.zone(airport)
    before, after = zone.utcoffset(moment), zone.utcoffset(moment.replace(fold=1))
    assert before is not None
    assert after is not None
    if before < after:
        raise ValueError(f"does not exist at {airport}, where the clocks go forward then")
    if before > after:
        raise ValueError(
            f"happens twice at {airport}, where the clocks go back then; add its offset, "
            f"as in {moment.replace(tzinfo=zone).isoformat(' ', 'minutes')}"
        )
    return (moment - before).replace(tzinfo=UTC)


@lru_cache(maxsize=4096)
def _days(text: str) -> dict[str, date]:
    """Each way to read a date, by the order that it assumes."""
    parts = re.findall(r"\d+|[^\W\d]+", _FILLER.sub("", text.lower()))
    words = " ".join(part if part.isdigit() else part[:3] for part in parts)
    for pattern in _PLAIN:
        if day := _parse(words, pattern):
            return {"": day}
    if found := {name: day for name, form in ORDERS.items() if (day := _parse(words, form))}:
        return found
    this_year = datetime.now(UTC).year
    short = {name: _parse(words, form) for name, form in _TWO_DIGIT_YEARS.items()}
    return {name: day for name, day in short.items() if day and abs(day.year - this_year) <= 1}


def _parse(words: str, pattern: str) -> date | None:
    try:
        return datetime.strptime(words, pattern).replace(tzinfo=UTC).date()
    except ValueError:
        return None


def _ends_the_day(match: re.Match[str]) -> bool:
    return (match["hour"], match["minute"], match["second"] or "00") == ("24", "00", "00")


def _clock(match: re.Match[str]) -> time:
    hour = 0 if _ends_the_day(match) else int(match["hour"])
    if match["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * (match["half"] in "pP")
    zone = UTC if match["utc"] else None
    if match["sign"]:
        offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        zone = timezone(offset if match["sign"] == "+" else -offset)
    return time(hour, int(match["minute"]), int(match["second"] or 0), tzinfo=zone)
