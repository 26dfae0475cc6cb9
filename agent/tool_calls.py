"""Taking each call of a turn to its one result: refused, read, or through the gate."""

import logging
from collections.abc import Sequence

from agent import arguments, call_results, checkpoints, outside_tools, subjects, telemetry
from agent.call_results import NOT_BOUGHT
from agent.llm.prompts import ASK_FOR_PERSON, Tool
from agent.mcp.results import Result
from agent.mcp.toolbox import Connected
from agent.models import Speaker, Status, ToolCall
from agent.spec import Lookup
from agent.workspace import Workspace
from approvals import allowances, gate, policy
from approvals.background import outages
from approvals.errors import Forbidden, Invalid, Refusal, Unavailable
from approvals.models import Approval, Kind, Use
from approvals.outcomes import NEVER_AGAIN
from approvals.quotes import Json
from approvals.validation import json_object

logger = logging.getLogger(__name__)


def look_up(work: Workspace, lookups: Sequence[Lookup]) -> None:
    """Make the runner's own reads, as plain calls. One that the policy gates is left open."""
    entry = work.transcript.add(Speaker.BRIEFING, calls=[lookup.call for lookup in lookups])
    for call, lookup in zip(entry.calls, lookups, strict=True):
        if policy.of(work.spec.name).is_free(call.tool):
            with telemetry.execute_tool(call.tool, call.pk) as answered_with_error:
                status, result = _looked_up(work, lookup)
                if status == Status.ERROR:
                    answered_with_error()
            work.transcript.answer(call, status, result)


def _looked_up(work: Workspace, lookup: Lookup) -> tuple[Status, str]:
    try:
        found = lookup.read()
        subjects.admit(work, lookup.subject)
    except Refusal as refusal:
        return Status.ERROR, str(refusal)
    except Exception as error:
        if isinstance(error, outages.ERRORS) and not outages.is_the_statements_fault(error):
            raise
        logger.exception("%s failed", lookup.call.tool)
        return Status.ERROR, "The lookup failed."
    return Status.OK, found


def carry_out(work: Workspace) -> None:
    """Answer every open call that can be answered, and park the run on any that cannot."""
    for call in work.transcript.open_calls:
        if call.tool == ASK_FOR_PERSON.name:
            work.transcript.answer(call, Status.OK, "A person will take over.")
    for call in work.transcript.open_calls:
        if call.pk not in work.approvals:
            _propose(work, call)
        if call.status == Status.OPEN and not work.is_over:
            _follow_verdict(work, call, work.approvals[call.pk])
        if work.is_over:
            return
    if work.transcript.open_calls:
        with work.commit():  # It parks the run.
            pass


def _propose(work: Workspace, call: ToolCall) -> None:
    try:
        if subjects.current_agent(work) == "triage":
            _hand_off(work, call)
        elif work.spec.checkpoints and (kind := checkpoints.kind_of(work.spec, call.tool)):
            _consult(work, call, kind)
        elif not (connected := work.tools.get(call.tool)):
            raise Forbidden(f"This agent has no tool named {call.tool}.")
        elif policy.of(work.spec.name).is_free(call.tool):
            _read(work, call, connected, _exact(work, call, connected.tool))
        else:
            with telemetry.under(work.span):
                _request(work, call, _exact(work, call, connected.tool))
    except Invalid as fault:
        work.transcript.answer(call, Status.ERROR, str(fault))
    except Unavailable as gone:
        work.transcript.answer(call, Status.ERROR, f"{gone} {NOT_BOUGHT}", ruled_out=str(gone))
    except Refusal as refusal:
        work.transcript.answer(call, Status.REFUSED, f"Refused: {refusal} {NEVER_AGAIN}")


def _hand_off(work: Workspace, call: ToolCall) -> None:
    if call.tool != subjects.handoff_tool(work.spec).name:
        raise Forbidden(f"The triage agent has no tool named {call.tool}.")
    work.conversation.handed_off = True
    work.transcript.answer(call, Status.OK, f"You are now the {work.spec.name} agent.")


def _exact(work: Workspace, call: ToolCall, tool: Tool) -> Json:
    if (given := json_object(call.arguments)) is None:
        raise Invalid("The arguments must be one JSON object.")
    return arguments.exact(tool, subjects.aimed(work, tool, given))


def _read(work: Workspace, call: ToolCall, connected: Connected, exact: Json) -> None:
    result = connected.read(call.pk, exact)
    if not result.is_error:
        subjects.admit(work, subjects.presumed(work, exact))
    work.transcript.answer(call, Status.ERROR if result.is_error else Status.OK, result.whole)


def _request(work: Workspace, call: ToolCall, exact: Json) -> None:
    asks_reviewer = {checkpoints.TOOLS[kind].name for kind in work.spec.checkpoints}
    if any(other.tool in asks_reviewer for other in work.transcript.open_calls):
        raise Invalid("Not tried. Wait for the reviewer's answer, and then decide on this call.")
    quote = work.spec.quoted(call.tool, exact, None, subjects.presumed(work, exact))
    subjects.admit(work, quote.subject)
    if quote.concern and call.tool in work.spec.once and _was_just_done(work, call.tool):
        raise Forbidden("This has just been arranged, and will not be bought twice.")
    is_chosen = work.transcript.speaker_of(call) == Speaker.PRESET
    consented = is_chosen and call.shown in ("", quote.fingerprint)
    with work.commit():
        _keep(work, call, gate.request(_for_gate(work, call, exact, consented), quote))


def _consult(work: Workspace, call: ToolCall, kind: Kind) -> None:
    question = _for_gate(work, call, _exact(work, call, checkpoints.TOOLS[kind]))
    with work.commit():
        _keep(work, call, gate.consult(question, kind, subjects.presumed(work, {})))


def _for_gate(work: Workspace, call: ToolCall, exact: Json, consented: bool = False) -> gate.Call:
    return gate.Call(
        agent=work.spec.name,
        tool=call.tool,
        arguments=exact,
        id=call.pk,
        run_id=work.run.pk,
        requested_by_id=work.conversation.client_id,
        on_behalf_of=work.conversation.on_behalf_of,
        asks_consent=work.conversation.asks_consent,
        consented=consented,
    )


def _keep(work: Workspace, call: ToolCall, answer: Approval | gate.Refused) -> None:
    if isinstance(answer, Approval):
        work.approvals[call.pk] = answer
        return
    # With an approval of its tool in the run, the reply already says what became of it.
    is_told = any(approval.tool == call.tool for approval in work.approvals.values())
    result = f"Refused: {answer.reason} {NEVER_AGAIN}"
    work.transcript.answer(call, Status.REFUSED, result, ruled_out="" if is_told else answer.reason)


def _was_just_done(work: Workspace, tool: str) -> bool:
    done = (call for call in work.transcript.calls if (call.tool, call.status) == (tool, Status.OK))
    return any(not work.transcript.has_news_since(call) for call in done)


def _follow_verdict(work: Workspace, call: ToolCall, approval: Approval) -> None:
    """The verdict is stored, and never worked out again."""
    if not (approval.is_usable or approval.use == Use.STARTED):
        call_results.record(work, call, approval)
    elif work.spec.uses_allowances:
        _buy(work, call, approval)
    else:
        outside_tools.use(work, call, approval)


def _buy(work: Workspace, call: ToolCall, approval: Approval) -> None:
    """Our own tool checks the allowance and buys in one transaction, so repeating it is safe."""
    try:
        result = work.tools[call.tool].call(call.pk, approval.arguments, approval.pk)
    except outages.ERRORS:
        raise  # The next pass repeats the call.
    except Exception as error:
        logger.warning("No answer from %s: %s", call.tool, type(error).__qualname__)
        result = Result("The tool gave no answer.", is_error=True)

    if not result.is_error:
        # The tool's own commit holds the result, so the transcript's copy can wait.
        approval.use, approval.result = Use.DONE, result.text
        call_results.record(work, call, approval)
        return
    with work.commit():
        # The tool may have closed the allowance, and opened a new request for a changed quote.
        allowances.fail(approval.pk, result.text)
        work.load_approvals()
        call_results.record(work, call, work.approvals[call.pk])
