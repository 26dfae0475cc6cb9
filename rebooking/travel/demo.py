"""Three made-up travellers, whose flights tomorrow are cancelled."""

from datetime import datetime, time, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from rebooking.travel import airports
from rebooking.travel.models import Booking, Flight, Hotel, Leg

ORIGIN = "LHR"
# For each destination: minutes in the air, then (id, local departure, price), the cancelled first.
ROUTES = {
    "BER": (115, [("FL-200", "07:10", 150), ("FL-201", "10:05", 180), ("FL-202", "14:30", 240)]),
    "JFK": (480, [("FL-300", "08:25", 540), ("FL-301", "11:40", 620), ("FL-302", "16:15", 710)]),
    "CDG": (80, [("FL-400", "07:45", 90), ("FL-401", "12:20", 95)]),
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
    tomorrow = airports.local(timezone.now(), ORIGIN).date() + timedelta(days=1)
    flights = []
    for destination, (minutes, departures) in ROUTES.items():
        for index, (flight_id, at, price) in enumerate(departures):
            departs = datetime.combine(tomorrow, time.fromisoformat(at), airports.zone(ORIGIN))
            flight = Flight(id=flight_id, number=flight_id, origin=ORIGIN, destination=destination)
            flight.departs = flight.scheduled_departs = departs
            flight.arrives = departs + timedelta(minutes=minutes)
            flight.status = Flight.Status.SCHEDULED if index else Flight.Status.CANCELLED
            flight.seats, flight.price, flight.currency = (
                9 if index else 0,
                price,
                settings.CURRENCY,
            )
            flights.append(flight)
    Flight.objects.bulk_create(flights)
    Hotel.objects.bulk_create(
        Hotel(id=pk, name=name, airport=pk[-3:], rooms=20, price=price, currency=settings.CURRENCY)
        for pk, name, price in HOTELS
    )
    for ref, given_name, surname, flight_id in BOOKINGS:
        booking = Booking.objects.create(
            ref=ref,
            given_name=given_name,
            surname=surname,
            email=f"{ref.lower()}@example.com",
            passengers=1,
        )
        Leg.objects.create(booking=booking, position=0, flight_id=flight_id)
