"""Erasing trips that are over. A booking keeps its reference, flights and charges."""

from collections import Counter
from collections.abc import Collection
from datetime import date, datetime, timedelta
from itertools import batched

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from agent.erasure import conversations
from agent.erasure.subjects import BATCH, Eraser, Obstacles
from approvals import audit
from approvals.models import Budget, Case
from rebooking.travel import trips
from rebooking.travel.models import Booking, Change, Leg


class TripEraser(Eraser):
    def erase_ended(self, before: date) -> Counter[str]:
        counts = super().erase_ended(before)
        self._sign_out_the_erased()
        return counts

    def erase_one(self, subject: str) -> None:
        super().erase_one(subject if subject in self.known() else subject.upper())
        self._sign_out_the_erased()

    def known(self) -> set[str]:
        named = Booking.objects.exclude(surname="").values_list("pk", flat=True)
        return {*named, *conversations.subjects(self.agent)}

    def ended(self, subjects: Collection[str], cutoff: datetime) -> set[str]:
        """Those whose flights and hotel nights all lie before then."""
        to_fly = Leg.objects.filter(booking__in=subjects, flight__arrives__gte=cutoff)
        stays = Change.objects.filter(booking__in=subjects, first_night__isnull=False)
        lodged = {
            ref
            for ref, first, nights in stays.values_list("booking", "first_night", "nights")
            if first and first + timedelta(days=nights) >= cutoff.date()
        }
        return set(subjects) - lodged - set(to_fly.values_list("booking", flat=True))

    def obstacles(self, subjects: set[str], cutoff: datetime) -> Obstacles:
        yield "it was worked on since", self.active(subjects, cutoff)
        yield "its traveller is still stranded", self._stranded(subjects)
        yield from self.work_in_progress(subjects)

    def live_cases(self) -> QuerySet[Case]:
        """A case with no news for days is no reason to keep a trip that is over."""
        has_news = Q(last__gt=_lately()) | Q(unread_since__isnull=False)
        return super().live_cases().alias(last=Max("causes__at")).filter(has_news)

    def lock_records(self, subjects: set[str]) -> None:
        bookings = Booking.objects.filter(pk__in=subjects).select_for_update(no_key=True)
        list(bookings.order_by("pk").values_list("pk"))

    def forget(self, subjects: set[str], budgets: list[Budget], cutoff: datetime) -> None:
        Booking.objects.filter(pk__in=subjects).update(
            surname="", given_name="", email="", needs=""
        )
        Change.objects.filter(booking__in=subjects).exclude(reference="").update(reference="")
        data = {"before": cutoff.date()}
        for ref in sorted(subjects):
            audit.record("trip.erased", self.actor, agent=self.agent, subject=ref, data=data)

    def _stranded(self, refs: set[str]) -> set[str]:
        """A cancelled flight's arrival passes while its traveller is still looking for another."""
        legs = Leg.objects.filter(booking__in=refs)
        due = legs.filter(flight__departs__gte=_lately()).values_list("booking", flat=True)
        asking = self.active(refs, _lately())
        return {
            ref
            for ref in Booking.objects.filter(pk__in={*due, *asking}).values_list("pk", flat=True)
            if (journey := trips.load(ref).disrupted) and (ref in asking or not journey.is_stale)
        }

    def _sign_out_the_erased(self) -> None:
        """A traveller's session holds their surname, encoded."""
        if self.dry_run:
            return
        refs = {row.pk: row.get_decoded().get("ref", "") for row in Session.objects.iterator()}
        for keys in batched(refs, BATCH):
            erased = Booking.objects.filter(surname="").in_bulk([refs[key] for key in keys])
            Session.objects.filter(pk__in=[key for key in keys if refs[key] in erased]).delete()


def _lately() -> datetime:
    window: timedelta = settings.SEARCH_AFTER
    return timezone.now() - window
