"""Who hears of what. A target is an email address or an Apprise URL."""

from approvals.conf import settings
from approvals.models import Member, Role
from approvals.notifications.config import EVERY_QUEUE
from rebooking.travel.models import Booking


def of_queue(queue: str) -> set[str]:
    named = {target for name, target in settings.NOTIFY if name in (queue, EVERY_QUEUE)}
    return named or {m.user.email for m in _holders(Role.REVIEWER) if queue in m.queues}


def supervisors() -> set[str]:
    return set(settings.ESCALATE_TO) or {m.user.email for m in _holders(Role.SUPERVISOR)}


def traveller(ref: str) -> set[str]:
    if not settings.MAILERS:
        return set()
    return set(Booking.objects.filter(pk=ref).exclude(email="").values_list("email", flat=True))


def _holders(role: str) -> list[Member]:
    if not settings.MAILERS:
        return []
    reachable = Member.objects.filter(user__is_active=True).exclude(user__email="")
    return [member for member in reachable.select_related("user") if role in member.roles]
