"""What is left to sell: the operator's count, less what was sold since or is held here."""

from collections.abc import Collection
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Case, F, OuterRef, Q, QuerySet, Subquery, Sum, When
from django.db.models.expressions import CombinedExpression
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact

from approvals import statements
from rebooking.travel.models import Flight, Hotel, RoomClaim, SeatClaim

_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)


class Stocked(NamedTuple):
    """A flight, with the seats that it has left."""

    id: str
    number: str
    origin: str
    destination: str
    departs: datetime
    arrives: datetime
    cabin: str
    price: Decimal
    currency: str
    status: str
    left: int


def seats_left(holder: UUID | None = None) -> CombinedExpression:
    """An expression for `Flight` queries. The holds of `holder` count as free."""
    claims = SeatClaim.objects.filter(flight=OuterRef("pk"))
    counted = _outstanding(claims, holder, Coalesce(OuterRef("counted_at"), _LONG_AGO))
    taken = counted.values("flight").annotate(total=Sum("seats")).values("total")
    return F("seats") - Coalesce(Subquery(taken), 0)


def flights(ids: list[str], holder: UUID | None = None) -> list[Stocked]:
    return list(map(Stocked._make, _stocked(ids, holder)))


@statements.query
def _stocked(ids: list[str], holder: UUID | None) -> QuerySet[Flight, Any]:
    named = Flight.objects.filter(pk__in=ids).annotate(left=seats_left(holder))
    return named.values_list(*Stocked._fields)


def rooms_left(hotel: Hotel, nights: Collection[date], holder: UUID | None = None) -> int:
    """On the fullest of `nights`."""
    claims = RoomClaim.objects.filter(hotel=hotel, night__in=nights)
    counted = _outstanding(claims, holder, hotel.counted_at or _LONG_AGO)
    taken = counted.values("night").annotate(total=Sum("rooms"))
    by_night = dict(taken.values_list("night", "total"))
    return hotel.rooms - max(int(by_night.get(night, 0)) for night in nights)


@statements.query
def hotels_with_room(codes: list[str], nights: list[date], rooms: int) -> QuerySet[Hotel]:
    """At each of those airports, for the night that is wanted there."""
    wanted = zip(codes, nights, strict=True)
    night = Case(*(When(Exact(OuterRef("airport"), code), then=n) for code, n in wanted))
    claims = RoomClaim.objects.filter(hotel=OuterRef("pk"), night=night)
    counted = _outstanding(claims, None, Coalesce(OuterRef("counted_at"), _LONG_AGO))
    taken = counted.values("hotel").annotate(total=Sum("rooms")).values("total")
    hotels = Hotel.objects.alias(left=F("rooms") - Coalesce(Subquery(taken), 0))
    return hotels.filter(airport__in=codes, left__gte=rooms)


@statements.query
def lock_flights(ids: list[str]) -> QuerySet[Flight, tuple[str]]:
    """Whoever takes seats does this first, and counts them afterwards."""
    flights = Flight.objects.select_for_update(no_key=True).filter(pk__in=ids)
    return flights.order_by("pk").values_list("pk")


def lock_hotel(hotel_id: str) -> Hotel | None:
    return Hotel.objects.select_for_update(no_key=True).filter(pk=hotel_id).first()


def _outstanding[Claim: (SeatClaim, RoomClaim)](
    claims: QuerySet[Claim], holder: UUID | None, counted_at: object
) -> QuerySet[Claim]:
    held = Q(sold_at=None) & ~Q(approval_id=holder) if holder else Q(sold_at=None)
    return claims.filter(held | Q(sold_at__gt=counted_at))
