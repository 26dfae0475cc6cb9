"""What is left to sell: the operator's count, less what was sold since or is held here."""

from collections.abc import Collection
from datetime import UTC, date, datetime
from uuid import UUID

from django.db.models import Case, F, OuterRef, Q, QuerySet, Subquery, Sum, When
from django.db.models.expressions import CombinedExpression
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact

from approvals import statements
from rebooking.travel.models import Flight, Hotel, RoomClaim, SeatClaim

_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)


def seats_left(holder: UUID | None = None) -> CombinedExpression:
    """An expression for `Flight` queries. The holds of `holder` count as free."""
    claims = SeatClaim.objects.filter(flight=OuterRef("pk"))
    counted = _outstanding(claims, holder, Coalesce(OuterRef("counted_at"), _LONG_AGO))
    taken = counted.values("flight").annotate(total=Sum("seats")).values("total")
    return F("seats") - Coalesce(Subquery(taken), 0)


def rooms_left(hotel: Hotel, nights: Collection[date], holder: UUID | None = None) -> int:
    """On the fullest of `nights`."""
    claims = RoomClaim.objects.filter(hotel=hotel, night__in=nights)
    counted = _outstanding(claims, holder, hotel.counted_at or _LONG_AGO)
    taken = counted.values("night").annotate(total=Sum("rooms")).values_list("total", flat=True)
    return hotel.rooms - max(taken, default=0)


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


@statements.query
def too_full(ids: list[str], passengers: int) -> QuerySet[Flight, tuple[str]]:
    flights = Flight.objects.filter(pk__in=ids).alias(left=seats_left())
    return flights.filter(left__lt=passengers).values_list("pk")


def lock_hotel(hotel_id: str) -> None:
    list(Hotel.objects.select_for_update(no_key=True).filter(pk=hotel_id).only("pk"))


def _outstanding[Claim: (SeatClaim, RoomClaim)](
    claims: QuerySet[Claim], holder: UUID | None, counted_at: object
) -> QuerySet[Claim]:
    held = Q(sold_at=None) & ~Q(approval_id=holder) if holder else Q(sold_at=None)
    return claims.filter(held | Q(sold_at__gt=counted_at))
