"""The agent's loop. What to do next follows from the transcript, so any pass can carry on."""

from contextlib import nullcontext, suppress

from agent import subjects, telemetry, tool_calls, typed_answers
from agent.leases import RunTimedOut
from agent.llm import concurrency, menu
from agent.llm.interruptible import Interrupted
from agent.llm.prompts import ASK_FOR_PERSON, SET_ASIDE, Prompt, Tool
from agent.llm.retries import Asker
from agent.models import Speaker, Status
from agent.transcript import Entry
from agent.work import Work
from approvals.models import Outcome, Use

# The model's turns for one message, and calls in one turn.
STEPS = 10
CALLS = 8


class TooManySteps(Exception):
    def __init__(self) -> None:
        super().__init__(f"the model did not finish in {STEPS} steps")


def take_turns(work: Work) -> None:
    """Until the run is parked or has its last words."""
    typed_answers.settle(work)
    asker = Asker(work)
    while not work.is_over:
        _check_time(work)
        agent = subjects.current_agent(work)
        tools = subjects.tools_for(work)
        with telemetry.invoke_agent(agent, asker.provider, work.conversation.pk, tools):
            while not work.is_over and subjects.current_agent(work) == agent:
                _step(work, asker, tools)


def _step(work: Work, asker: Asker, tools: list[Tool]) -> None:
    transcript = work.transcript
    recent = transcript.since_traveller()
    steps = sum(entry.message.speaker == Speaker.MODEL for entry in recent)

    if transcript.open_calls:
        _check_time(work)
        _carry_out(work)
    elif _needs_no_model(work, recent):
        _finish(work)
    elif briefing := subjects.briefing(work):
        transcript.add(Speaker.BRIEFING, calls=briefing)
    elif steps < STEPS:
        _take_turn(work, asker, tools)
    elif work.approvals:
        _finish(work)  # It keeps repeating a refused call. The records can still answer.
    else:
        raise TooManySteps


def _carry_out(work: Work) -> None:
    for call in work.transcript.open_calls:
        if call.tool == ASK_FOR_PERSON.name:
            work.transcript.answer(call, Status.OK, "A person will take over.")
    tool_calls.carry_out(work)


def _take_turn(work: Work, asker: Asker, tools: list[Tool]) -> None:
    _check_time(work)
    last = _last_turn(work)
    if last and last.message.text == menu.FROM_MENU and is_served(work):
        _finish(work)  # A model that needed the menu would only think of more to buy.
        return
    completion = None
    slot = concurrency.take(work) if asker.is_model else nullcontext(True)
    with slot as has_slot, suppress(Interrupted):
        completion = asker.ask(_prompt(work, tools)) if has_slot else None
    if completion is None:  # The model is busy, or we are stopping.
        if is_served(work):
            _finish(work)  # A receipt does not queue for closing words that nobody would read.
        else:
            work.change_lane()
        return
    work.transcript.add(Speaker.MODEL, completion.text, completion.calls[:CALLS])
    if completion.calls:
        return
    # Once a call has reached the gate, only the records speak of it.
    may_speak = all(one.is_advice or one.note == SET_ASIDE for one in work.approvals.values())
    words = completion.text if may_speak or not asker.is_model else ""
    _finish(work, words, by_rules=not asker.is_model)


def is_served(work: Work) -> bool:
    """All of the last turn was bought, and the planner sees nothing more in the request."""
    last = _last_turn(work)
    if not (last and all(c.pk in work.approvals and c.status == Status.OK for c in last.calls)):
        return False
    if work.spec.planner is None or work.transcript.has_news_since(last.calls[0]):
        return False
    return not work.spec.planner(_prompt(work, [])).calls


def _finish(work: Work, words: str = "", by_rules: bool = False) -> None:
    with telemetry.under(work.span):
        work.finish(words, by_rules=by_rules)


def _needs_no_model(work: Work, recent: list[Entry]) -> bool:
    """A person's own choice, silence, a withdrawal or a doubt: the records say all there is."""
    if recent and (not recent[-1].calls or recent[-1].message.speaker == Speaker.PRESET):
        return True
    if any(call.tool == ASK_FOR_PERSON.name for entry in recent for call in entry.calls):
        return True
    last = _last_turn(work)
    for call in last.calls if last else []:
        approval = work.approvals.get(call.pk)
        if approval is None or call.status == Status.OK or approval.note == SET_ASIDE:
            continue
        if approval.use == Use.UNKNOWN:
            return True
        if approval.outcome in (Outcome.EXPIRED, Outcome.WITHDRAWN) and approval.decided_at:
            # Only a message written after the request ended asks for something new.
            return bool(recent) or work.transcript.travellers_words[-1].at < approval.decided_at
    return False


def _last_turn(work: Work) -> Entry | None:
    return next((entry for entry in reversed(work.transcript.own) if entry.calls), None)


def _prompt(work: Work, tools: list[Tool]) -> Prompt:
    agent = subjects.current_agent(work)
    return Prompt(
        agent=agent,
        instructions=work.spec.subjects.triage if agent == "triage" else work.spec.instructions,
        tools=tools,
        turns=work.transcript.turns(),
        subject=work.conversation.subject,
        conversation_id=str(work.conversation.pk),
    )


def _check_time(work: Work) -> None:
    if work.lease.seconds_left <= 0:
        raise RunTimedOut
