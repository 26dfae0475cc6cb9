"""What runs add to the desk: transcripts, warnings from what was said, and editing."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import datetime
from decimal import Decimal
from uuid import UUID

from django.db.models import Max, Q, QuerySet
from django.utils.text import Truncator

from agent import definitions, edits
from agent.mcp import declarations
from agent.models import Message, Run, Speaker, ToolCall
from approvals.actors import Actor
from approvals.models import Approval, Case, Kind
from approvals.money import money
from approvals.presenters import LATEST, About, Definition, Line, Presenter, RequestWarning
from approvals.quotes import Json
from approvals.validation import json_object

NUMBER = r"(\d{1,3}(?:,\d{3}){1,4}(?:\.\d{1,3})?|\d{1,12}(?:\.\d{1,3})?)"
PRICE = re.compile(rf"[$€£¥] ?{NUMBER}|{NUMBER} ?(?:USD|EUR|GBP|dollars|euros|pounds)\b")

# An order that staff place from a case is stored as a user's message, with both of these set.
FROM_USER = Q(speaker=Speaker.TRAVELLER) & ~Q(
    conversation__asks_consent=True, conversation__client__isnull=False
)


class RunPresenter(Presenter):
    def warnings(
        self, approvals: Collection[Approval]
    ) -> Iterator[tuple[Approval, RequestWarning]]:
        yield from _written_since(approvals, self.asker)
        yield from _wrong_prices(approvals)

    def definition(self, approval: Approval) -> Definition | None:
        is_declared = approval.agent in declarations.current().agents
        return definitions.of(approval.agent, approval.tool) if is_declared else None

    def has_edit_form(self, approval: Approval) -> bool:
        return approval.agent in declarations.current().agents

    def transcript(self, approval: Approval) -> list[Line]:
        if not approval.run_id:
            return []
        conversation = Run.objects.filter(pk=approval.run_id).values("conversation")
        return self._lines(Message.objects.filter(conversation__in=conversation))

    def edit(
        self,
        approval: Approval,
        arguments: Json,
        actor: Actor,
        note: str = "",
        seen: Json | None = None,
    ) -> Approval:
        return edits.edit(approval.pk, arguments, actor=actor, note=note, seen=seen)

    def last_heard(self, case: Case) -> int:
        return _messages_of(case).filter(FROM_USER).aggregate(pk=Max("pk"))["pk"] or 0

    def staff_spoke_last(self, case: Case) -> bool:
        last = _messages_of(case).filter(speaker__in=[Speaker.STAFF, Speaker.TRAVELLER]).last()
        return bool(last and last.speaker == Speaker.STAFF)

    def case_transcript(self, case: Case) -> list[Line]:
        return self._lines(_messages_of(case))

    def _lines(self, messages: QuerySet[Message]) -> list[Line]:
        speakers: dict[str, tuple[str, str]] = {
            Speaker.TRAVELLER: ("asker", self.asker.capitalize()),
            Speaker.MODEL: ("agent", "Agent"),
            Speaker.BRIEFING: ("system", "Records"),
            Speaker.PRESET: ("system", "Chosen by a person"),
            Speaker.REPLY: ("system", f"Told to the {self.asker}"),
            Speaker.STAFF: ("staff", "Desk"),
        }
        latest = list(messages.annotate(is_users=FROM_USER).order_by("-pk")[:LATEST])
        calls = defaultdict(list)
        for call in ToolCall.objects.filter(message__in=latest):
            calls[call.message_id].append(call)
        lines = []
        for one in reversed(latest):
            is_order = one.speaker == Speaker.TRAVELLER and not one.is_users
            speaker, label = speakers[Speaker.STAFF if is_order else one.speaker]
            lines.append(Line(speaker, label, one.text, one.at, one.run_id, calls[one.pk]))
        return lines


def _messages_of(case: Case) -> QuerySet[Message]:
    if not case.subject:
        return Message.objects.filter(conversation=UUID(case.key))
    return Message.objects.filter(
        conversation__agent=case.agent, conversation__subject=case.subject
    )


def _written_since(
    approvals: Collection[Approval], asker: str
) -> Iterator[tuple[Approval, RequestWarning]]:
    began = _reviews_began(approvals)
    later = Message.objects.filter(
        FROM_USER,
        conversation__subject__in={one.subject for one in approvals},
        at__gt=min(began.values()),
    )
    columns = ("conversation__agent", "conversation__subject", "pk", "at", "text")
    by_subject = defaultdict(list)
    for message in later.order_by("pk").values_list(*columns, named=True):
        by_subject[message[:2]].append(message)
    for approval, since in began.items():
        if new := [one for one in by_subject[approval.agent, approval.subject] if one.at > since]:
            quoted = " ".join(f"“{Truncator(one.text).chars(160)}”" for one in new[-3:])
            words = f"The {asker} has written since: {quoted}"
            yield approval, RequestWarning(About.WRITTEN, words, str(new[-1].pk))


def _reviews_began(approvals: Collection[Approval]) -> dict[Approval, datetime]:
    """A swap or a new price makes a new request, but what was written before it still counts."""
    revised = [one.call_id for one in approvals if one.revision]
    earlier = Approval.objects.filter(call_id__in=revised, kind=Kind.REVIEW).order_by("-revision")
    first = dict(earlier.values_list("call_id", "waiting_since")) if revised else {}
    return {
        one: first.get(one.call_id) or one.waiting_since or one.requested_at for one in approvals
    }


def _wrong_prices(approvals: Collection[Approval]) -> Iterator[tuple[Approval, RequestWarning]]:
    proposed = {one.call_id: one for one in approvals if not (one.revision or one.is_advice)}
    calls = ToolCall.objects.filter(pk__in=proposed, message__speaker=Speaker.MODEL)
    for call_id, words, given in calls.values_list("pk", "message__text", "arguments"):
        approval, prices = proposed[call_id], _prices(words, given)
        if prices and approval.amount not in prices:
            ours = "none" if approval.amount is None else money(approval.amount, approval.currency)
            words = f"The agent gave the price as {prices[0]:,}. Our records say {ours}."
            yield approval, RequestWarning(About.WRONG_PRICE, words)


def _prices(words: str, written_arguments: str) -> list[Decimal]:
    stated = [before or after for before, after in PRICE.findall(words)]
    given = json_object(written_arguments) or {}
    stated += [str(given.get(name)) for name in ("amount", "price", "cost")]
    return [Decimal(text.replace(",", "")) for text in stated if re.fullmatch(NUMBER, text)]
