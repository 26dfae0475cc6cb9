"""Made-up travellers, whose flights tomorrow are cancelled."""

from collections.abc import Iterable
from datetime import datetime, time, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from rebooking.travel import airports
from rebooking.travel.models import Booking, Flight, Hotel, Leg

# For each route and its minutes in the air: (id, local departure, price), the cancelled first.
Routes = dict[tuple[str, int], list[tuple[str, str, int]]]

ROUTES: Routes = {
    ("LHR-BER", 115): [
        ("FL-200", "07:10", 150),
        ("FL-201", "10:05", 180),
        ("FL-202", "14:30", 240),
    ],
    ("LHR-JFK", 480): [
        ("FL-300", "08:25", 540),
        ("FL-301", "11:40", 620),
        ("FL-302", "16:15", 710),
    ],
    ("LHR-CDG", 80): [("FL-400", "07:45", 90), ("FL-401", "12:20", 95)],
}
HOTELS = [
    ("HTL-BER", "Berlin Airport Lodge", 120),
    ("HTL-JFK", "Jamaica Bay Inn", 210),
    ("HTL-CDG", "Hôtel des Pistes", 140),
]
BOOKINGS = [
    ("BK-1001", "Ada", "Okafor", "FL-200"),
    ("BK-1002", "Jonas", "Lindqvist", "FL-300"),
    ("BK-1003", "Inès", "Moreau", "FL-400"),
]


@transaction.atomic
def seed() -> None:
    add_flights(ROUTES, seats=9)
    add_hotels(HOTELS)
    for ref, given_name, surname, flight_id in BOOKINGS:
        add_booking(ref, given_name, surname, flight_id)


def add_flights(routes: Routes, seats: int) -> None:
    flights = []
    for (route, minutes), departures in routes.items():
        origin, destination = route.split("-")
        tomorrow = airports.local(timezone.now(), origin).date() + timedelta(days=1)
        for index, (flight_id, at, price) in enumerate(departures):
            departs = datetime.combine(tomorrow, time.fromisoformat(at), airports.zone(origin))
            flight = Flight(id=flight_id, number=flight_id, origin=origin, destination=destination)
            flight.departs = flight.scheduled_departs = departs
            flight.arrives = departs + timedelta(minutes=minutes)
            flight.status = Flight.Status.SCHEDULED if index else Flight.Status.CANCELLED
            flight.seats = seats if index else 0
            flight.price, flight.currency = price, settings.CURRENCY
            flights.append(flight)
    Flight.objects.bulk_create(flights)


def add_hotels(hotels: Iterable[tuple[str, str, int]]) -> None:
    Hotel.objects.bulk_create(
        Hotel(id=pk, name=name, airport=pk[-3:], rooms=20, price=price, currency=settings.CURRENCY)
        for pk, name, price in hotels
    )


def add_booking(ref: str, given_name: str, surname: str, flight_id: str, party: int = 1) -> None:
    email = f"{ref.lower()}@example.com"
    booking = Booking.objects.create(
        ref=ref, given_name=given_name, surname=surname, email=email, passengers=party
    )
    Leg.objects.create(booking=booking, position=0, flight_id=flight_id)
