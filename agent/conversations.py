"""Opening a conversation with any of this site's agents, and who may read one."""

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet

from agent import registry, runs
from agent.gateway.models import Call
from agent.mcp import declarations
from agent.models import Conversation, Run
from approvals.actors import STAFF, Actor
from approvals.errors import Conflict, Invalid


def new(agent: str | None, client: Actor, on_behalf_of: str = "") -> Conversation:
    """Unsaved until its first message is sent. By default it is with the packaged agent."""
    if agent := agent or next(iter(settings.AGENTS), ""):
        client.require_agent(agent)
    if agent not in registry.names():
        known = ", ".join(registry.names()) or "none, as AGENTS_FILE declares none"
        fault = "There is no such agent" if agent else "Name an agent"
        raise Invalid(f"{fault}. There are: {known}.")
    if (declared := declarations.current().agents.get(agent)) and not declared.instructions:
        raise Invalid(f"{agent} has no instructions for a model. It is served at /mcp/{agent}.")
    return Conversation(agent=agent, client_id=client.user_id, on_behalf_of=on_behalf_of)


def own(client: Actor) -> QuerySet[Conversation]:
    return Conversation.objects.filter(client.reached(), client=client.user_id)


def send(conversation: Conversation, text: str, client: Actor, *, subject: str, key: str) -> Run:
    """A user's tokens share their idempotency keys, but not their runs."""
    is_gateway = conversation.agent in declarations.current().gateways
    if is_gateway and Call.objects.filter(run__conversation=conversation.pk).exists():
        raise Conflict("This conversation is a gateway's call, and takes no messages.")
    run = runs.send(conversation, text, subject=subject, key=key)
    if run.conversation_id != conversation.pk and not client.reaches(run.conversation.agent):
        raise Conflict("This idempotency key was used for another agent.")
    if run.conversation_id != conversation.pk:
        check_person(run.conversation, conversation.on_behalf_of)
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


def check_person(conversation: Conversation, on_behalf_of: str | None) -> None:
    if on_behalf_of and on_behalf_of.casefold() != conversation.on_behalf_of.casefold():
        raise Conflict("This conversation was not begun on that person's behalf. Start a new one.")


def subject_for(conversation: Conversation, given: str) -> str:
    """`given` as the conversation's agent spells it. Its records must have it."""
    subjects = registry.get(conversation.agent).subjects
    subject = subjects.canonical(given)
    if subject and not conversation.subject:
        subjects.check_exists(subject)
    return subject
