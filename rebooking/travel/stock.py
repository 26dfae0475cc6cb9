"""What is left to sell: the operator's count, less what was sold since or is held here."""

from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime
from uuid import UUID

from django.db.models import Case, F, OuterRef, Q, QuerySet, Subquery, Sum, When
from django.db.models.expressions import CombinedExpression
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact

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


def rooms_left_tonight(nights: Mapping[str, date]) -> CombinedExpression:
    """An expression for `Hotel` queries, given the night that is wanted at each airport."""
    night = Case(*(When(Exact(OuterRef("airport"), code), then=n) for code, n in nights.items()))
    claims = RoomClaim.objects.filter(hotel=OuterRef("pk"), night=night)
    counted = _outstanding(claims, None, Coalesce(OuterRef("counted_at"), _LONG_AGO))
    taken = counted.values("hotel").annotate(total=Sum("rooms")).values("total")
    return F("rooms") - Coalesce(Subquery(taken), 0)


def lock_flights(ids: Collection[str]) -> None:
    """Whoever takes seats does this first, and counts them afterwards."""
    list(Flight.objects.select_for_update(no_key=True).filter(pk__in=ids).order_by("pk").only("pk"))


def lock_hotel(hotel_id: str) -> None:
    list(Hotel.objects.select_for_update(no_key=True).filter(pk=hotel_id).only("pk"))


def _outstanding[Claim: (SeatClaim, RoomClaim)](
    claims: QuerySet[Claim], holder: UUID | None, counted_at: object
) -> QuerySet[Claim]:
    held = Q(sold_at=None) & ~Q(approval_id=holder) if holder else Q(sold_at=None)
    return claims.filter(held | Q(sold_at__gt=counted_at))
