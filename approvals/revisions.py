"""An edit or a changed quote never alters a request. It opens the call's next revision."""

from approvals import gate, policy
from approvals.actors import Actor
from approvals.models import Approval
from approvals.quotes import Json, Quote

KEPT = (
    *("budget", "agent", "tool", "call_id", "run_id"),
    *("requested_by_id", "on_behalf_of", "asks_consent"),
)


def revise(old: Approval, arguments: Json, quote: Quote, rule: str, actor: Actor) -> Approval:
    """Open the next revision of a call whose last one was just closed under the same lock."""
    approval = proposed(old, arguments, quote, rule)
    gate.route(approval, actor)
    return approval


def proposed(old: Approval, arguments: Json, quote: Quote, rule: str) -> Approval:
    """The next revision, unsaved and with no verdict."""
    quote = policy.of(old.agent).tool(old.tool).priced(arguments, quote)
    is_same = (arguments, quote.fingerprint) == (old.arguments, old.quote.fingerprint)
    return Approval(
        arguments=arguments,
        revision=old.revision + 1,
        previous=old,
        rule=rule,
        consented=old.consented and is_same,
        origin_trace=old.origin_trace,
        **{name: getattr(old, name) for name in KEPT},
        **dict(quote),
    )
