"""A traveller may type instead of confirming a card. Only a plain yes is consent.

After that, a plain "cancel" takes the request back for as long as its purchase has not started.
"""

from contextlib import suppress

from agent import yes_no
from agent.models import Message, ToolCall
from agent.workspace import Workspace
from approvals import decisions, lifecycle
from approvals.actors import TRAVELLER
from approvals.errors import Refusal
from approvals.models import Approval, Closed, Kind


def settle(work: Workspace) -> None:
    """Apply what the traveller has written to each card that waits for them."""
    typed = [
        (approval, said)
        for call in work.transcript.open_calls
        if (approval := work.approvals.get(call.pk)) and (said := _replies(work, call, approval))
    ]
    called_off = [call for call in work.transcript.open_calls if _is_called_off(work, call)]
    if not (typed or called_off):
        return
    with work.commit():
        for call in called_off:
            approval = lifecycle.lock(work.approvals[call.pk].pk)
            if approval.is_pending or approval.is_usable:
                lifecycle.withdraw(approval, "The traveller wrote to cancel it.", TRAVELLER)
        for approval, said in typed:
            with suppress(Refusal):  # A button or the deadline came first, and that stands.
                _apply(approval, [message.text for message in said])
        work.load_approvals()


def _is_called_off(work: Workspace, call: ToolCall) -> bool:
    approval = work.approvals.get(call.pk)
    if not (approval and approval.kind == Kind.REVIEW):
        return False
    said = work.transcript.written_after(call)
    return (approval.is_pending or approval.is_usable) and any(
        yes_no.calls_off(message.text) for message in said
    )


def _replies(work: Workspace, call: ToolCall, approval: Approval) -> list[Message]:
    if not (approval.is_pending and approval.kind == Kind.CONSENT and approval.waiting_since):
        return []
    since = approval.waiting_since
    # What came while the model was choosing can stop its card, but cannot agree to it unseen.
    return [
        message
        for message in work.transcript.written_after(call)
        if message.at > since or not (approval.revision or yes_no.is_yes(message.text))
    ]


def _apply(approval: Approval, texts: list[str]) -> None:
    if all(map(yes_no.is_yes, texts)):
        decisions.consent(approval.pk, actor=TRAVELLER, note="The traveller typed yes.")
    elif yes_no.is_no(texts[-1]):
        decisions.withdraw(approval.pk, actor=TRAVELLER, note="The traveller typed no.")
    else:
        note = "The traveller wrote something else instead of confirming."
        decisions.withdraw(approval.pk, actor=TRAVELLER, note=note, closed_as=Closed.SET_ASIDE)
