"""The agent's loop. What to do next follows from the transcript, so any pass can carry on."""

from agent import calls, providers, subjects, telemetry
from agent.leases import RunTimedOut
from agent.models import Speaker, Status
from agent.prompts import Completion, Prompt, Tool
from agent.providers import ModelFailed, Provider
from agent.transcripts import Entry
from agent.work import Work
from approvals.models import Outcome, Use

# Model calls for one message, and calls in one turn.
STEPS = 8
CALLS = 8


class TooManySteps(Exception):
    def __init__(self) -> None:
        super().__init__(f"the model did not finish in {STEPS} steps")


def take_turns(work: Work) -> None:
    """Until the run is parked or has its last words."""
    provider = providers.choose(work.spec)
    while not work.is_over:
        _check_time(work)
        agent = subjects.current_agent(work)
        tools = subjects.tools_for(work)
        with telemetry.invoke_agent(agent, provider, work.conversation.pk, tools):
            while not work.is_over and subjects.current_agent(work) == agent:
                _step(work, provider, tools)


def _step(work: Work, provider: Provider, tools: list[Tool]) -> None:
    transcript = work.transcript
    recent = transcript.since_traveller()
    steps = sum(entry.message.speaker == Speaker.MODEL for entry in recent)

    if transcript.open_calls:
        _check_time(work)
        calls.carry_out(work)
    elif recent and not recent[-1].calls:
        _finish(work, recent[-1].message.text)
    elif _needs_no_model(work, recent):
        _finish(work)
    elif briefing := subjects.briefing(work):
        transcript.add(Speaker.BRIEFING, calls=briefing)
    elif steps < STEPS:
        completion = _ask(work, provider, tools)
        transcript.add(Speaker.MODEL, completion.text, completion.calls[:CALLS])
    elif work.approvals:
        _finish(work)  # It keeps repeating a refused call. The records can still answer.
    else:
        raise TooManySteps


def _finish(work: Work, words: str = "") -> None:
    with telemetry.under(work.span):
        work.finish(words)


def _needs_no_model(work: Work, recent: list[Entry]) -> bool:
    """A person's own choice, silence, a withdrawal or a doubt: the records say all there is."""
    if recent and recent[-1].message.speaker == Speaker.PRESET:
        return True
    turns = [entry for entry in work.transcript.own if entry.calls]
    for call in turns[-1].calls if turns else []:
        approval = work.approvals.get(call.pk)
        if approval is None or call.status == Status.OK:
            continue
        if approval.use == Use.UNKNOWN:
            return True
        if approval.outcome in (Outcome.EXPIRED, Outcome.WITHDRAWN) and approval.decided_at:
            # Only a message written after the request ended asks for something new.
            return bool(recent) or work.transcript.travellers_words[-1].at < approval.decided_at
    return False


def _ask(work: Work, provider: Provider, tools: list[Tool]) -> Completion:
    _check_time(work)
    agent = subjects.current_agent(work)
    prompt = Prompt(
        agent=agent,
        instructions=work.spec.subjects.triage if agent == "triage" else work.spec.instructions,
        tools=tools,
        turns=work.transcript.turns(),
        subject=work.conversation.subject,
        conversation_id=str(work.conversation.pk),
    )
    with telemetry.chat(provider, prompt) as span:
        try:
            completion = provider.complete(prompt, work.lease.seconds_left)
        except TimeoutError:
            raise RunTimedOut from None
        telemetry.record_completion(span, completion)
        if not completion.calls and not completion.text.strip():
            raise ModelFailed("the model returned nothing", "empty_response")
    return completion


def _check_time(work: Work) -> None:
    if work.lease.seconds_left <= 0:
        raise RunTimedOut
