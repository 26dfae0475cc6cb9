"""What a signed-in traveller can do."""

from datetime import date, timedelta
from uuid import NAMESPACE_URL, UUID, uuid5

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agent import runs
from agent.llm.prompts import Proposal
from agent.models import Conversation, Speaker, State
from approvals.desk import cases, replies
from approvals.errors import Conflict
from approvals.models import Approval
from rebooking.assistant import reading
from rebooking.chat import cards
from rebooking.chat.throttle import too_many
from rebooking.travel import AGENT
from rebooking.travel.models import Booking

MESSAGE_LIMITS = {timedelta(minutes=1): 15, timedelta(hours=1): 120}


def conversations(ref: str) -> QuerySet[Conversation]:
    return Conversation.objects.filter(agent=AGENT, subject=ref, asks_consent=True, client=None)


def conversation_of(ref: str) -> Conversation:
    """The booking's one chat. Its id is fixed, so two devices cannot each start their own."""
    if found := conversations(ref).order_by("created_at").first():
        return found
    fields = {"agent": AGENT, "subject": ref, "asks_consent": True}
    # An earlier booking with the same reference keeps its own chat.
    since = Booking.objects.filter(pk=ref).values_list("since", flat=True).first()
    chat_id = uuid5(NAMESPACE_URL, f"{ref}{since or ''}")
    return Conversation.objects.get_or_create(pk=chat_id, defaults=fields)[0]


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
    locked = Conversation.objects.select_for_update(no_key=True)
    conversation, key = locked.get(pk=conversation_of(ref).pk), f"{after} {shown} {text}"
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
    sent = conversation.messages.filter(speaker=Speaker.TRAVELLER, at__gt=now - max(MESSAGE_LIMITS))
    times = list(sent.order_by("-at").values_list("at", flat=True))
    for window, most in MESSAGE_LIMITS.items():
        if len(times) > most and (wait := times[most] + window - now) > timedelta(0):
            raise too_many("That is a lot of messages, and this one was not sent.", wait)


def choose(ref: str, card: str, after: str) -> None:
    """A tapped card. If its offer has changed since it was shown, the traveller is asked again."""
    choice = cards.read(ref, card)
    say(ref, choice.words, after, Proposal(choice.tool, choice.arguments), choice.shown)
