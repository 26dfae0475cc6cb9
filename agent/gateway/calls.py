"""A client's gated call: asking the gate, joining the same call, and collecting its result."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.dispatch import receiver

from agent import admission, arguments, leases, runs, telemetry
from agent.gateway import passes, tools
from agent.gateway.models import Call, Standing
from agent.leases import LeaseLost
from agent.models import Conversation, Run, State, approvals_of
from agent.signals import run_changed
from agent.spec import AgentSpec
from approvals import decisions, gate, statements
from approvals.actors import Actor
from approvals.allowances import intents
from approvals.api.long_poll import Watch
from approvals.errors import AlreadyDecided, Conflict, DeadlinePassed, Forbidden, Invalid
from approvals.models import Approval, Member, Use
from approvals.quotes import Json, Quote
from approvals.statements import Update
from approvals.telemetry import origin
from approvals.validation import DEPTH, json_object

ARGUMENTS_LENGTH = 1_000_000
SUBJECT_LENGTH = 200
TRIES = 5

FINISHED = Watch(Run.objects.exclude(finished_at=None))


@dataclass(frozen=True)
class Asker:
    """One JSON-RPC request of a client's."""

    spec: AgentSpec
    actor: Actor
    rpc_id: str
    on_behalf_of: str = ""


def ask(asker: Asker, tool: str, given: Json) -> Standing:
    """Join the same call, or put it to the gate. One that is allowed is carried out here."""
    written = json.dumps(given, sort_keys=True, ensure_ascii=False)
    if len(written) > ARGUMENTS_LENGTH:
        raise Invalid(f"The arguments can have {ARGUMENTS_LENGTH:,} characters at most.")
    if json_object(written, ARGUMENTS_LENGTH) is None:
        raise Invalid(f"The arguments must be plain JSON: no NUL, and {DEPTH} levels deep at most.")
    same = [asker.spec.name, asker.actor.user_id, asker.on_behalf_of, tool, written]
    key = hashlib.sha256(json.dumps(same).encode()).hexdigest()
    for _ in range(TRIES):
        if call_id := _join(key, asker):
            return standing(call_id)
        with suppress(IntegrityError):  # Its twin arrived at the same moment.
            return _start(asker, key, tool, given)
    raise Conflict("Too many equal calls came at the same moment.")


def _join(key: str, asker: Asker) -> UUID | None:
    """The update waits for a `collect` that is under way, and then finds the key gone."""
    for (call_id,) in _with_key(key):
        if _wait_as(call_id, asker.rpc_id):
            return call_id
    return None


@statements.query
def _with_key(key: str) -> QuerySet[Call, tuple[UUID]]:
    # `exclude` repeats the index's own condition, without which it is not used.
    return Call.objects.exclude(key="").filter(key=key).values_list("run_id")


@statements.update
def _wait_as(call_id: UUID, rpc_id: str) -> Update:
    return Update(Call.objects.filter(pk=call_id).exclude(key=""), {"asked_as": rpc_id})


def _start(asker: Asker, key: str, tool: str, given: Json) -> Standing:
    spec = asker.spec
    admission.admit(asker.actor.user_id)
    current = tools.current(spec, tool)
    exact = arguments.exact(current.connected.tool, given)
    quote = passes.with_change(
        spec.quoted(tool, exact, None, _subject(asker, exact)), current.change
    )
    run = Run(trace=origin(), passes=1, state=State.PENDING_APPROVAL)
    run.conversation = Conversation(
        agent=spec.name, subject=quote.subject, client_id=asker.actor.user_id
    )
    with telemetry.run_pass(run):
        call = Call(run=run, key=key, asked_as=asker.rpc_id)
        approval = _put_to_gate(asker, call, tool, exact, quote)
        if isinstance(approval, Approval) and approval.use == Use.STARTED:
            return _carry_out(run, spec, approval, current)
    if isinstance(approval, gate.Refused):
        raise Forbidden(approval.reason)
    return Standing(call, [approval])


@transaction.atomic
def _put_to_gate(
    asker: Asker, call: Call, tool: str, exact: Json, quote: Quote
) -> Approval | gate.Refused:
    """One commit holds the call, its verdict and, if that allows it, the intent to send it."""
    run = call.run
    request = gate.Call(
        agent=asker.spec.name,
        tool=tool,
        arguments=exact,
        id=run.pk,
        run_id=run.pk,
        requested_by_id=asker.actor.user_id,
        on_behalf_of=asker.on_behalf_of,
    )
    if isinstance(approval := gate.request(request, quote), gate.Refused):
        return approval
    if approval.is_usable:
        approval = intents.begin_locked(approval, quote)
    if approval.use == Use.STARTED:
        run.state = State.RUNNING
        leases.take_at_start(run, None)
    elif not approval.is_pending:  # A rival has been started.
        run.state, run.finished_at = State.COMPLETED, run.created_at
    for row in (run.conversation, run, call):
        statements.insert(row)
    run_changed.send(Run, run=run)
    return approval


def _carry_out(run: Run, spec: AgentSpec, approval: Approval, current: tools.Current) -> Standing:
    with suppress(LeaseLost), leases.claim(run.pk) as lease:
        if lease:
            sent = passes.send(lease, spec, approval, current.connected)
            run.state, run.finished_at = lease.run.state, lease.run.finished_at
            if not sent.is_over:
                runs.submit(run.pk, "resume")
            return sent
    return standing(run.pk)  # Another pass has it.


def _subject(asker: Asker, exact: Json) -> str:
    name = asker.spec.subjects.argument
    named = exact.get(name) if name else None
    if isinstance(named, float) and named.is_integer():
        named = int(named)
    if named is not None and (subject := str(named).strip()):
        if len(subject) > SUBJECT_LENGTH:
            raise Invalid(f"{name}: it can have {SUBJECT_LENGTH} characters at most.")
        return subject
    assert asker.actor.user_id
    return _username(asker.actor.user_id)[0][0]


@statements.query
def _username(user_id: int) -> QuerySet[Member, tuple[str]]:
    return Member.objects.filter(pk=user_id).values_list("user__username")


@statements.query
def _call(call_id: UUID) -> QuerySet[Call]:
    return Call.objects.filter(pk=call_id).select_related("run__conversation")


def standing(call_id: UUID) -> Standing:
    if not (found := _call(call_id)):
        raise Call.DoesNotExist
    return Standing(found[0], sorted(approvals_of(call_id), key=lambda one: one.revision))


def find(asker: Asker, request_id: str) -> Standing:
    """A call of this client's to this gateway. Raises `Call.DoesNotExist` for any other."""
    try:
        found = standing(UUID(request_id.strip()))
    except ValueError:
        raise Call.DoesNotExist from None
    conversation = found.call.run.conversation
    if (conversation.agent, conversation.client_id) != (asker.spec.name, asker.actor.user_id):
        raise Call.DoesNotExist
    return found


def rejoin(asker: Asker, request_id: str) -> Standing:
    found = find(asker, request_id)
    _wait_as(found.id, asker.rpc_id)
    return found


def give_up(agent: str, actor: Actor, rpc_id: str) -> None:
    """A client has stopped listening to a request, so an answer to that one reaches nobody."""
    theirs = Call.objects.filter(
        run__conversation__agent=agent, run__conversation__client=actor.user_id
    )
    theirs.exclude(key="").filter(asked_as=rpc_id).update(given_up_as=rpc_id, asked_as="")


def collect(call_id: UUID, rpc_id: str, deliver: Callable[[], bool]) -> None:
    """Deliver a result, and end the joining if that worked.

    The row is locked meanwhile. So the same call, sent the moment that the result arrives, waits
    for the commit and is a new one, and after a crash before the commit it still gets the result.
    """
    with transaction.atomic():
        _forget_key(call_id, rpc_id)
        transaction.set_rollback(not deliver())


@statements.update
def _forget_key(call_id: UUID, rpc_id: str) -> Update:
    open_call = Call.objects.filter(pk=call_id).exclude(key="")
    # A client that has started afresh counts its ids from the beginning again.
    is_heard = ~Q(given_up_as=rpc_id) | Q(asked_as=rpc_id)
    return Update(open_call.filter(is_heard), {"key": ""})


def withdraw(asker: Asker, request_id: str) -> None:
    """Take back a call that still waits. The same call is then a new one."""
    found = find(asker, request_id)
    with suppress(AlreadyDecided, DeadlinePassed):
        decisions.withdraw(found.approval.pk, actor=asker.actor)
        Call.objects.filter(pk=found.id).update(key="")


@receiver(run_changed)
def on_run_changed(run: Run, **_: object) -> None:
    if run.finished_at:
        FINISHED.wake(run.pk)
