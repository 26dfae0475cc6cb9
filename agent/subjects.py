"""A conversation reaches one subject, and code decides which. Triage only helps to find it."""

import re

from agent import checkpoints
from agent.llm.prompts import ASK_FOR_PERSON, Tool
from agent.models import Speaker, Status
from agent.spec import AgentSpec, Lookup
from agent.workspace import Workspace
from approvals.errors import Forbidden, Invalid, Unavailable
from approvals.quotes import Json
from approvals.validation import json_object


def current_agent(work: Workspace) -> str:
    conversation = work.conversation
    is_triaged = conversation.subject or conversation.handed_off or not work.spec.subjects.triage
    return work.spec.name if is_triaged else "triage"


def handoff_tool(spec: AgentSpec) -> Tool:
    return Tool(
        f"handoff_to_{spec.name}",
        f"Pass the conversation to the {spec.name} agent.",
        {"type": "object", "properties": {spec.subjects.argument: {"type": "string"}}},
    )


def tools_for(work: Workspace) -> list[Tool]:
    if current_agent(work) == "triage":
        return [handoff_tool(work.spec), ASK_FOR_PERSON]
    asks = [checkpoints.TOOLS[kind] for kind in work.spec.checkpoints]
    served = [connected.tool for connected in work.tools.values()]
    return [*served, *asks, *work.spec.forms, ASK_FOR_PERSON]


def briefing(work: Workspace) -> list[Lookup]:
    """The reads that the model would otherwise spend its calls on, each made once in a run."""
    rules, subject = work.spec.subjects, work.conversation.subject
    made = work.transcript.calls
    if subject:
        # What was read before a purchase is no ground for answering a later message.
        bought = [call for call in made if call.pk in work.approvals and call.status == Status.OK]
        is_stale = any(map(work.transcript.has_news_since, bought))
        names = {
            call.tool
            for entry in (work.transcript.since_traveller() if is_stale else work.transcript.own)
            for call in entry.calls
            if call.status == Status.OK or entry.message.speaker == Speaker.BRIEFING
        }
        return [read for read in rules.briefing(subject) if read.call.tool not in names]
    if rules.lookup and made and made[-1].tool == handoff_tool(work.spec).name:
        named = claimed(work, json_object(made[-1].arguments) or {})
        return [read for read in rules.briefing(named) if named and read.call.tool == rules.lookup]
    return []


def aimed(work: Workspace, tool: Tool, given: Json) -> Json:
    """`given`, aimed at the conversation's subject, or else at one that its user has named."""
    rules, subject = work.spec.subjects, work.conversation.subject
    if not subject and rules.lookup not in ("", tool.name):
        raise Invalid(f"Call {rules.lookup} first.")
    if not _names_subject(work.spec, tool, given):
        return given
    if not (subject := subject or claimed(work, given)):
        raise Forbidden(f"The user has not given this {rules.argument}. Ask them for theirs.")
    return within(work.spec, subject, tool, given)


def presumed(work: Workspace, exact: Json) -> str:
    """The subject of a call that has no quote to name one."""
    named = exact.get(work.spec.subjects.argument)
    return work.conversation.subject or (_unknown(work) if named is None else str(named))


def admit(work: Workspace, subject: str) -> None:
    """Refuse a call for another subject. The first one ties a conversation that has none."""
    conversation, argument = work.conversation, work.spec.subjects.argument
    if subject in (conversation.subject, _unknown(work)):
        return
    if conversation.subject:
        raise Unavailable(f"This conversation is about {conversation.subject} only.")
    if argument and not claimed(work, {argument: subject}):
        raise Unavailable(f"This is not for any {argument} that was given in this conversation.")
    conversation.subject = subject


def _unknown(work: Workspace) -> str:
    return f"conversation {work.conversation.pk}"


def within(spec: AgentSpec, subject: str, tool: Tool, given: Json) -> Json:
    """`given`, aimed at `subject`. It may leave the subject out, but not name another."""
    name = spec.subjects.argument
    if not _names_subject(spec, tool, given):
        return given
    if given.get(name) and spec.subjects.canonical(str(given[name])) != subject:
        raise Forbidden(f"This conversation is about {subject} only.")
    return given if str(given.get(name)) == subject else {**given, name: subject}


def _names_subject(spec: AgentSpec, tool: Tool, given: Json) -> bool:
    """An outside tool also gets arguments that its schema does not name."""
    name = spec.subjects.argument
    return name in tool.parameters or bool(name and tool.is_outside and name in given)


def claimed(work: Workspace, given: Json) -> str:
    """The subject in `given`, if it stands in the traveller's own words."""
    subject = work.spec.subjects.canonical(str(given.get(work.spec.subjects.argument) or ""))
    pattern = re.compile(rf"(?<![\w-]){re.escape(subject)}(?!-?\w)", re.IGNORECASE)
    said = work.transcript.travellers_words
    is_said = 0 < len(subject) <= 200 and any(pattern.search(message.text) for message in said)
    return subject if is_said else ""
