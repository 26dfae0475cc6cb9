"""Where a call asks for permission. The caller brings the quote; the gate never calls a tool."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from uuid import UUID, uuid4

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from approvals import (
    audit,
    controls,
    history,
    lifecycle,
    policy,
    policy_history,
    signals,
    spending,
    statements,
    telemetry,
    totals,
    verdicts,
)
from approvals.actors import Actor
from approvals.errors import Unavailable
from approvals.models import AgentTotal, Approval, Budget, Control, Kind, Outcome, Use
from approvals.models.gate import Closed
from approvals.money import money
from approvals.quotes import Json, Quote
from approvals.verdicts import Standing, Verdict

# Why a call's next revision needs a person, whatever it costs.
REVISED = {
    "edited": "A reviewer changed the arguments.",
    "changed": Closed.REQUOTED.label,
    "revoked": Closed.REVOKED.label,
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
    """The person served must agree to whatever they did not choose themselves."""
    consented: bool = False
    on_behalf_of: str = ""
    """The person whom the agent acts for, who cannot decide it."""


@dataclass(frozen=True)
class Refused:
    """The gate turned the call down by itself, without asking a reviewer."""

    reason: str


@transaction.atomic(savepoint=False)
def request(call: Call, quote: Quote) -> Approval | Refused:
    """Allow the call, park it, or refuse it. Raises `Unavailable` if its offer cannot be held."""
    budget = lifecycle.lock_for_call(call.agent, quote.subject)
    actor, rules = Actor.agent(call.agent), policy.of(call.agent)
    quote = rules.tool(call.tool).priced(call.arguments, quote)
    approval = new(call, budget, quote)
    if reason := deny(approval, actor):
        return Refused(reason)
    if reason := _repetition(call, quote, budget):
        data = {"tool": call.tool, "arguments": call.arguments, "reason": reason}
        audit.record(
            "call.refused",
            actor,
            agent=call.agent,
            subject=quote.subject,
            run_id=call.run_id,
            data=data,
        )
        return Refused(reason)

    route(approval, actor)
    return approval


def deny(call: Approval, actor: Actor, action: str = "call.denied") -> str:
    """If the policy denies this unsaved request, audit that, and return why."""
    rules = policy.of(call.agent)
    if reason := rules.denial(call.tool, call.arguments, call.facts):
        policy_history.ensure_recorded(call.agent, rules)
        call.outcome, call.rule, call.reason = verdicts.DENIED, verdicts.DENIED, reason
        call.policy_version = rules.version
        audit.record(action, actor, call, is_stored=False)
    return reason


def new(call: Call, budget: Budget, quote: Quote) -> Approval:
    """Unsaved, and with no verdict."""
    return Approval(
        budget=budget,
        agent=call.agent,
        tool=call.tool,
        arguments=call.arguments,
        call_id=call.id,
        run_id=call.run_id,
        requested_by_id=call.requested_by_id,
        on_behalf_of=call.on_behalf_of,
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
    asked = [old for old in history.in_run(budget, call.run_id) if old.kind == kind]
    if any(old.arguments == call.arguments for old in asked):
        return Refused(f"A reviewer has already been given this {kind} in this run.")
    if sum(old.outcome == Outcome.REJECTED for old in asked) > rules.max_revisions:
        return Refused(f"A reviewer has sent back too many {kind}s in this run.")
    approval = new(call, budget, Quote(subject=subject, amount=None, currency=rules.limit.currency))
    approval.kind, approval.rule, approval.reason = kind, kind, ASKED[kind]
    approval.limit, approval.queue = rules.limit.amount, rules.queue
    policy_history.ensure_recorded(call.agent, rules)
    approval.policy_version, approval.waiting_since = rules.version, now
    approval.expires_at = now + timedelta(seconds=rules.deadline_seconds)
    approval.requested_trace = telemetry.requested(approval)
    history.add(approval)
    lifecycle.announce(approval, "approval.requested", Actor.agent(call.agent))
    return approval


def route(approval: Approval, actor: Actor) -> None:
    """Give the verdict, and send the approval on: for consent, for review, or to be used."""
    rules = policy.of(approval.agent)
    policy_history.ensure_recorded(approval.agent, rules)
    spends = approval.amount if rules.tool(approval.tool).effect == "spend" else None
    may_count = rules.total and spends and approval.rule not in REVISED
    total = totals.lock(approval.agent, rules) if may_count else None
    now = timezone.now()
    if approval.latest and approval.latest <= now:
        raise Unavailable(Closed.TOO_LATE.label)
    needs_consent = approval.asks_consent and not approval.consented
    verdict = _verdict(approval, None if needs_consent else spends, total)
    approval.policy_version = rules.version
    for name in ("rule", "reason", "limit", "queue", "needs_two"):
        setattr(approval, name, getattr(verdict, name))

    approval.kind = Kind.CONSENT if needs_consent else Kind.REVIEW
    if verdict.allowed and not needs_consent:
        approval.outcome, approval.decided_at, approval.expires_at = Outcome.AUTO, now, None
        if spends:
            spending.count(approval, spends)
        if total:
            totals.add(total, approval)
        telemetry.allowed(approval)
        action = "approval.allowed"
    else:
        deadline = now + timedelta(seconds=verdict.deadline_seconds)
        approval.waiting_since = now
        approval.expires_at = min(deadline, approval.latest or deadline)
        if not needs_consent:
            approval.requested_trace = telemetry.requested(approval)
        action = "consent.requested" if needs_consent else "approval.requested"
    if approval._state.adding:
        history.add(approval)
        if approval.is_pending:
            signals.held.send(Approval, approval=approval)
    else:
        approval.save()
    lifecycle.announce(approval, action, actor)


def _verdict(approval: Approval, spends_now: Decimal | None, total: AgentTotal | None) -> Verdict:
    """If it allows the call, `spends_now` has been reserved from the supervisor's cap."""
    budget, rules = approval.budget, policy.of(approval.agent)
    spent = spending.spent(budget, is_locked=True)
    in_all = total.spent if total else Decimal(0)
    standing = Standing(budget.agent, spent, budget.frozen, controls.in_force(), in_all)
    verdict = verdicts.assess(rules, approval.tool, approval.arguments, approval.quote, standing)
    if verdict.is_denied:  # The policy changed while it waited for consent.
        raise Unavailable(verdict.reason)
    if history.is_in_doubt(budget, approval.tool):
        verdict = verdict.stopped("in_doubt", IN_DOUBT)
    if approval.rule in REVISED:
        verdict = verdict.stopped(approval.rule, REVISED[approval.rule])
    if verdict.allowed and spends_now and (cap := standing.controls.cap):
        return _under_cap(approval, spends_now, cap, verdict)
    return verdict


def preview(
    agent: str, subject: str, calls: Iterable[tuple[str, Quote] | tuple[str, Quote, Json]]
) -> list[Verdict]:
    """The verdict that each (tool, quote, arguments) would get now. It reserves nothing.

    Without its arguments, a call crosses every threshold that reads one.
    """
    budget = next(iter(_budget(agent, subject)), None) or Budget(agent=agent)
    rules, spent = policy.of(agent), spending.spent(budget)
    in_all = totals.spent(agent, rules)
    standing = Standing(agent, spent, budget.frozen, controls.in_force(), in_all)

    def verdict(tool: str, quote: Quote, arguments: Json | None = None) -> Verdict:
        given = arguments or {}
        return verdicts.assess(rules, tool, given, rules.tool(tool).priced(given, quote), standing)

    return [verdict(*call) for call in calls]


@statements.query
def _budget(agent: str, subject: str) -> QuerySet[Budget]:
    return Budget.objects.filter(agent=agent, subject=subject)


def _repetition(call: Call, quote: Quote, budget: Budget) -> str:
    if any(old.use == Use.DONE for old in history.replacing(budget, quote.replaces)):
        return "This has already been arranged, and will not be bought twice."
    if call.consented:  # The person chose it themselves, so this is no model going in circles.
        return ""
    in_run = [old for old in history.in_run(budget, call.run_id) if not old.is_advice]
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
        return True  # No reviewer saw it, and the person may change their mind.
    return approval.use == Use.FAILED and approval.outcome == Outcome.AUTO


def _under_cap(approval: Approval, amount: Decimal, control: Control, verdict: Verdict) -> Verdict:
    assert control.cap is not None
    currency = policy.current().limit.currency
    cap = f"the {money(control.cap, currency)} cap on all automatic spending"
    if approval.currency != currency:
        return verdict.stopped("cap", f"A price in {approval.currency} cannot be counted in {cap}.")
    if not controls.reserve(control.pk, amount):
        return verdict.stopped("cap", f"This would pass {cap}.")
    approval.cap = control
    return verdict
