"""Taking each call of a turn to its one result: refused, read, or through the gate."""

import json
import logging
from uuid import UUID

from agent import arguments, outages, subjects, telemetry
from agent.models import Speaker, Status, ToolCall
from agent.prompts import NOT_BOUGHT
from agent.toolbox import Connected
from agent.work import Work
from approvals import allowances, gate, policy
from approvals.errors import Forbidden, Invalid, Refusal, Unavailable
from approvals.models import Approval, Outcome, Use
from approvals.quotes import Json, Quote

logger = logging.getLogger(__name__)

NEVER_AGAIN = "It was not carried out. Do not try this call again."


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
            may_have_run = approval.use == Use.STARTED and not _is_ours(work, call)
            with work.commit(may_park=False):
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
            return
        connected, exact = _checked(work, call)
        if policy.current().is_free(call.tool):
            _read(work, call, connected, exact)
        else:
            with telemetry.under(work.span):
                _request(work, call, exact)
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


def _checked(work: Work, call: ToolCall) -> tuple[Connected, Json]:
    if not (connected := work.tools.get(call.tool)):
        raise Forbidden(f"This agent has no tool named {call.tool}.")
    if (given := arguments.loads(call.arguments)) is None:
        raise Invalid("The arguments must be one JSON object.")
    rules, subject = work.spec.subjects, work.conversation.subject
    if not subject and call.tool != rules.lookup:
        raise Invalid(f"Call {rules.lookup} first.")
    if not (subject := subject or subjects.claimed(work, given)):
        raise Forbidden(f"The traveller has not given this {rules.argument}. Ask them for theirs.")
    aimed = subjects.within(work.spec, subject, connected.tool, given)
    return connected, arguments.exact(connected.tool, aimed)


def _read(work: Work, call: ToolCall, connected: Connected, exact: Json) -> None:
    result = connected.call(call.pk, exact)
    work.transcript.answer(call, Status.ERROR if result.is_error else Status.OK, result.text)
    if not result.is_error and not work.conversation.subject:
        work.conversation.subject = str(exact[work.spec.subjects.argument])


def _request(work: Work, call: ToolCall, exact: Json) -> None:
    quote = _quote(work, call.tool, exact, None)
    is_chosen = work.transcript.speaker_of(call) == Speaker.PRESET
    asked = gate.Call(
        agent=work.spec.name,
        tool=call.tool,
        arguments=exact,
        id=call.pk,
        run_id=work.run.pk,
        requested_by_id=work.conversation.client_id,
        asks_consent=work.conversation.asks_consent,
        consented=is_chosen and call.shown in ("", quote.fingerprint),
    )
    with work.commit():
        match gate.request(asked, quote):
            case gate.Refused(reason):
                work.transcript.answer(call, Status.REFUSED, f"Refused: {reason} {NEVER_AGAIN}")
            case approval:
                work.approvals[call.pk] = approval


def _quote(work: Work, tool: str, exact: Json, holder: UUID | None) -> Quote:
    quote = work.spec.quote(tool, exact, holder)
    if quote.subject != work.conversation.subject:
        raise Unavailable(f"This conversation is about {work.conversation.subject} only.")
    return quote


def _pursue(work: Work, call: ToolCall) -> None:
    """Act on the stored verdict. It is never worked out again."""
    approval = work.approvals[call.pk]
    if approval.use == Use.STARTED and not _can_repeat(work, call):
        with work.commit():
            _record(work, call, allowances.lose(approval.pk))
        return
    if approval.is_usable:
        with telemetry.under(work.span):
            _begin(work, call, approval)
        approval = work.approvals[call.pk]
    if approval.use == Use.STARTED:
        _write(work, call, approval)
    elif call.status == Status.OPEN:
        _record(work, call, approval)


def _is_ours(work: Work, call: ToolCall) -> bool:
    return work.tools[call.tool].server.uses_allowances


def _can_repeat(work: Work, call: ToolCall) -> bool:
    return _is_ours(work, call) or policy.current().tool(call.tool).idempotent


def _begin(work: Work, call: ToolCall, approval: Approval) -> None:
    """Quote again, and commit the intent to buy."""
    try:
        fresh = _quote(work, approval.tool, approval.arguments, approval.pk)
        with work.commit():
            work.approvals[call.pk] = allowances.begin(approval.pk, fresh)
    except (Invalid, Unavailable) as gone:
        with work.commit():
            _record(work, call, allowances.fail(approval.pk, str(gone)))


def _write(work: Work, call: ToolCall, approval: Approval) -> None:
    connected = work.tools[call.tool]
    try:
        result = connected.call(call.pk, approval.arguments, approval.pk)
    except outages.ERRORS:
        raise  # The allowance stays started, so the next pass repeats the call.
    except Exception as error:
        logger.warning("No answer from %s: %s", call.tool, type(error).__qualname__)
        with work.commit():
            if connected.server.uses_allowances:
                _record(work, call, allowances.fail(approval.pk, "The tool gave no answer."))
            else:
                _record(work, call, allowances.lose(approval.pk))
        return

    if result.is_error:
        with work.commit():
            _record(work, call, allowances.fail(approval.pk, result.text))
    elif connected.server.uses_allowances:
        # The tool's own commit holds the result, so the transcript's copy can wait.
        approval.use, approval.result = Use.DONE, result.text
        _record(work, call, approval)
    else:
        with work.commit():
            _record(work, call, allowances.finish(approval.pk, result.text))


def _record(work: Work, call: ToolCall, approval: Approval) -> None:
    work.approvals[call.pk] = approval
    if not approval.is_pending:
        status, result = _result(approval)
        if approval.revision and arguments.loads(call.arguments) != approval.arguments:
            result = f"The call was changed to {json.dumps(approval.arguments)}. {result}"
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
