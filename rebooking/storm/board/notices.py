"""Who has been mailed about which trouble."""

from collections.abc import Sequence
from datetime import datetime

from django.db.models import Exists, OuterRef, Q

from approvals.models.deliveries import Delivery, Status, Topic
from rebooking.storm.board.troubles import Trouble
from rebooking.storm.models import Notice
from rebooking.travel import AGENT


class Mailed:
    """`trouble in Mailed(since)`, for flights since then."""

    def __init__(self, since: datetime) -> None:
        notices = Notice.objects.filter(flight__arrives__gte=since).exclude(_went_astray())
        self._known = set(notices.values_list("booking", "flight", "trouble"))

    def __contains__(self, trouble: Trouble) -> bool:
        return (trouble.ref, trouble.flight.pk, trouble.kind) in self._known


def add(stuck: Sequence[Trouble]) -> list[str]:
    """Gives those who had not been mailed. Of two clicks at once, one gets each booking."""
    Notice.objects.filter(_went_astray(), booking__in=[one.ref for one in stuck]).delete()
    notices = [Notice(booking_id=one.ref, flight=one.flight, trouble=one.kind) for one in stuck]
    Notice.objects.bulk_create(notices, ignore_conflicts=True)
    stored = Notice.objects.filter(pk__in=[notice.pk for notice in notices])
    return list(stored.values_list("booking", flat=True))


def _went_astray() -> Q:
    """Its mail was given up, or went to an address that has since been corrected."""
    mails = Delivery.objects.filter(
        topic=Topic.NOTICE, agent=AGENT, subject=OuterRef("booking"), created_at__gte=OuterRef("at")
    )
    good = mails.filter(address=OuterRef("booking__email")).exclude(status=Status.FAILED)
    return Q(~Exists(good), Exists(mails))
