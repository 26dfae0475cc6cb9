"""What a signed-in traveller can do."""

from contextlib import suppress
from datetime import date, datetime, timedelta
from uuid import NAMESPACE_URL, UUID, uuid5

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from agent import cases, runs
from agent.llm.prompts import Proposal
from agent.models import Conversation, Message, Speaker, State
from approvals import statements
from approvals.errors import Conflict
from approvals.models import Approval
from rebooking.assistant import reading
from rebooking.chat import cards
from rebooking.chat.throttle import too_many
from rebooking.travel import AGENT
from rebooking.travel.desk import replies
from rebooking.travel.models import Booking

MESSAGE_LIMITS = {timedelta(minutes=1): 15, timedelta(hours=1): 120}


def conversations(ref: str) -> QuerySet[Conversation]:
    return Conversation.objects.filter(agent=AGENT, subject=ref, asks_consent=True, client=None)


def conversation_of(ref: str, *, lock: bool = False) -> Conversation:
    """The booking's one chat. Its id is fixed, so two devices cannot each start their own."""
    if found := _chat(ref, lock):
        return found[0]
    # An earlier booking with the same reference keeps its own chat.
    since = next((since for (since,) in _since(ref)), None)
    chat_id = uuid5(NAMESPACE_URL, f"{ref}{since or ''}")
    with suppress(IntegrityError), transaction.atomic():
        chat = Conversation(pk=chat_id, agent=AGENT, subject=ref, asks_consent=True)
        statements.insert(chat)
        return chat
    return _chat(ref, lock)[0]


@statements.query
def _chat(ref: str, lock: bool) -> QuerySet[Conversation]:
    chats = conversations(ref).order_by("created_at")
    return (chats.select_for_update(no_key=True) if lock else chats)[:1]


@statements.query
def _since(ref: str) -> QuerySet[Booking, tuple[datetime | None]]:
    return Booking.objects.filter(pk=ref).values_list("since")


def requests(ref: str) -> QuerySet[Approval]:
    """Whoever made them: the traveller, a reviewer or an API client."""
    return Approval.objects.filter(agent=AGENT, subject=ref)


def request_of(ref: str, approval_id: UUID) -> Approval:
    if not (approval := requests(ref).filter(pk=approval_id).first()):
        raise Conflict("Your booking has no such request.")
    return approval


@transaction.atomic
def say(ref: str, text: str, after: str, preset: Proposal | None = None, shown: str = "") -> None:
    """`after` is the traveller's last message on their page, which tells a retry from a repeat."""
    conversation, key = conversation_of(ref, lock=True), f"{after} {shown} {text}"
    if runs.was_sent(conversation, key):
        return
    if not preset and replies.receive(conversation):
        runs.keep_for_staff(conversation, text, key=key)
    else:
        run = runs.send(conversation, text, key=key, preset=preset, shown=shown)
        # The agent reads nothing during a review, and never will if the request is withdrawn.
        if run.state == State.PENDING_APPROVAL and reading.read(text, date.min).person:
            cases.ask_for_person(conversation)
    if preset:
        replies.stop_awaiting(ref)
    # The conversation is locked, so this count is exact. A refusal undoes the message.
    now = timezone.now()
    times = [at for (at,) in _sent_since(conversation.pk, now - max(MESSAGE_LIMITS))]
    for window, most in MESSAGE_LIMITS.items():
        if len(times) > most and (wait := times[most] + window - now) > timedelta(0):
            raise too_many("That is a lot of messages, and this one was not sent.", wait)


@statements.query
def _sent_since(conversation_id: UUID, moment: datetime) -> QuerySet[Message, tuple[datetime]]:
    sent = Message.objects.filter(conversation=conversation_id, speaker=Speaker.TRAVELLER)
    return sent.filter(at__gt=moment).order_by("-at").values_list("at")


def choose(ref: str, card: str, after: str) -> None:
    """A tapped card. If its offer has changed since it was shown, the traveller is asked again."""
    choice = cards.read(ref, card)
    say(ref, choice.words, after, Proposal(choice.tool, choice.arguments), choice.shown)
