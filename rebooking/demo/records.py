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
    ("HTL-LHR", "Bath Road Lodge", 110),
    ("HTL-BER", "Berlin Airport Lodge", 120),
    ("HTL-JFK", "Jamaica Bay Inn", 210),
    ("HTL-CDG", "Hôtel des Pistes", 140),
]
CONTACTS = {
    "HTL-LHR": ("1 Bath Road, Hounslow", "+44 20 7946 0110"),
    "HTL-BER": ("Flughafenallee 2, Schönefeld", "+49 30 23125 120"),
    "HTL-JFK": ("3 Rockaway Boulevard, Queens", "+1 718 555 0121"),
    "HTL-CDG": ("4 allée des Pistes, Roissy-en-France", "+33 1 99 00 01 40"),
    "HTL-MAN": ("5 Ringway Road, Manchester", "+44 161 496 0135"),
    "HTL-DUB": ("6 Collinstown Lane, Dublin", "+353 20 910 0165"),
    "HTL-EDI": ("7 Turnhouse Road, Edinburgh", "+44 131 496 0125"),
    "HTL-GLA": ("8 Abbotsinch Road, Paisley", "+44 141 496 0115"),
}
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
    for pk, name, price in hotels:
        hotel = Hotel(id=pk, name=name, airport=pk[-3:], rooms=20)
        hotel.price, hotel.currency = price, settings.CURRENCY
        hotel.address, hotel.phone = CONTACTS.get(pk, ("", ""))
        hotel.save(force_insert=True)


def add_booking(
    ref: str, given_name: str, surname: str, flight_id: str, party: int = 1, **more: object
) -> None:
    """Unless `more` gives a fare, each passenger paid the flight's price."""
    flight = Flight.objects.get(pk=flight_id)
    paid = {"fare": flight.price * party, "currency": flight.currency, **more}
    email = f"{ref.lower()}@example.com"
    booking = Booking.objects.create(
        ref=ref, given_name=given_name, surname=surname, email=email, passengers=party, **paid
    )
    Leg.objects.create(booking=booking, position=0, flight=flight)
