"""A conversation in a pass's memory. What the pass adds waits here for its next commit."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import cast
from uuid import UUID

from django.db.models import QuerySet

from agent import yes_no
from agent.llm.prompts import Additions, Exchange, Proposal, ResultStatus, Turn
from agent.models import Message, Run, Speaker, Status, ToolCall
from approvals import statements
from approvals.quotes import Json
from approvals.validation import json_object, storable

MESSAGES = 200
"""How far back a pass reads, so that a reply costs no more in a long conversation."""


@dataclass
class Entry:
    message: Message
    calls: list[ToolCall] = field(default_factory=list)


class Transcript:
    def __init__(self, run: Run, only_message: Message | None = None) -> None:
        """With `only_message`, the conversation is new and nothing needs to be read."""
        self.run = run
        messages = [only_message] if only_message else _recent(run)
        # A message that came in during a pass goes after what that pass wrote without seeing it.
        messages.sort(key=lambda message: (message.follows or message.pk, message.pk))
        calls = defaultdict(list)
        if any(message.follows for message in messages):
            for call in _calls(run.conversation_id, min(one.pk for one in messages)):
                calls[call.message_id].append(call)
        self.entries = [Entry(one, calls[one.pk]) for one in messages if not one.is_aside]
        self.asides = [one for one in messages if one.is_aside and one.run_id == run.pk]
        """What was said and answered while this run waited. It is no part of the request."""
        self.untold: list[ToolCall] = []
        """The calls that this pass has answered since it last replied."""
        self._unsaved: list[Entry] = []
        self._answered: list[ToolCall] = []

    @property
    def own(self) -> list[Entry]:
        """This run's part."""
        return [entry for entry in self.entries if entry.message.run_id == self.run.pk]

    @property
    def calls(self) -> list[ToolCall]:
        return [call for entry in self.own for call in entry.calls]

    @property
    def open_calls(self) -> list[ToolCall]:
        return [call for call in self.calls if call.status == Status.OPEN]

    @property
    def last_turn(self) -> Entry | None:
        """This run's latest entry that has calls."""
        return next((entry for entry in reversed(self.own) if entry.calls), None)

    @property
    def notes(self) -> Json:
        """Those of this run's latest completion."""
        turns = [entry.message for entry in self.own if entry.message.speaker == Speaker.MODEL]
        return turns[-1].notes if turns else {}

    @property
    def travellers_words(self) -> list[Message]:
        return [e.message for e in self.entries if e.message.speaker == Speaker.TRAVELLER]

    @property
    def unheard(self) -> list[Message]:
        """The traveller's messages since the oldest open call, that nothing has answered."""
        if not (calls := self.open_calls):
            return []
        answered = {one.follows for one in (*self.asides, *(e.message for e in self.entries))}
        return [one for one in self.written_after(calls[0]) if one.pk not in answered]

    @property
    def said_in_run(self) -> list[Message]:
        """All that the traveller has written in this run, oldest first."""
        every = (*self.asides, *(entry.message for entry in self.own))
        return sorted((one for one in every if one.speaker == Speaker.TRAVELLER), key=_id)

    @property
    def last_aside(self) -> Message | None:
        """The latest reply during this run's wait, unless a message since has been acted on."""
        replies = [one for one in self.asides if one.speaker == Speaker.REPLY]
        heard = [one.pk for one in self.said_in_run if one not in self.unheard] if replies else []
        return replies[-1] if heard and (replies[-1].follows or 0) >= heard[-1] else None

    def put_aside(self, message: Message) -> None:
        """In a transaction."""
        message.is_aside = True
        statements.save(message, "is_aside")
        self.entries = [entry for entry in self.entries if entry.message is not message]
        self.asides.append(message)

    def reply_aside(self, text: str, to: Message, notes: Json | None = None) -> None:
        reply = self.add(Speaker.REPLY, text, notes=notes).message
        reply.is_aside, reply.follows = True, to.pk
        self.entries.pop()
        self.asides.append(reply)

    def speaker_of(self, call: ToolCall) -> str:
        return next(entry.message.speaker for entry in self.entries if call in entry.calls)

    def written_after(self, call: ToolCall) -> list[Message]:
        """The traveller's messages that whoever made the call had not read."""
        read = next(entry.message.follows for entry in self.entries if call in entry.calls)
        return [message for message in self.travellers_words if message.pk > (read or 0)]

    def has_news_since(self, call: ToolCall) -> bool:
        """The traveller has since written more than a yes."""
        return not all(yes_no.is_yes(message.text) for message in self.written_after(call))

    def since_traveller(self) -> list[Entry]:
        latest = self.travellers_words[-1].pk
        return [entry for entry in self.own if entry.message.follows == latest]

    def add(
        self,
        speaker: Speaker,
        text: str = "",
        calls: Sequence[Proposal] = (),
        *,
        from_menu: bool = False,
        notes: Json | None = None,
        additions: Additions | None = None,
    ) -> Entry:
        message = Message(
            conversation_id=self.run.conversation_id,
            run=self.run,
            speaker=speaker,
            text=storable(text),
            follows=self.travellers_words[-1].pk,
            from_menu=from_menu,
            notes=notes or {},
            # As text, since PostgreSQL's JSON would sort the keys and refuse some characters.
            additions=json.dumps(asdict(additions)) if additions and calls else "",
        )
        entry = Entry(message)
        for position, call in enumerate(calls):
            written = call.arguments if isinstance(call.arguments, str) else _dump(call.arguments)
            tool = storable(call.tool)[:200]
            entry.calls.append(
                ToolCall(message=message, position=position, tool=tool, arguments=storable(written))
            )
        self.entries.append(entry)
        self._unsaved.append(entry)
        return entry

    def answer(self, call: ToolCall, status: Status, result: str, ruled_out: str = "") -> None:
        assert call.status == Status.OPEN
        call.status, call.result, call.ruled_out = status, storable(result), storable(ruled_out)
        self.untold.append(call)
        if not call._state.adding:
            self._answered.append(call)

    def save(self) -> None:
        statements.insert(*(entry.message for entry in self._unsaved))
        for entry in self._unsaved:
            for call in entry.calls:
                call.message = entry.message  # It has its id only now.
        statements.insert(*(call for entry in self._unsaved for call in entry.calls))
        for call in self._answered:
            statements.save(call, "status", "result", "ruled_out")
        self._unsaved, self._answered = [], []

    def turns(self) -> list[Turn]:
        """As a model reads it: its own closing words give way to what the traveller was told."""
        turns = []
        for entry in self.entries:
            message = entry.message
            if message.speaker == Speaker.TRAVELLER:
                turns.append(Turn("user", message.text))
            elif entry.calls or message.speaker != Speaker.MODEL:
                calls = list(map(_exchange, entry.calls))
                added = Additions(**json.loads(message.additions or "{}"))
                turns.append(Turn("assistant", message.text, calls, message.notes, added))
        return turns


def _recent(run: Run) -> list[Message]:
    """The latest messages, starting at one of the traveller's, and always the whole of this run."""
    latest = _latest(run.conversation_id)
    if len(latest) < MESSAGES:
        return latest
    own = list(Message.objects.filter(run=run))
    said = [one for one in (*latest, *own) if one.speaker == Speaker.TRAVELLER]
    first = min(one.pk for one in said if not one.is_aside)
    return [one for one in {*latest, *own} if (one.follows or one.pk) >= first]


@statements.query
def _latest(conversation_id: UUID) -> QuerySet[Message]:
    messages = Message.objects.filter(conversation=conversation_id).order_by("-pk")
    # Without a run, it was written to staff.
    return messages.exclude(speaker=Speaker.TRAVELLER, run=None)[:MESSAGES]


@statements.query
def _calls(conversation_id: UUID, first_message_id: int) -> QuerySet[ToolCall]:
    messages = Message.objects.filter(conversation=conversation_id, pk__gte=first_message_id)
    return ToolCall.objects.filter(message__in=messages)


def _id(message: Message) -> int:
    return message.pk


def _dump(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _exchange(call: ToolCall) -> Exchange:
    given = json_object(call.arguments) or {}
    return Exchange(str(call.pk), call.tool, given, call.result, cast(ResultStatus, call.status))
