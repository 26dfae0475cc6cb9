"""Taking each call of a turn to its one result: refused, read, or through the gate."""

import json
import logging
from uuid import UUID

from agent import arguments, checkpoints, subjects, telemetry
from agent.llm.prompts import NOT_BOUGHT, Tool
from agent.mcp.connections import Unreachable
from agent.mcp.results import Result
from agent.mcp.toolbox import Connected
from agent.models import Speaker, Status, ToolCall
from agent.work import Work
from approvals import allowances, gate, policy
from approvals.background import outages
from approvals.errors import Forbidden, Invalid, Refusal, Unavailable
from approvals.models import Approval, Kind, Outcome, Use
from approvals.quotes import Json, Quote

logger = logging.getLogger(__name__)

NEVER_AGAIN = "It was not carried out. Do not try this call again."
# For a tool that is declared idempotent.
ATTEMPTS = 3


def carry_out(work: Work) -> None:
    """Answer every open call that can be answered, and park the run on any that cannot."""
    for call in work.transcript.open_calls:
        if call.pk not in work.approvals:
            _propose(work, call)
        if work.is_over:
            return
        if call.status == Status.OPEN:
            _pursue(work, call)
        if work.is_over:
            return
    if work.transcript.open_calls:
        work.park()


def abandon(work: Work) -> None:
    """The run cannot go on. Give every open call its true result, and leave nothing allowed."""
    work.load_approvals()
    for call in work.transcript.open_calls:
        if approval := work.approvals.get(call.pk):
            may_have_run = approval.use == Use.STARTED and not _is_ours(work)
            with work.commit(is_giving_up=True):
                if may_have_run:
                    _record(work, call, allowances.lose(approval.pk))
                else:
                    _record(work, call, allowances.fail(approval.pk, "The run failed."))
        else:
            work.transcript.answer(call, Status.ERROR, "The run failed before this was tried.")


def _propose(work: Work, call: ToolCall) -> None:
    try:
        if subjects.current_agent(work) == "triage":
            _hand_off(work, call)
        elif kind := checkpoints.kind_of(work.spec, call.tool):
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
        work.transcript.answer(call, Status.ERROR, f"{gone}{NOT_BOUGHT}")
    except Refusal as refusal:
        work.transcript.answer(call, Status.REFUSED, f"Refused: {refusal} {NEVER_AGAIN}")


def _hand_off(work: Work, call: ToolCall) -> None:
    if call.tool != subjects.handoff_tool(work.spec).name:
        raise Forbidden(f"The triage agent has no tool named {call.tool}.")
    work.conversation.handed_off = True
    work.transcript.answer(call, Status.OK, f"You are now the {work.spec.name} agent.")


def _exact(work: Work, call: ToolCall, tool: Tool) -> Json:
    if (given := arguments.loads(call.arguments)) is None:
        raise Invalid("The arguments must be one JSON object.")
    return arguments.exact(tool, subjects.aimed(work, tool, given))


def _read(work: Work, call: ToolCall, connected: Connected, exact: Json) -> None:
    result = connected.read(call.pk, exact)
    if not result.is_error:
        subjects.admit(work, subjects.presumed(work, exact))
    work.transcript.answer(call, Status.ERROR if result.is_error else Status.OK, result.whole)


def _request(work: Work, call: ToolCall, exact: Json) -> None:
    if any(checkpoints.kind_of(work.spec, other.tool) for other in work.transcript.open_calls):
        raise Invalid("Not tried. Wait for the reviewer's answer, and then decide on this call.")
    quote = _quote(work, call.tool, exact, None, subjects.presumed(work, exact))
    if quote.concern and call.tool in work.spec.once and _was_just_done(work, call.tool):
        raise Forbidden("This has just been arranged, and will not be bought twice.")
    is_chosen = work.transcript.speaker_of(call) == Speaker.PRESET
    consented = is_chosen and call.shown in ("", quote.fingerprint)
    with work.commit():
        _keep(work, call, gate.request(_asking(work, call, exact, consented), quote))


def _consult(work: Work, call: ToolCall, kind: Kind) -> None:
    exact = _exact(work, call, checkpoints.TOOLS[kind])
    with work.commit():
        _keep(
            work, call, gate.consult(_asking(work, call, exact), kind, subjects.presumed(work, {}))
        )


def _asking(work: Work, call: ToolCall, exact: Json, consented: bool = False) -> gate.Call:
    return gate.Call(
        agent=work.spec.name,
        tool=call.tool,
        arguments=exact,
        id=call.pk,
        run_id=work.run.pk,
        requested_by_id=work.conversation.client_id,
        asks_consent=work.conversation.asks_consent,
        consented=consented,
    )


def _keep(work: Work, call: ToolCall, answer: Approval | gate.Refused) -> None:
    if isinstance(answer, gate.Refused):
        # With an approval of its tool in the run, the reply already says what became of it.
        is_told = any(approval.tool == call.tool for approval in work.approvals.values())
        ending = f" {NEVER_AGAIN}" if is_told else NOT_BOUGHT
        work.transcript.answer(call, Status.REFUSED, f"Refused: {answer.reason}{ending}")
    else:
        work.approvals[call.pk] = answer


def _was_just_done(work: Work, tool: str) -> bool:
    done = (call for call in work.transcript.calls if (call.tool, call.status) == (tool, Status.OK))
    return any(not work.transcript.has_news_since(call) for call in done)


def _quote(work: Work, tool: str, exact: Json, holder: UUID | None, presumed: str) -> Quote:
    quote = work.spec.quoted(tool, exact, holder, presumed)
    subjects.admit(work, quote.subject)
    return quote


def _pursue(work: Work, call: ToolCall) -> None:
    """Act on the stored verdict. It is never worked out again."""
    approval = work.approvals[call.pk]
    was_started = approval.use == Use.STARTED
    if was_started and not _can_repeat(work, call):
        with work.commit():
            _record(work, call, allowances.lose(approval.pk))
        return
    if approval.is_usable:
        with telemetry.under(work.span):
            _begin(work, call, approval)
        approval = work.approvals[call.pk]
    if approval.use == Use.STARTED and _is_ours(work):
        _write(work, call, approval)
    elif approval.use == Use.STARTED:
        _write_elsewhere(work, call, approval, may_have_run=was_started)
    elif call.status == Status.OPEN:
        _record(work, call, approval)


def _is_ours(work: Work) -> bool:
    return all(server.uses_allowances for server in work.spec.servers)


def _can_repeat(work: Work, call: ToolCall) -> bool:
    return _is_ours(work) or policy.of(work.spec.name).tool(call.tool).idempotent


def _begin(work: Work, call: ToolCall, approval: Approval) -> None:
    """Quote again, and commit the intent to buy."""
    try:
        fresh = _quote(work, approval.tool, approval.arguments, approval.pk, approval.subject)
        with work.commit():
            work.approvals[call.pk] = allowances.begin(approval.pk, fresh)
    except (Invalid, Unavailable) as gone:
        with work.commit():
            _record(work, call, allowances.fail(approval.pk, str(gone)))


def _write(work: Work, call: ToolCall, approval: Approval) -> None:
    """Our own tool, which records its purchase itself."""
    try:
        result = work.tools[call.tool].call(call.pk, approval.arguments, approval.pk)
    except outages.ERRORS:
        raise  # The allowance stays started, so the next pass repeats the call.
    except Exception as error:
        logger.warning("No answer from %s: %s", call.tool, type(error).__qualname__)
        result = Result("The tool gave no answer.", is_error=True)

    if result.is_error:
        with work.commit():
            _record(work, call, allowances.fail(approval.pk, result.text))
    else:
        # The tool's own commit holds the result, so the transcript's copy can wait.
        approval.use, approval.result = Use.DONE, result.text
        _record(work, call, approval)


def _write_elsewhere(work: Work, call: ToolCall, approval: Approval, may_have_run: bool) -> None:
    """Someone else's tool. Once it may have run, only a success lifts the doubt."""
    result = None
    for _ in range(ATTEMPTS if _can_repeat(work, call) else 1):
        try:
            result = work.tools[call.tool].call(call.pk, approval.arguments, approval.pk)
            # The SDKs answer any exception with an error, even one raised after paying.
            may_have_run |= not (
                result.changed_nothing or call.tool in work.spec.errors_change_nothing
            )
            break
        except Unreachable as fault:
            result = Result(f"It was not sent: {fault}.", is_error=True)
            break
        except Exception as error:
            logger.warning("No answer from %s: %s", call.tool, type(error).__qualname__)
            may_have_run = True
    with work.commit():
        if result and not result.is_error:
            _record(work, call, allowances.finish(approval.pk, result.text))
        elif result and not may_have_run:
            _record(work, call, allowances.fail(approval.pk, result.text))
        else:
            _record(work, call, allowances.lose(approval.pk), result.text if result else "")


def _record(work: Work, call: ToolCall, approval: Approval, last_error: str = "") -> None:
    work.approvals[call.pk] = approval
    if not approval.is_pending:
        status, result = checkpoints.result(approval) if approval.is_advice else _result(approval)
        if approval.revision and arguments.loads(call.arguments) != approval.arguments:
            result = f"The call was changed to {json.dumps(approval.arguments)}. {result}"
        if last_error:
            result = f"{result} Its last error: {last_error}"
        work.transcript.answer(call, status, result)


def _result(approval: Approval) -> tuple[Status, str]:
    match approval.outcome, approval.use:
        case _, Use.DONE:
            return Status.OK, approval.result
        case Outcome.REJECTED, _:
            note = f" Their note: {approval.note}" if approval.note else ""
            return Status.REFUSED, f"Refused: a reviewer rejected this call. {NEVER_AGAIN}{note}"
        case Outcome.EXPIRED, _:
            return Status.REFUSED, f"Refused: nobody answered in time. {NEVER_AGAIN}"
        case Outcome.WITHDRAWN, _:
            why = approval.result or approval.note
            return (
                Status.REFUSED,
                f"Refused: the request was withdrawn. {NEVER_AGAIN} {why}".strip(),
            )
        case _, Use.FAILED:
            return Status.ERROR, approval.result + NOT_BOUGHT
        case _:
            return Status.ERROR, "Nobody knows yet if this was carried out. A person will check."
