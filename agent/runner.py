"""A pass: take a due run as far as it can go, on one thread, in any process.

What to do next follows from the transcript alone, so any pass can carry on after another.
"""

import logging
from contextlib import suppress
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from agent import (
    failures,
    leases,
    listening,
    model_queue,
    registry,
    subjects,
    telemetry,
    tool_calls,
    typed_answers,
)
from agent.errors import Interrupted, RunTimedOut
from agent.gateway import passes as gateway
from agent.leases import LeaseLost
from agent.llm.concurrency import Slot
from agent.llm.model import Model
from agent.llm.prompts import ASK_FOR_PERSON, Completion, Prompt, Tool
from agent.models import Conversation, Run, Speaker, State, Status
from agent.signals import person_asked
from agent.spec import Ending
from agent.workspace import Workspace
from approvals.background import dispatch, outages
from approvals.background.dispatch import Lane
from approvals.models import Closed, Outcome, Use

logger = logging.getLogger(__name__)

# The model's turns for one message, and calls in one turn.
STEPS = 10
CALLS = 8


def run(run_id: UUID, lane: Lane) -> Lane | None:
    """Make one pass, if the run is due. Returns the lane for its next, if it is left due."""
    try:
        if settings.REDIS_URL and failures.is_for_another_worker(run_id):
            return None
        with leases.claim(run_id) as lease:
            if lease is None:
                return None
            if lease.run.conversation.agent not in registry.names():
                failures.end_without_agent(lease)
                return None
            with telemetry.run_pass(lease.run) as span:
                if gateway.has_call(lease.run):
                    return gateway.resume(lease)
                work = Workspace(lease, span, lane)
                _advance_or_give_up(work)
                return work.next_lane
    except LeaseLost:
        logger.warning("Run %s was taken over by another pass", run_id)
    except outages.ERRORS as error:
        cause = type(error.__cause__ or error).__name__
        logger.warning("Run %s is waiting for the database: %s", run_id, cause)
    return None


def _advance_or_give_up(work: Workspace) -> None:
    try:
        if work.run.lost_leases >= failures.LOST_LEASES:
            raise failures.KeptCrashing
        _advance(work)
    except (LeaseLost, *outages.ERRORS):
        raise
    except Exception as error:
        cause = failures.give_up(work, error)
        _finish(work, error=cause, cut_short=not (cause or _planner_is_done(work)))


def _advance(work: Workspace) -> None:
    """Take steps until the run is parked or finished."""
    if work.transcript.unheard:
        typed_answers.settle(work)
    model = Model(work.spec, work.run.pk, lambda: work.lease.seconds_left)
    while not work.is_over:
        _check_time(work)
        agent, tools = subjects.current_agent(work), subjects.tools_for(work)
        with telemetry.invoke_agent(agent, model.provider, work.conversation.pk, tools):
            while not work.is_over and subjects.current_agent(work) == agent:
                _step(work, model, tools)


def _step(work: Workspace, model: Model, tools: list[Tool]) -> None:
    recent = work.transcript.since_traveller()
    if work.must_listen and work.can_only_wait:
        listening.answer_next(work, has_model=model.is_model)
    elif work.transcript.open_calls:
        _check_time(work)
        tool_calls.carry_out(work)
    elif _records_say_all(work) or _is_served(work):
        _finish(work)
    elif lookups := subjects.briefing(work):
        tool_calls.look_up(work, lookups)
    elif sum(entry.message.speaker == Speaker.MODEL for entry in recent) < STEPS:
        _check_time(work)
        _take_turn(work, model, tools)
    elif work.approvals:
        _finish(work)  # The model keeps repeating a refused call. The records can still answer.
    else:
        raise failures.TooManySteps(STEPS)


def _take_turn(work: Workspace, model: Model, tools: list[Tool]) -> None:
    last = work.transcript.last_turn
    if last and last.message.from_menu and _planner_is_done(work):
        _finish(work)  # A model that needed the menu would only think of more to buy.
    elif completion := _ask(work, model, tools):
        calls = completion.calls[:CALLS]
        work.transcript.add(
            Speaker.MODEL,
            completion.text,
            calls,
            from_menu=completion.from_menu,
            notes=completion.notes,
            additions=completion.additions,
        )
        _keep_reading(work, completion)
        if not calls:
            # Once a call has reached the gate, only the records may speak of it.
            asked = work.approvals.values()
            may_speak = all(one.is_advice or one.closed_as == Closed.SET_ASIDE for one in asked)
            words = completion.text if may_speak or not model.is_model else ""
            _finish(work, words, by_rules=not model.is_model)
    elif _planner_is_done(work):
        _finish(work)  # Everything was bought, so the reply does not wait for a busy model.
    else:
        model_queue.change_lane(work)


def _ask(work: Workspace, model: Model, tools: list[Tool]) -> Completion | None:
    """None if this process is stopping, or the model is busy and this lane may not wait."""
    with Slot() as slot, suppress(Interrupted):
        if model.is_model:
            if work.lane == "resume" and not slot.take_spare(dispatch.THREADS["resume"]):
                return None
            if work.lane == "new" and not slot.take():
                model_queue.wait(work, slot)
            if dispatch.stopping.is_set():
                return None
            if work.run.waits_for_model:
                model_queue.leave(work)
        prompt = _prompt(work, tools)
        completion = model.ask(prompt, records_can_answer=bool(work.approvals))
        return work.spec.vet(prompt, completion) if model.is_model else completion
    return None


def _keep_reading(work: Workspace, completion: Completion) -> None:
    """Most turns change neither, and so cost no statement."""
    run, conversation = work.run, work.conversation
    if completion.topics is not None and completion.topics != run.topics:
        Run.objects.filter(pk=run.pk).update(topics=completion.topics)
        run.topics = completion.topics
    if completion.wishes is not None and completion.wishes != conversation.wishes:
        Conversation.objects.filter(pk=conversation.pk).update(wishes=completion.wishes)
        conversation.wishes = completion.wishes


def _finish(
    work: Workspace,
    words: str = "",
    *,
    by_rules: bool = False,
    error: str = "",
    cut_short: bool = False,
) -> None:
    """End the run with a reply from records, unless a new message has just come for it."""
    transcript = work.transcript
    ending = Ending(
        work.conversation.subject,
        list(work.approvals.values()),
        words,
        failed=bool(error),
        by_rules=by_rules,
        notes=transcript.notes,
        asks_person=any(call.tool == ASK_FOR_PERSON.name for call in transcript.calls),
        unavailable=[(call.tool, call.ruled_out) for call in transcript.calls if call.ruled_out],
        cut_short=cut_short,
    )
    with telemetry.under(work.span):
        if transcript.own[-1].message.speaker != Speaker.REPLY:
            transcript.add(Speaker.REPLY, work.spec.receipt(ending), notes=ending.notes)
        with work.transaction():
            transcript.save()
            if error:
                work.lease.renew(due_at=None)  # Whatever came meanwhile would only fail again.
            work.release(
                state=State.FAILED if error else State.COMPLETED,
                reply=transcript.own[-1].message.text,
                error=error,
                finished_at=timezone.now(),
            )
            if ending.asks_person and work.run.finished_at:
                person_asked.send(Run, run=work.run)
    work.is_over = True


def _records_say_all(work: Workspace) -> bool:
    """No model is needed after a tap, a call for a person, silence, a withdrawal or a doubt."""
    recent, last = work.transcript.since_traveller(), work.transcript.last_turn
    if recent and (not recent[-1].calls or recent[-1].message.speaker == Speaker.PRESET):
        return True
    if recent and listening.has_made(recent[-1].message):
        return True
    if any(call.tool == ASK_FOR_PERSON.name for entry in recent for call in entry.calls):
        return True
    for call in last.calls if last else []:
        approval = work.approvals.get(call.pk)
        if approval is None or call.status == Status.OK or approval.closed_as == Closed.SET_ASIDE:
            continue
        if approval.use == Use.UNKNOWN:
            return True
        if approval.outcome in (Outcome.EXPIRED, Outcome.WITHDRAWN) and approval.decided_at:
            # Only a message written after the request ended asks for something new.
            return bool(recent) or work.transcript.travellers_words[-1].at < approval.decided_at
    return False


def _is_served(work: Workspace) -> bool:
    """Everything that was asked for is bought, so the model's closing call is skipped."""
    return _has_just_bought(work) and work.spec.is_served(_prompt(work, []))


def _planner_is_done(work: Workspace) -> bool:
    """Less sure than `_is_served`, for when the model cannot be asked: rules see nothing to add."""
    planner = work.spec.planner
    return bool(planner and _has_just_bought(work) and not planner(_prompt(work, [])).calls)


def _has_just_bought(work: Workspace) -> bool:
    """Every call of the last turn was carried out, and nothing new was written since."""
    if not (last := work.transcript.last_turn):
        return False
    is_bought = all(call.pk in work.approvals and call.status == Status.OK for call in last.calls)
    return is_bought and not work.transcript.has_news_since(last.calls[0])


def _prompt(work: Workspace, tools: list[Tool]) -> Prompt:
    agent = subjects.current_agent(work)
    return Prompt(
        agent=agent,
        instructions=work.spec.subjects.triage if agent == "triage" else work.spec.instructions,
        tools=tools,
        turns=work.transcript.turns(),
        subject=work.conversation.subject,
        conversation_id=str(work.conversation.pk),
        asks_consent=work.conversation.asks_consent,
        wishes=work.conversation.wishes,
    )


def _check_time(work: Workspace) -> None:
    if work.lease.seconds_left <= 0:
        raise RunTimedOut
