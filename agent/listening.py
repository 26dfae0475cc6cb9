"""Answering what is written while every open call waits for a person.

The agent's rules answer, and no model: a slow or failing one would cost the request its place.
"""

import logging

from agent import typed_answers
from agent.models import Message, Run, Speaker
from agent.signals import person_asked
from agent.spec import Heard
from agent.workspace import Workspace
from approvals.background import outages
from approvals.models import Kind
from approvals.quotes import Json

logger = logging.getLogger(__name__)

BY_LISTENER = "by_listener"
"""In a turn's notes: the listener made its call, which was all that its message asked for."""


def answer_next(work: Workspace, *, has_model: bool) -> None:
    """Deal with the oldest message that has had no answer."""
    transcript, waiting = work.transcript, work.waiting
    message = transcript.unheard[0]
    heard = _hear(work, message)
    is_for_model = has_model and not heard.is_understood
    are_cards = all(one.kind == Kind.CONSENT for one in waiting)
    with work.commit():
        if are_cards and (heard.replaces or (is_for_model and "?" not in message.text)):
            # Nothing waits any longer, so the message is read like any other.
            typed_answers.set_aside(work, waiting)
            return
        if heard.replaces:
            typed_answers.set_aside(work, list(heard.replaces))
        if heard.call:
            turn = transcript.add(Speaker.MODEL, calls=[heard.call], notes={BY_LISTENER: True})
            turn.message.follows = message.pk
        elif not (heard.amends or (is_for_model and not are_cards)):  # Those are read later.
            transcript.put_aside(message)
        if heard.words:
            notes: Json = {typed_answers.ASKS_TO_WITHDRAW: heard.asks_to_withdraw}
            transcript.reply_aside(heard.words, message, notes)
        if heard.person:
            work.lease.renew()  # A run is locked before a case.
            person_asked.send(Run, run=work.run)


def _hear(work: Workspace, message: Message) -> Heard:
    assert work.spec.listener
    try:
        return work.spec.listener(work.conversation.subject, message.text, work.waiting)
    except outages.ERRORS:
        raise
    except Exception:  # Failing the run would withdraw its request.
        logger.exception("Run %s could not answer a message during its wait", work.run.pk)
        return Heard("Sorry, we could not answer that just now. Your request stands.", amends=True)


def has_made(turn: Message) -> bool:
    return BY_LISTENER in turn.notes
