"""Where a call asks for permission. The caller brings the quote; the gate never calls a tool."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal
from uuid import UUID, uuid4

from django.db import transaction
from django.utils import timezone

from approvals import audit, controls, lifecycle, policy, signals, statements, telemetry, verdicts
from approvals.actors import Actor
from approvals.errors import Unavailable
from approvals.models import Approval, Budget, Kind, Outcome, Use
from approvals.money import money
from approvals.quotes import Json, Quote
from approvals.verdicts import Standing, Verdict

# Why a call's next revision needs a person, whatever it costs.
REVISED = {
    "edited": "A reviewer changed the arguments.",
    "changed": "The price or the facts changed after it was allowed.",
    "revoked": "It was allowed, and a rejection came before it was carried out.",
}
IN_DOUBT = "Nobody knows yet whether an earlier call of this tool was carried out."
ASKED = {
    Kind.QUESTION: "The agent asks for a fact that it cannot find.",
    Kind.PLAN: "The agent asks whether its approach is right. Accepting it allows no call.",
}


@dataclass(frozen=True)
class Call:
    agent: str
    tool: str
    arguments: Json
    id: UUID = field(default_factory=uuid4)
    run_id: UUID | None = None
    requested_by_id: int | None = None
    asks_consent: bool = False
    """The traveller must agree to whatever they did not choose themselves."""
    consented: bool = False


@dataclass(frozen=True)
class Refused:
    """A no that troubles no reviewer."""

    reason: str


@transaction.atomic(savepoint=False)
def request(call: Call, quote: Quote) -> Approval | Refused:
    """Allow the call, park it, or refuse it. Raises `Unavailable` if its offer cannot be held."""
    budget = lifecycle.lock_for_call(call.agent, quote.subject)
    history = lifecycle.history(budget)
    actor = Actor.agent(call.agent)
    if reason := _repetition(call, quote, history):
        data = {"tool": call.tool, "arguments": call.arguments, "reason": reason}
        audit.record("call.refused", actor, subject=quote.subject, run_id=call.run_id, data=data)
        return Refused(reason)

    approval = _new(call, budget, quote)
    route(approval, actor, history)
    return approval


def _new(call: Call, budget: Budget, quote: Quote) -> Approval:
    return Approval(
        budget=budget,
        agent=call.agent,
        tool=call.tool,
        arguments=call.arguments,
        call_id=call.id,
        run_id=call.run_id,
        requested_by_id=call.requested_by_id,
        asks_consent=call.asks_consent,
        consented=call.consented,
        origin_trace=telemetry.carry(),
        **dict(quote),
    )


@transaction.atomic(savepoint=False)
def consult(call: Call, kind: Kind, subject: str) -> Approval | Refused:
    """Put a question or a plan to a reviewer. It waits like a request, and allows nothing."""
    rules, now = policy.of(call.agent), timezone.now()
    budget = lifecycle.lock_for_call(call.agent, subject)
    asked = list(budget.approvals.filter(run_id=call.run_id, kind=kind))
    if any(old.arguments == call.arguments for old in asked):
        return Refused(f"A reviewer has already been given this {kind} in this run.")
    if sum(old.outcome == Outcome.REJECTED for old in asked) > rules.max_revisions:
        return Refused(f"A reviewer has sent back too many {kind}s in this run.")
    approval = _new(
        call, budget, Quote(subject=subject, amount=None, currency=rules.limit.currency)
    )
    approval.kind, approval.rule, approval.reason = kind, kind, ASKED[kind]
    approval.limit, approval.queue = rules.limit.amount, rules.queue
    approval.waiting_since = now
    approval.expires_at = now + timedelta(seconds=rules.deadline_seconds)
    approval.requested_trace = telemetry.requested(approval)
    statements.insert(approval)
    lifecycle.announce(approval, "approval.requested", Actor.agent(call.agent))
    return approval


def revise(old: Approval, arguments: Json, quote: Quote, rule: str, actor: Actor) -> Approval:
    """Open the next revision of a call whose last one was just closed under the same lock."""
    kept = ("budget", "agent", "tool", "call_id", "run_id", "requested_by_id", "asks_consent")
    approval = Approval(
        arguments=arguments,
        revision=old.revision + 1,
        previous=old,
        rule=rule,
        # The operator pays, so a new price alone is not the traveller's concern.
        consented=old.consented and (arguments, quote.facts) == (old.arguments, old.facts),
        origin_trace=old.origin_trace,
        **{name: getattr(old, name) for name in kept},
        **dict(quote),
    )
    route(approval, actor)
    return approval


def route(approval: Approval, actor: Actor, history: list[Approval] | None = None) -> None:
    """Give the verdict, and send the approval to its next stop: traveller, reviewer or tool."""
    now = timezone.now()
    if approval.latest and approval.latest <= now:
        raise Unavailable("It is too late for this offer.")
    is_new = approval._state.adding
    needs_consent = approval.asks_consent and not approval.consented
    history = lifecycle.history(approval.budget) if history is None else history
    standing = _standing(approval.budget, history)
    verdict = verdicts.assess(policy.of(approval.agent), approval.tool, approval.quote, standing)
    if any(old.use == Use.UNKNOWN and old.tool == approval.tool for old in history):
        verdict = verdict.stopped("in_doubt", IN_DOUBT)
    if approval.rule in REVISED:
        verdict = verdict.stopped(approval.rule, REVISED[approval.rule])
    if verdict.allowed and not needs_consent:
        verdict = _under_cap(approval, verdict, standing)
    for name in ("rule", "reason", "limit", "queue", "needs_two"):
        setattr(approval, name, getattr(verdict, name))

    approval.kind = Kind.CONSENT if needs_consent else Kind.REVIEW
    if verdict.allowed and not needs_consent:
        approval.outcome, approval.decided_at, approval.expires_at = Outcome.AUTO, now, None
        telemetry.allowed(approval)
        action = "approval.allowed"
    else:
        deadline = now + timedelta(seconds=verdict.deadline_seconds)
        approval.waiting_since = now
        approval.expires_at = min(deadline, approval.latest or deadline)
        if not needs_consent:
            approval.requested_trace = telemetry.requested(approval)
        action = "consent.requested" if needs_consent else "approval.requested"
    if is_new:
        statements.insert(approval)
    else:
        approval.save()
    if is_new and approval.is_pending:
        signals.held.send(Approval, approval=approval)
    lifecycle.announce(approval, action, actor)


def preview(agent: str, subject: str, calls: Iterable[tuple[str, Quote]]) -> list[Verdict]:
    """The verdict that each (tool, quote) would get now. It reserves and promises nothing."""
    budget = Budget.objects.filter(agent=agent, subject=subject).first()
    standing = _standing(
        budget or Budget(agent=agent), list(budget.approvals.all()) if budget else []
    )
    return [verdicts.assess(policy.of(agent), tool, quote, standing) for tool, quote in calls]


def _repetition(call: Call, quote: Quote, history: list[Approval]) -> str:
    if any(old.use == Use.DONE and set(old.replaces) & set(quote.replaces) for old in history):
        return "This has already been arranged, and will not be bought twice."
    in_run = [old for old in history if call.run_id and old.run_id == call.run_id]
    in_run = [old for old in in_run if not old.is_advice]
    for old in in_run:
        if (old.tool, old.arguments) == (call.tool, call.arguments) and not _came_to_nothing(old):
            state = "carried out" if old.use == Use.DONE else old.outcome
            return f"This exact call was already made in this run ({state})."
    rejections = sum(old.outcome == Outcome.REJECTED for old in in_run)
    if rejections > policy.of(call.agent).max_revisions:
        return "A reviewer has rejected too many proposals in this run."
    return ""


def _came_to_nothing(approval: Approval) -> bool:
    if approval.kind == Kind.CONSENT and approval.outcome == Outcome.WITHDRAWN:
        return True  # No reviewer saw it, and the traveller may think again.
    return approval.use == Use.FAILED and approval.outcome == Outcome.AUTO


def _standing(budget: Budget, history: list[Approval]) -> Standing:
    rules = policy.of(budget.agent)
    counted = [old for old in history if old.outcome == Outcome.AUTO and old.use != Use.FAILED]
    counted = [old for old in counted if rules.tool(old.tool).effect == "spend"]
    if rules.limit.window_seconds:
        since = timezone.now() - timedelta(seconds=rules.limit.window_seconds)
        counted = [old for old in counted if old.decided_at and old.decided_at > since]
    amounts = (old.charged if old.use == Use.DONE else old.amount for old in counted)
    spent = sum((amount for amount in amounts if amount), Decimal(0))
    in_force = controls.in_force()
    if not policy.is_packaged(budget.agent):
        # A limit raised for a storm must not raise a bank's. A pause stops everyone.
        in_force = replace(in_force, override=None)
    return Standing(spent, budget.frozen, in_force)


def _under_cap(approval: Approval, verdict: Verdict, standing: Standing) -> Verdict:
    override = standing.controls.override
    spends = policy.of(approval.agent).tool(approval.tool).effect == "spend"
    if not (override and override.cap is not None and spends and approval.amount):
        return verdict
    if controls.reserve(override.pk, approval.amount):
        approval.cap = override
        return verdict
    cap = money(override.cap, approval.currency)
    return verdict.stopped("cap", f"This would pass the {cap} cap on all automatic spending.")
