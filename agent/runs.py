"""Starting runs, adding to them and waking them."""

import hashlib
import json
from datetime import datetime
from uuid import UUID

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from agent import admission, leases, registry
from agent.llm.prompts import Proposal
from agent.models import (
    Conversation,
    Message,
    Run,
    Speaker,
    State,
    Status,
    ToolCall,
    waiting_state,
)
from agent.signals import run_changed
from approvals import statements, telemetry
from approvals.actors import Actor
from approvals.api.long_poll import Watch
from approvals.background import dispatch
from approvals.background.dispatch import Lane
from approvals.errors import Conflict, Invalid, TooMany
from approvals.models import Approval, Outcome
from approvals.statements import Update
from approvals.validation import storable

MESSAGE_LENGTH = 4000

AT_REST = Watch(Run.objects.exclude(state=State.RUNNING))
"""Parked or finished."""

ANSWERS = {
    f"approval.{outcome}"
    for outcome in (Outcome.APPROVED, Outcome.REJECTED, Outcome.EXPIRED, Outcome.WITHDRAWN)
}


def send(
    conversation: Conversation,
    text: str,
    *,
    subject: str = "",
    key: str = "",
    preset: Proposal | None = None,
    shown: str = "",
) -> Run:
    """A traveller's message starts a run, or joins the unfinished one.

    `conversation` may be unsaved. A `subject` ties it, if it is not tied yet.
    Sending a `key` again returns its first run and adds nothing.
    A `preset` is a call that the sender chose, so no model is asked and consent is given.
    It may join a run that waits for a person, if that waits for another tool.
    With `shown`, a quote's fingerprint, that consent holds only while the facts are the same.
    """
    _check(text)
    _tie(conversation, subject)
    message = Message(speaker=Speaker.TRAVELLER, text=text, key=_scoped(key, conversation))
    topics = [] if preset else list(registry.get(conversation.agent).topics(text))
    try:
        earlier = _sent_before(conversation, message)
        return earlier or _send(conversation, message, topics, preset, shown)
    except (IntegrityError, Conflict, TooMany):  # Its twin may have arrived at the same moment.
        if run := _sent_before(conversation, message):
            return run
        raise


@transaction.atomic
def _send(
    conversation: Conversation,
    message: Message,
    topics: list[str],
    preset: Proposal | None,
    shown: str,
) -> Run:
    run, is_first = None, conversation._state.adding
    if is_first:
        statements.insert(conversation)
    else:
        subject = conversation.subject
        if not (locked := _lock_conversation(conversation.pk)):
            raise Conversation.DoesNotExist
        conversation = locked[0]
        if _tie(conversation, subject):
            conversation.save(update_fields=["subject"])
        run = next(iter(_lock_unfinished_run(conversation.pk)), None)

    if run is None and preset:  # It needs no model, so it is always admitted and never queues.
        run = _start(conversation, topics, "resume")
    elif run is None:
        admission.admit(conversation.client_id)
        run = _start(conversation, topics, "new", message if is_first else None)
    elif preset and not _can_join(run, preset):
        raise Conflict("Another request is still under way.")
    else:
        _join(run, conversation, message.text, topics)

    run.conversation = conversation
    message.conversation, message.run = conversation, run
    statements.insert(message)
    if preset:
        turn = Message(conversation=conversation, run=run, speaker=Speaker.PRESET)
        turn.follows = message.pk
        statements.insert(turn)
        arguments = json.dumps(preset.arguments)
        statements.insert(
            ToolCall(message=turn, position=0, tool=preset.tool, arguments=arguments, shown=shown)
        )
    run_changed.send(Run, run=run)
    return run


def _can_join(run: Run, preset: Proposal) -> bool:
    same = ToolCall.objects.filter(message__run=run, status=Status.OPEN, tool=preset.tool)
    waits = Approval.objects.filter(run_id=run.pk, outcome=Outcome.PENDING)
    return waits.exists() and not same.exists()


def _join(run: Run, conversation: Conversation, text: str, topics: list[str]) -> None:
    run.topics = topics
    statements.save(run, "topics")
    spec = registry.get(conversation.agent)
    if run.lease:  # The pass has read the transcript already.
        _make_due(run.pk, timezone.now(), State.RUNNING)
    elif run.state == State.RUNNING:
        return  # It is queued, and keeps its place.
    elif spec.listener or run.state == State.AWAITING_TRAVELLER or spec.calls_off(text, ""):
        wake(run.pk)


@statements.query
def _lock_conversation(conversation_id: UUID) -> QuerySet[Conversation]:
    return Conversation.objects.select_for_update(no_key=True).filter(pk=conversation_id)


@statements.query
def _lock_unfinished_run(conversation_id: UUID) -> QuerySet[Run]:
    unfinished = Run.objects.filter(conversation=conversation_id, finished_at=None)
    return unfinished.select_for_update(no_key=True)


def _start(
    conversation: Conversation, topics: list[str], lane: Lane, only_message: Message | None = None
) -> Run:
    now = timezone.now()
    run = Run(conversation=conversation, topics=topics, trace=telemetry.origin(), due_at=now)
    if dispatch.has_room(lane):
        leases.take_at_start(run, only_message)
    statements.insert(run)
    submit(run.pk, lane)
    return run


def keep_for_staff(conversation: Conversation, text: str, *, key: str) -> None:
    """Store a traveller's message to a person. It has no run, so no pass reads it."""
    _check(text)
    conversation.messages.create(
        speaker=Speaker.TRAVELLER, text=text, key=_scoped(key, conversation)
    )


def was_sent(conversation: Conversation, key: str) -> bool:
    return bool(key and _sent_with(_scoped(key, conversation)))


@statements.query
def _sent_with(key: str) -> QuerySet[Message]:
    # `exclude` repeats the index's own condition, without which it is not used.
    return Message.objects.exclude(key="").filter(key=key)


def _tie(conversation: Conversation, subject: str) -> bool:
    if subject in ("", conversation.subject):
        return False
    if conversation.subject:
        raise Conflict(f"This conversation is about {conversation.subject}. Start a new one.")
    conversation.subject = subject
    return True


def _check(text: str) -> None:
    if not text.strip():
        raise Invalid("The message is blank.")
    if len(text) > MESSAGE_LENGTH:
        raise Invalid(f"A message can have at most {MESSAGE_LENGTH} characters.")
    if text != storable(text):
        raise Invalid("The message holds characters that are not text.")


def _scoped(key: str, conversation: Conversation) -> str:
    sender = conversation.client_id or f"{conversation.agent}/{conversation.subject}"
    return hashlib.sha256(json.dumps([sender, key]).encode()).hexdigest() if key else ""


def _sent_before(conversation: Conversation, message: Message) -> Run | None:
    if not (sent := message.key and _sent_with(message.key)):
        return None
    [first] = sent
    is_same = (first.text, first.conversation.agent) == (message.text, conversation.agent)
    if not is_same or conversation.subject not in ("", first.conversation.subject):
        raise Conflict("This idempotency key was used for a different message.")
    return first.run


def on_approval_changed(approval: Approval, action: str, actor: Actor, **_: object) -> None:
    """Whatever a person or the sweeper does to a run's request reaches the run in that commit."""
    if approval.run_id is None:
        return
    by_person = actor != Actor.agent(approval.agent)
    if action in ANSWERS or (by_person and action == "approval.allowed"):
        wake(approval.run_id)
    elif by_person and action in ("approval.requested", "consent.requested"):
        wake(approval.run_id, waiting_state(approval))


def on_run_changed(run: Run, **_: object) -> None:
    if run.state != State.RUNNING:
        AT_REST.wake(run.pk)


def wake(run_id: UUID, state: State = State.RUNNING) -> None:
    is_leased = dispatch.has_room("resume") and leases.take_on_waking(run_id, state)
    if is_leased or _make_due(run_id, timezone.now(), state):
        submit(run_id, "resume")


@statements.update
def _make_due(run_id: UUID, now: datetime, state: State) -> Update:
    return Update(Run.objects.filter(pk=run_id, finished_at=None), {"due_at": now, "state": state})


def submit_due() -> None:
    """Hand out the runs that another process made due, or whose hint was lost."""
    # Apart, so that no backlog for the model can crowd a purchase out of the batch.
    dispatch.remind(resume, [pk for (pk,) in _due(for_model=False)], "resume")
    dispatch.remind(advance, [pk for (pk,) in _due(for_model=True)], "new")


@statements.query
def _due(for_model: bool) -> QuerySet[Run, tuple[UUID]]:
    due = Run.objects.filter(due_at__isnull=False, lease=None).order_by("due_at")
    preset = Exists(Message.objects.filter(run=OuterRef("pk"), speaker=Speaker.PRESET))
    is_new = Q(waits_for_model=True) | Q(~preset, passes=0)
    return due.filter(is_new if for_model else ~is_new).values_list("pk")[:1000]


def submit(run_id: UUID, lane: Lane) -> None:
    dispatch.submit(advance if lane == "new" else resume, run_id, lane)


def advance(run_id: UUID, lane: Lane = "new") -> None:
    from agent import runner  # Loads the MCP and model clients, which most commands never need.

    if next_lane := runner.run(run_id, lane):
        submit(run_id, next_lane)


def resume(run_id: UUID) -> None:
    advance(run_id, "resume")


def recover(run_id: UUID) -> None:
    """Take a run from a pass that died or hung. One that is out of time is ended here and now."""
    if not leases.revoke(run_id):
        return
    if Run.objects.filter(pk=run_id, worked_seconds__gte=settings.RUN_TIMEOUT_SECONDS).exists():
        advance(run_id)
    else:
        submit(run_id, "resume")
