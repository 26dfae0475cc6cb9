"""A made-up hub-and-spoke airline on real US airports, written as import files."""

import csv
import random
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, time, timedelta
from itertools import count, islice, permutations
from math import cos, hypot, radians
from pathlib import Path
from zoneinfo import ZoneInfo

import airportsdata

AIRPORTS = airportsdata.load("IATA")
HUBS = {"DFW": 9, "CLT": 7, "ORD": 5, "MIA": 3, "PHX": 3, "PHL": 3, "DCA": 2, "LAX": 2}
FLIGHTS = [
    "flight_id",
    "number",
    "origin",
    "destination",
    "departs",
    "arrives",
    "status",
    "seats",
    "price",
]
BOOKINGS = ["booking_ref", "surname", "given_name", "email", "passengers", "flight_ids"]
Row = list[object]


def miles(origin: str, destination: str) -> float:
    a, b = AIRPORTS[origin], AIRPORTS[destination]
    return 69 * hypot(a["lat"] - b["lat"], (a["lon"] - b["lon"]) * cos(radians(a["lat"])))


def timetable(per_day: int, rng: random.Random) -> list[tuple[str, str, time]]:
    """Every day's flights. Spokes differ in size, and lean to large and near hubs."""
    american = [code for code, a in AIRPORTS.items() if a["country"] == "US" and a["lat"] < 49]
    spokes = rng.sample(sorted(set(american) - set(HUBS)), 220)
    routes = [(spoke, hub) for spoke in spokes for hub in HUBS if miles(spoke, hub) > 50]
    sizes = {spoke: rank**-0.6 for rank, spoke in enumerate(spokes, 3)}
    weights = [sizes[spoke] * HUBS[hub] / (300 + miles(spoke, hub)) for spoke, hub in routes]
    pairs = list(permutations(HUBS, 2)) * (per_day // 750)
    for spoke, hub in rng.choices(routes, weights, k=(per_day - len(pairs)) // 2):
        pairs += [(spoke, hub), (hub, spoke)]
    return [(*pair, time(rng.randint(6, 21), rng.randrange(0, 60, 5))) for pair in pairs]


def flights(per_day: int, seed: int = 1) -> Iterator[Row]:
    """From tomorrow, without end. One in ten is cancelled, and one in six is full."""
    rng = random.Random(seed)
    daily = timetable(per_day, random.Random(0))
    for offset in count(1):
        day = datetime.now(UTC).date() + timedelta(days=offset)
        for number, (origin, destination, at) in enumerate(daily, 1):
            distance = miles(origin, destination)
            departs = datetime.combine(day, at, ZoneInfo(AIRPORTS[origin]["tz"]))
            arrives = departs.astimezone(UTC) + timedelta(minutes=35 + int(distance / 8))
            arrives = arrives.astimezone(ZoneInfo(AIRPORTS[destination]["tz"]))
            status = "cancelled" if rng.random() < 0.1 else "scheduled"
            fare = (60 + distance * 0.11) * rng.uniform(0.7, 1.9)
            route = [f"ZZ{number}-{day:%y%m%d}", f"ZZ{number}", origin, destination]
            seats = rng.choice([0, 2, 4, 9, 20, 35])
            yield [*route, _local(departs), _local(arrives), status, seats, f"{fare:.2f}"]


def bookings(total: int, first_day: list[Row]) -> Iterator[Row]:
    """Each starts on a cancelled flight, and half of those to a hub go on from there."""
    rng = random.Random(2)
    cancelled = [flight for flight in first_day if flight[6] == "cancelled"]
    onward = {
        first[0]: [f for f in first_day if f[2] == first[3] and str(f[4]) > str(first[5])]
        for first in cancelled
    }
    for reference in rng.sample(range(16**6), total):
        first = rng.choice(cancelled)
        ids = [first[0]]
        if first[3] in HUBS and onward[first[0]] and rng.random() < 0.5:
            ids.append(rng.choice(onward[first[0]])[0])
        person = [f"R{reference:06X}", "Nguyễn", "Zoë", f"{reference}@example.com"]
        yield [*person, rng.choice([1, 1, 1, 2, 2, 4]), " ".join(map(str, ids))]


def write(path: Path, header: Sequence[str], rows: Iterable[Row], total: int) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(islice(rows, total))
    return path


def _local(moment: datetime) -> str:
    """Without its offset, unless the hour happens twice."""
    twice = moment.replace(fold=0).utcoffset() != moment.replace(fold=1).utcoffset()
    return (moment if twice else moment.replace(tzinfo=None)).isoformat(" ", "minutes")
