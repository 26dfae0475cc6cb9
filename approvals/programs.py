"""The gate for programs that run elsewhere: they ask, claim and report, and we call nothing.

Each client is an agent of its own, so its subjects, limits and rejections touch nobody else's.
"""

import json
from decimal import Decimal
from typing import Literal
from uuid import UUID, uuid4, uuid5

from django.db import IntegrityError, transaction
from django.dispatch import receiver

from approvals import allowances, expiry, gate, lifecycle, outcomes, policy, signals
from approvals.actors import Actor
from approvals.api.long_poll import Watch
from approvals.conf import settings
from approvals.errors import Conflict, Forbidden
from approvals.models import Approval, Outcome, Role, Use
from approvals.models.gate import Closed
from approvals.people import accounts
from approvals.people.users import USERNAME, User
from approvals.quotes import Json, Quote

Report = Literal["done", "failed", "unknown"]

ANSWERED = Watch(Approval.objects.exclude(outcome=Outcome.PENDING))
KEYS = UUID("0d7c1c0e-6f0b-4f5e-9a55-3b1f6c2a8e41")
NAME_LENGTH = accounts.AGENT_LENGTH - len(policy.CLIENT)


@receiver(signals.answered)
def _wake_its_poll(approval: Approval, **_: object) -> None:
    ANSWERED.wake(approval.pk)


def ask(
    tool: str, arguments: Json, quote: Quote, *, actor: Actor, key: str = "", on_behalf_of: str = ""
) -> Approval:
    """Sending a `key` again returns its request as it now stands, and asks nothing new."""
    call_id = uuid5(KEYS, json.dumps([actor.user_id, key])) if key else uuid4()
    call = gate.Call(
        _agent(actor),
        tool,
        arguments,
        call_id,
        requested_by_id=actor.user_id,
        on_behalf_of=on_behalf_of,
    )
    try:
        answer = (key and _asked_before(call, quote)) or gate.request(call, quote)
    except IntegrityError:  # Its twin arrived at the same moment.
        if not (first := _asked_before(call, quote)):
            raise
        return first
    if isinstance(answer, gate.Refused):
        raise Conflict(answer.reason)
    return answer


def find(call_id: UUID, *, actor: Actor) -> Approval:
    """The latest revision of one of the actor's own requests."""
    actor.require(Role.CLIENT)
    own = Approval.objects.filter(
        actor.reached(), requested_by=actor.user_id, run_id=None, call_id=call_id
    )
    approval = own.latest("revision")
    if approval.is_overdue:  # The sweeper can run late, or not at all.
        expiry.expire(approval.pk)
        approval.refresh_from_db()
    return approval


def claim(call_id: UUID, tool: str, arguments: Json, fresh: Quote, *, actor: Actor) -> Approval:
    """Started, or else pending: still, or again because the quote has changed."""
    approval = find(call_id, actor=actor)
    if not _is_for(approval, tool, arguments, fresh):
        raise Conflict("This request is for a different call.")
    if approval.is_pending:
        return approval
    if expiry.is_abandoned(approval):
        expiry.lapse(approval.pk)
        approval.refresh_from_db()
    if approval.is_usable:
        approval = allowances.begin(approval.pk, fresh)
        if approval.is_pending or approval.use == Use.STARTED:
            return approval
    raise Conflict(f"{outcomes.words(approval).client} Do not make the call.")


@transaction.atomic
def report(call_id: UUID, status: Report, result: str, *, actor: Actor) -> Approval:
    """A late report still counts, unless a person has settled the matter otherwise."""
    approval = lifecycle.lock(find(call_id, actor=actor).pk)
    if approval.use == status:
        return approval
    if approval.use == Use.UNUSED:
        raise Conflict("This request has not been claimed, so there is nothing to report.")
    if approval.use not in (Use.STARTED, Use.UNKNOWN):
        raise Conflict(f"This call is already recorded as {approval.use}.")
    if status == "failed":
        lifecycle.give_up(approval, Closed.TOOL_FAILED, Actor.agent(approval.agent), result)
        return approval
    if status == "done":
        return allowances.finish(approval.pk, result)
    return allowances.lose(approval.pk)


def currency_of(tool: str, actor: Actor) -> str:
    """That of a quote which names none."""
    rules = policy.of(_agent(actor))
    return rules.limit.currency if rules.tool(tool).amount_argument else settings.CURRENCY


def _agent(actor: Actor) -> str:
    """The gate client that the token was issued for, or else the one named after its user."""
    actor.require(Role.CLIENT)
    named = [agent for agent in actor.agents if agent.startswith(policy.CLIENT)]
    if len(named) == 1:
        return named[0]
    name: str = User.objects.values_list(USERNAME, flat=True).get(pk=actor.user_id or 0)
    if len(name) > NAME_LENGTH:
        raise Forbidden(f"To ask the gate, a client needs a name of {NAME_LENGTH} letters at most.")
    actor.require_agent(policy.CLIENT + name)
    return policy.CLIENT + name


def _asked_before(call: gate.Call, quote: Quote) -> Approval | None:
    old = Approval.objects.filter(call_id=call.id).order_by("revision").last()
    is_theirs = old and (old.agent, old.on_behalf_of) == (call.agent, call.on_behalf_of)
    if old and not (is_theirs and _is_for(old, call.tool, call.arguments, quote)):
        raise Conflict("This idempotency key was used for a different call.")
    return old


def _is_for(approval: Approval, tool: str, arguments: Json, quote: Quote) -> bool:
    asked = (approval.tool, _strict(approval.arguments), approval.subject)
    return asked == (tool, _strict(arguments), quote.subject)


def _strict(arguments: Json) -> object:
    """For comparing: to Python, true is 1."""

    def number(text: str) -> tuple[Decimal]:
        return (Decimal(text),)

    return json.loads(json.dumps(arguments), parse_int=number, parse_float=number)
