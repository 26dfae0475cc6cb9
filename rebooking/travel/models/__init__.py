from rebooking.travel.models.bookings import Booking, Change, Leg
from rebooking.travel.models.inventory import Airport, Flight, Hotel, RoomClaim, SeatClaim

__all__ = ["Airport", "Booking", "Change", "Flight", "Hotel", "Leg", "RoomClaim", "SeatClaim"]
