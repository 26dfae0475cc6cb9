"""Opening a conversation with any of this site's agents, and who may read one."""

from django.db.models import Exists, OuterRef, QuerySet

from agent import runs, spec
from agent.models import Conversation, Run
from approvals import statements
from approvals.actors import STAFF, Actor
from approvals.errors import Conflict, Invalid
from rebooking.travel import AGENT, names
from rebooking.travel.models import Booking


def new(agent: str, client: Actor) -> Conversation:
    """Unsaved until its first message is sent."""
    client.require_agent(agent)
    if agent not in spec.names():
        raise Invalid(f"There is no such agent. There are: {', '.join(spec.names())}.")
    return Conversation(agent=agent, client_id=client.user_id)


def own(client: Actor) -> QuerySet[Conversation]:
    return Conversation.objects.filter(client.reached(), client=client.user_id)


def send(conversation: Conversation, text: str, client: Actor, *, subject: str, key: str) -> Run:
    """A user's tokens share their idempotency keys, but not their runs."""
    run = runs.send(conversation, text, subject=subject, key=key)
    if run.conversation_id != conversation.pk and not client.reaches(run.conversation.agent):
        raise Conflict("This idempotency key was used for another agent.")
    return run


def visible_runs(actor: Actor) -> QuerySet[Run]:
    """A client's own. A reviewer reads a conversation only beside a request of theirs."""
    reached = Run.objects.filter(actor.reached("conversation__agent"))
    if not actor.has(*STAFF):
        return reached.filter(conversation__client=actor.user_id)
    if actor.has_every_queue:
        return reached
    siblings = Run.objects.filter(conversation=OuterRef(OuterRef("conversation")))
    return reached.filter(Exists(actor.visible().filter(run_id__in=siblings.values("pk"))))


def check_agent(conversation: Conversation, agent: str | None) -> None:
    if agent not in (None, conversation.agent):
        raise Conflict(f"This conversation is with the {conversation.agent} agent.")


def subject_for(conversation: Conversation, given: str) -> str:
    """`given` as the conversation's agent spells it. A booking must exist."""
    if conversation.agent != AGENT:
        return given.strip()
    ref = names.reference(given)
    if ref and not conversation.subject and not _bookings(ref):
        raise Booking.DoesNotExist
    return ref


@statements.query
def _bookings(ref: str) -> QuerySet[Booking]:
    return Booking.objects.filter(pk=ref)
