from rebooking.travel.models.bookings import BARE_REF, Booking, Change, Leg
from rebooking.travel.models.inventory import Airport, Flight, Hotel, RoomClaim, SeatClaim

__all__ = [
    "BARE_REF",
    "Airport",
    "Booking",
    "Change",
    "Flight",
    "Hotel",
    "Leg",
    "RoomClaim",
    "SeatClaim",
]
