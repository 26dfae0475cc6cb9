"""The agents that a reviewer can filter a page by."""

from approvals import policy
from approvals.actors import Actor
from approvals.models import Outcome

LATEST = 500


def offered(actor: Actor, chosen: str, *, with_decided: bool) -> list[str]:
    """A gate client needs no declaration, so those of the latest requests count too."""
    names = {
        agent
        for agent, rules in policy.by_agent().items()
        if actor.has_every_queue or rules.queues & actor.queues
    }
    agents = actor.visible().values_list("agent", flat=True)
    names.update(agents.filter(outcome=Outcome.PENDING).order_by("expires_at")[:LATEST])
    if with_decided:
        names.update(agents.filter(decided_at__isnull=False).order_by("-decided_at")[:LATEST])
    return sorted(filter(None, {*names, chosen}))
