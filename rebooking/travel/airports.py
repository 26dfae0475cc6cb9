from datetime import date, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import airportsdata

# Whoever lands or is stranded before this hour needs the night that has already begun.
NIGHT_ENDS = timedelta(hours=5)


@cache
def known() -> dict[str, airportsdata.Airport]:
    return airportsdata.load("IATA")


@cache
def _cities() -> dict[str, tuple[str, frozenset[str]]]:
    return {
        code: (city["name"], frozenset(city["airports"]))
        for city in airportsdata.load_iata_macs().values()
        for code in city["airports"]
    }


def zone(code: str) -> ZoneInfo:
    return ZoneInfo(known()[code]["tz"])


def local(moment: datetime, code: str) -> datetime:
    return moment.astimezone(zone(code))


def night_of(moment: datetime, code: str) -> date:
    return (local(moment, code) - NIGHT_ENDS).date()


def city(code: str) -> str:
    return _cities()[code][0] if code in _cities() else known()[code]["city"] or code


def same_city(code: str) -> frozenset[str]:
    """The airport and its city's others."""
    return _cities()[code][1] if code in _cities() else frozenset({code})
