from uuid import UUID

from ninja import Router

from approvals import decisions
from approvals.actors import DECIDERS
from approvals.api.base import Number, Out, Request, Text
from approvals.errors import Conflict
from rebooking.travel import AGENT, names, trips
from rebooking.travel.changes import readable
from rebooking.travel.models import Booking

router = Router(tags=["bookings"], by_alias=True)


class Charge(Out):
    amount: Number | None
    currency: str
    approval_id: UUID


class BookingOut(Out):
    booking_ref: str
    status: str
    passengers: int
    flight_ids: list[str]
    hotel_ids: list[str]
    charges: list[Charge]


@router.get("/bookings/{bookingRef}", response=BookingOut)
def get_booking(request: Request, bookingRef: Text) -> BookingOut:
    """A reviewer gets only the hotels and charges of their own queues."""
    request.auth.require_agent(AGENT)
    trip = trips.load(names.reference(bookingRef))
    changes = list(readable(request.auth).filter(booking=trip.booking))
    return BookingOut(
        booking_ref=trip.booking.ref,
        status=trip.status,
        passengers=trip.booking.passengers,
        flight_ids=[leg.flight_id for leg in trip.legs],
        hotel_ids=[stay.hotel_id for stay in trip.stays if stay.change in changes],
        charges=[Charge.model_validate(change, from_attributes=True) for change in changes],
    )


@router.post("/bookings/{bookingRef}/lift", response={204: None})
def lift_rejection(request: Request, bookingRef: Text) -> None:
    """After a rejection, let small amounts go through for this booking again."""
    request.auth.require(*DECIDERS)
    request.auth.require_agent(AGENT)
    booking = Booking.objects.get(pk=names.reference(bookingRef))
    if not decisions.lift(AGENT, booking.ref, actor=request.auth):
        raise Conflict("No rejection stands against this booking.")
