"""The cases that runs open: when one fails, and when someone asks for a person."""

from django.db import transaction
from django.dispatch import receiver

from agent.models import Conversation, Run, State
from agent.signals import person_asked, run_changed
from approvals import policy
from approvals.actors import TRAVELLER, Actor
from approvals.desk import cases
from approvals.desk.live import hints
from approvals.models import Case, Cause, Why


@transaction.atomic
def ask_for_person(conversation: Conversation, *, actor: Actor = TRAVELLER) -> Case:
    """The conversation must be saved. Asking again adds nothing."""
    return _open(conversation, Cause(why=Why.ASKED), actor)


@receiver(person_asked)
def on_person_asked(run: Run, **_: object) -> None:
    ask_for_person(run.conversation)


@receiver(run_changed)
def on_run_changed(run: Run, **_: object) -> None:
    hints.changed(run.conversation.subject, [hints.DESK])
    if run.state == State.FAILED:
        cause = Cause(why=Why.FAILED, run_id=run.pk, error=run.error)
        _open(run.conversation, cause, Actor.agent(run.conversation.agent))


def _open(conversation: Conversation, cause: Cause, actor: Actor) -> Case:
    cause.conversation_id, cause.queue = conversation.pk, policy.of(conversation.agent).queue
    key = conversation.subject or str(conversation.pk)
    return cases.add_cause(conversation.agent, conversation.subject, key, cause, actor)
