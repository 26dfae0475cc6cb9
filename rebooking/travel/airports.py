"""Airports from the published list, and those that the operator added to it."""

import time
from datetime import date, datetime, timedelta
from functools import cache, lru_cache
from threading import Lock
from zoneinfo import ZoneInfo

import airportsdata

from rebooking.travel.models import Airport

# Whoever lands or is stranded before this hour needs the night that has already begun.
NIGHT_ENDS = timedelta(hours=5)
# Operators' systems keep an airport's code long after it has changed.
FORMER_CODES = {"FRU": "BSZ", "KIV": "RMO", "PBI": "DJT", "TSE": "NQZ"}
# Travellers count Newark as New York, though the city codes no longer do.
ALSO_IN_CITY = {"NYC": ["EWR"]}
# How soon every process sees a correction to an added airport.
REFRESH_SECONDS = 10

_loading = Lock()


@cache
def known() -> dict[str, airportsdata.Airport]:
    with _loading:  # Or every thread of a busy new process would read the list for itself.
        return _load()


@cache
def _load() -> dict[str, airportsdata.Airport]:
    current = airportsdata.load("IATA")
    return {old: current[new] for old, new in FORMER_CODES.items() if new in current} | current


@cache
def _cities() -> dict[str, tuple[str, frozenset[str]]]:
    cities = [
        (city["name"], frozenset([*city["airports"], *ALSO_IN_CITY.get(city_code, [])]))
        for city_code, city in airportsdata.load_iata_macs().items()
    ]
    return {code: (name, codes) for name, codes in cities for code in codes}


def find(code: str) -> Airport:
    """Raises `Airport.DoesNotExist`."""
    if code in known():
        return _published(code)
    return _added(code, time.monotonic() // REFRESH_SECONDS)


@cache
def _published(code: str) -> Airport:
    listed = known()[code]
    return Airport(code=code, name=listed["name"], city=listed["city"], zone=listed["tz"])


@lru_cache(maxsize=256)
def _added(code: str, period: float) -> Airport:
    return Airport.objects.get(pk=code)


def forget_added() -> None:
    _added.cache_clear()


def zone(code: str) -> ZoneInfo:
    return _zone_named(find(code).zone)


_zone_named = cache(ZoneInfo)


def local(moment: datetime, code: str) -> datetime:
    return moment.astimezone(zone(code))


def night_of(moment: datetime, code: str) -> date:
    return (local(moment, code) - NIGHT_ENDS).date()


def city(code: str) -> str:
    return _cities()[code][0] if code in _cities() else find(code).city or code


def same_city(code: str) -> frozenset[str]:
    """The airport and its city's others."""
    return _cities()[code][1] if code in _cities() else frozenset({code})
