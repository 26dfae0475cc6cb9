"""Erasing what is personal about trips that are over. What was spent, and on whose word, stays."""

from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from itertools import batched
from uuid import UUID

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.utils import timezone

from agent.models import Conversation, Message, Run
from approvals import audit
from approvals.actors import Actor
from approvals.models import Approval, AuditDetail, Budget, Outcome, Use
from approvals.models.gate import ALLOWED
from rebooking.desk.models import Case
from rebooking.notifications.models import Delivery
from rebooking.travel import AGENT
from rebooking.travel.models import Booking, Change, Leg

# Small, so that a decision never waits long for the lock.
BATCH = 100


def erase(before: date, *, actor: Actor, dry_run: bool = False) -> Counter[str]:
    """Counts `trips`, the `conversations` that never had a booking, and trips `kept` as in use."""
    cutoff = datetime.combine(before, time.min, UTC)
    counts: Counter[str] = Counter()
    for refs in batched(_ended(Booking.objects.all(), cutoff), BATCH):
        with transaction.atomic():
            _lock(refs)
            ended = set(_ended(Booking.objects.filter(pk__in=refs), cutoff))
            idle = ended - _in_use(ended)
            counts.update(trips=len(idle), kept=len(ended - idle))
            if not dry_run:
                _erase_trips(idle, before, actor)
    for ids in batched(_abandoned(cutoff).values_list("pk", flat=True), BATCH):
        counts["conversations"] += len(ids) if dry_run else _erase_talk(ids, cutoff, actor)
    if not dry_run:
        _sign_out_the_erased()
    return counts


def _ended(bookings: QuerySet[Booking], cutoff: datetime) -> list[str]:
    """Those with something left to erase, whose flights and hotel nights all lie before then."""
    to_fly = Leg.objects.filter(booking=OuterRef("pk"), flight__arrives__gte=cutoff)
    talk = Conversation.objects.filter(agent=AGENT, subject=OuterRef("pk"))
    flown = bookings.filter(~Exists(to_fly), ~Q(surname="") | Exists(talk))
    stays = Change.objects.filter(booking__in=flown, first_night__isnull=False)
    lodged = {
        ref
        for ref, first, nights in stays.values_list("booking", "first_night", "nights")
        if first and first + timedelta(days=nights) >= cutoff.date()
    }
    return [ref for ref in flown.order_by("pk").values_list("pk", flat=True) if ref not in lodged]


def _lock(refs: tuple[str, ...]) -> None:
    for rows in (
        Budget.objects.filter(agent=AGENT, subject__in=refs),
        Booking.objects.filter(pk__in=refs),
        Conversation.objects.filter(agent=AGENT, subject__in=refs),
    ):
        list(rows.select_for_update(no_key=True).order_by("pk").values_list("pk"))


def _in_use(refs: set[str]) -> set[str]:
    talk = Conversation.objects.filter(Exists(_unfinished()), agent=AGENT, subject__in=refs)
    unsettled = Q(outcome=Outcome.PENDING) | Q(
        outcome__in=ALLOWED, use__in=[Use.UNUSED, Use.STARTED, Use.UNKNOWN]
    )
    approvals = Approval.objects.filter(unsettled, agent=AGENT, subject__in=refs)
    # A cancelled flight's arrival passes while its traveller is still stranded.
    cases = Case.objects.filter(agent=AGENT, subject__in=refs, closed_at=None)
    stranded = cases.alias(last=Max("causes__at")).filter(
        last__gt=timezone.now() - settings.SEARCH_AFTER
    )
    return {
        ref
        for rows in (talk, approvals, stranded)
        for ref in rows.values_list("subject", flat=True)
    }


def _erase_trips(refs: set[str], before: date, actor: Actor) -> None:
    approvals = Approval.objects.filter(agent=AGENT, subject__in=refs)
    namesakes = Approval.objects.filter(subject__in=refs).exclude(agent=AGENT)
    details = AuditDetail.objects.filter(entry__subject__in=refs)
    details.exclude(Exists(namesakes.filter(pk=OuterRef("entry__approval_id")))).delete()
    Delivery.objects.filter(approval__in=approvals).delete()
    Case.objects.filter(agent=AGENT, subject__in=refs).delete()
    Conversation.objects.filter(agent=AGENT, subject__in=refs).delete()
    approvals.update(note="", evidence={}, result="")
    Booking.objects.filter(pk__in=refs).update(surname="", given_name="", email="")
    for ref in sorted(refs):
        audit.record("trip.erased", actor, subject=ref, data={"before": before})


def _sign_out_the_erased() -> None:
    """A traveller's session holds their surname, encoded."""
    refs = {row.pk: row.get_decoded().get("ref", "") for row in Session.objects.iterator()}
    for keys in batched(refs, BATCH):
        erased = Booking.objects.filter(surname="").in_bulk([refs[key] for key in keys])
        Session.objects.filter(pk__in=[key for key in keys if refs[key] in erased]).delete()


def _unfinished() -> QuerySet[Run]:
    return Run.objects.filter(conversation=OuterRef("pk"), finished_at=None)


def _abandoned(cutoff: datetime) -> QuerySet[Conversation]:
    later = Message.objects.filter(conversation=OuterRef("pk"), at__gte=cutoff)
    loose = Conversation.objects.filter(agent=AGENT, subject="", created_at__lt=cutoff)
    return loose.filter(~Exists(later), ~Exists(_unfinished()))


@transaction.atomic
def _erase_talk(ids: tuple[UUID, ...], cutoff: datetime, actor: Actor) -> int:
    list(Conversation.objects.filter(pk__in=ids).select_for_update().values_list("pk"))
    idle = list(_abandoned(cutoff).filter(pk__in=ids).values_list("pk", flat=True))
    cases = Case.objects.filter(agent=AGENT, subject="", key__in=map(str, idle))
    # A case without a booking is named only in its entries' data.
    if named := [Q(entry__data__contains=str(case.pk)) for case in cases]:
        since = min(case.opened_at for case in cases)
        details = AuditDetail.objects.filter(entry__subject="", entry__at__gte=since)
        details.filter(Q(*named, _connector=Q.OR)).delete()
    cases.delete()
    Conversation.objects.filter(pk__in=idle).delete()
    audit.record("conversations.erased", actor, data={"before": cutoff.date(), "count": len(idle)})
    return len(idle)
