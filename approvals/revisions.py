"""An edit or a changed quote never alters a request. It opens the call's next revision."""

from approvals import gate
from approvals.actors import Actor
from approvals.models import Approval
from approvals.quotes import Json, Quote


def revise(old: Approval, arguments: Json, quote: Quote, rule: str, actor: Actor) -> Approval:
    """Open the next revision of a call whose last one was just closed under the same lock."""
    is_same = (arguments, quote.fingerprint) == (old.arguments, old.quote.fingerprint)
    kept = ("budget", "agent", "tool", "call_id", "run_id", "requested_by_id", "asks_consent")
    approval = Approval(
        arguments=arguments,
        revision=old.revision + 1,
        previous=old,
        rule=rule,
        consented=old.consented and is_same,
        origin_trace=old.origin_trace,
        **{name: getattr(old, name) for name in kept},
        **dict(quote),
    )
    gate.route(approval, actor)
    return approval
