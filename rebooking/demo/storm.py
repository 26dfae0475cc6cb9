"""Snow at Oslo: a small storm of travellers who have not yet been told, for the board."""

from itertools import product
from random import Random

from rebooking.demo import records
from rebooking.travel.models import Booking, Flight, Leg

# Nothing else in the demo lands at Oslo, so these are on offer to nobody else.
ROUTES: records.Routes = {
    ("OSL-CPH", 70): [("FL-610", "06:30", 95), ("FL-611", "12:10", 140), ("FL-612", "18:25", 110)],
    ("OSL-AMS", 110): [
        ("FL-620", "06:45", 130),
        ("FL-621", "13:05", 190),
        ("FL-622", "19:40", 150),
    ],
    ("OSL-TOS", 115): [
        ("FL-630", "07:00", 120),
        ("FL-631", "14:20", 165),
        ("FL-632", "21:15", 135),
    ],
    ("OSL-ZRH", 150): [
        ("FL-640", "07:25", 170),
        ("FL-641", "11:50", 260),
        ("FL-642", "17:35", 205),
    ],
    ("OSL-BCN", 200): [("FL-650", "08:10", 160), ("FL-651", "20:30", 230)],
}
SEATS = 17
BOOKINGS = {"FL-610": 19, "FL-620": 17, "FL-630": 16, "FL-640": 14, "FL-650": 13}
PARTIES = (1, 2, 1, 3, 1, 1, 2, 1, 4, 1)
GIVEN_NAMES = ("Astrid", "Henrik", "Leila", "Mateo", "Noor", "Sigrid", "Tariq", "Wei", "Joana")
SURNAMES = ("Berg", "Dahl", "Farouk", "Jansen", "Løken", "Novak", "Puig", "Rossi", "Singh", "Vik")
NEEDS = {4: "Wheelchair to the gate", 25: "Child travelling alone", 77: "Guide dog"}


def seed() -> None:
    records.add_flights(ROUTES, seats=SEATS)
    records.add_hotels([("HTL-OSL", "Gardermoen Lodge", 145)])
    cancelled = Flight.objects.in_bulk(BOOKINGS)
    flights = [cancelled[pk] for pk, count in BOOKINGS.items() for _ in range(count)]
    names = Random(1).sample(list(product(GIVEN_NAMES, SURNAMES)), len(flights))
    legs = []
    for number, (flight, (given_name, surname)) in enumerate(zip(flights, names, strict=True)):
        ref, party = f"BK-{3001 + number}", PARTIES[number % len(PARTIES)]
        booking = Booking(ref=ref, given_name=given_name, surname=surname, passengers=party)
        booking.email, booking.needs = f"{ref.lower()}@example.com", NEEDS.get(number, "")
        booking.fare, booking.currency = flight.price * party, flight.currency
        booking.priority = 2 if booking.needs else int(number % 8 == 7)
        legs.append(Leg(booking=booking, position=0, flight=flight))
    Booking.objects.bulk_create(leg.booking for leg in legs)
    Leg.objects.bulk_create(legs)
