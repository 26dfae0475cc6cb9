"""What a signed-in traveller can do."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from uuid import NAMESPACE_URL, UUID, uuid5

from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from agent import runs, typed_answers, yes_no
from agent.llm.prompts import Proposal
from agent.models import Conversation, Message, Speaker
from approvals import statements
from approvals.desk.live import hints
from approvals.errors import Conflict
from approvals.models import Approval, Case, Kind, Outcome, Use
from approvals.models.gate import ALLOWED
from approvals.quotes import Json
from rebooking.assistant import waiting
from rebooking.chat import cards, filters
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
    if preset:
        runs.send(conversation, text, key=key, preset=preset, shown=shown)
        replies.stop_awaiting(ref)
        _keep(conversation, filters.after_tap(conversation.wishes, preset.tool))
    else:
        _write(conversation, text, key)
    # The conversation is locked, so this count is exact. A refusal undoes the message.
    now = timezone.now()
    times = [at for (at,) in _sent_since(conversation.pk, now - max(MESSAGE_LIMITS))]
    for window, most in MESSAGE_LIMITS.items():
        if len(times) > most and (wait := times[most] + window - now) > timedelta(0):
            raise too_many("That is a lot of messages, and this one was not sent.", wait)


def _write(chat: Conversation, text: str, key: str) -> None:
    is_acted_on = _call_off_unheard(chat, text)
    if replies.receive(chat) or is_acted_on or _answer_offer(chat, text):
        runs.keep_for_staff(chat, text, key=key)
        return
    runs.send(chat, text, key=key)
    if chat.wishes.get(filters.CHANGING) is False:  # This message may ask for flights again.
        _keep(chat, filters.without(chat.wishes, filters.CHANGING))


def _answer_offer(chat: Conversation, text: str) -> bool:
    """A seat that the desk holds for them has no run to read a yes or a no."""
    is_yes = yes_no.is_yes(text) and not yes_no.is_noted(text)
    if not (is_yes or yes_no.is_no(text)):
        return False
    offers = requests(chat.subject).filter(outcome=Outcome.PENDING, kind=Kind.CONSENT, run_id=None)
    if not (offer := offers.first()) or chat.runs.filter(finished_at=None).exists():
        return False
    typed_answers.decide([offer], is_yes=is_yes)
    return True


def _call_off_unheard(chat: Conversation, text: str) -> bool:
    """Withdraw what a plain "cancel" is about, where no run would read it.

    That is any request while staff have the conversation, and otherwise those made elsewhere.
    Returns whether the assistant has nothing more to do with the message.
    """
    meant = [tool for tool in waiting.RIVALS if not yes_no.echoes(text, tool)]
    if not (tools := [tool for tool in meant if waiting.calls_off(text, tool)]):
        return False
    unused = Q(outcome=Outcome.PENDING) | Q(outcome__in=ALLOWED, use=Use.UNUSED)
    found = list(requests(chat.subject).filter(unused, tool__in=tools))
    own = chat.runs.filter(finished_at=None).first()
    with_staff = Case.objects.filter(agent=AGENT, subject=chat.subject, has_chat=True).exists()
    unheard = [one for one in found if with_staff or not (own and one.run_id == own.pk)]
    withdrawn = [one for one in unheard if typed_answers.call_off(one)]
    return bool(withdrawn) and unheard == found


@transaction.atomic
def change_filters(ref: str, change: Callable[[Json], Json]) -> None:
    chat = conversation_of(ref, lock=True)
    _keep(chat, change(chat.wishes))
    hints.changed(ref, desks=())


def _keep(chat: Conversation, wishes: Json) -> None:
    if wishes != chat.wishes:
        chat.wishes = wishes
        statements.save(chat, "wishes")


@statements.query
def _sent_since(conversation_id: UUID, moment: datetime) -> QuerySet[Message, tuple[datetime]]:
    sent = Message.objects.filter(conversation=conversation_id, speaker=Speaker.TRAVELLER)
    return sent.filter(at__gt=moment).order_by("-at").values_list("at")


def choose(ref: str, card: str, after: str) -> None:
    """A tapped card. If its offer has changed since it was shown, the traveller is asked again."""
    choice = cards.read(ref, card)
    say(ref, choice.words, after, Proposal(choice.tool, choice.arguments), choice.shown)
