"""Who hears of what. A target is an email address or an Apprise URL."""

from collections.abc import Callable, Sequence
from typing import Protocol

from approvals.conf import settings
from approvals.models import Delivery, Member, Role
from approvals.notifications.config import EVERY_QUEUE
from approvals.notifications.transports import Message


class Correspondent(Protocol):
    """Mails outcomes to an agent's subjects. An agent without one mails them nothing."""

    def addresses(self, subject: str) -> set[str]: ...

    def message(self, deliveries: Sequence[Delivery]) -> Message:
        """One message for deliveries to one address, given oldest first."""


CORRESPONDENTS: dict[str, Correspondent] = {}
"""By agent. A plug-in adds its own when it starts."""

NOTICES: dict[str, Callable[[Sequence[Delivery]], Message | None]] = {}
"""By agent, what words the notices to one address. It gives None if nothing is left to say."""


def of_queue(queue: str) -> set[str]:
    named = {target for name, target in settings.NOTIFY if name in (queue, EVERY_QUEUE)}
    return named or {m.user.email for m in _holders(Role.REVIEWER) if queue in m.queues}


def supervisors() -> set[str]:
    return set(settings.ESCALATE_TO) or {m.user.email for m in _holders(Role.SUPERVISOR)}


def of_subject(agent: str, subject: str) -> set[str]:
    correspondent = CORRESPONDENTS.get(agent)
    return correspondent.addresses(subject) if correspondent and settings.MAILERS else set()


def _holders(role: str) -> list[Member]:
    if not settings.MAILERS:
        return []
    reachable = Member.objects.filter(user__is_active=True).exclude(user__email="")
    return [member for member in reachable.select_related("user") if role in member.roles]
