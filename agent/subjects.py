"""A conversation reaches one subject, and code decides which. Triage only helps to find it."""

import re

from agent import arguments
from agent.models import Speaker, Status
from agent.prompts import ASK_FOR_PERSON, Proposal, Tool
from agent.spec import AgentSpec
from agent.work import Work
from approvals.errors import Forbidden
from approvals.quotes import Json


def current_agent(work: Work) -> str:
    conversation = work.conversation
    return work.spec.name if conversation.subject or conversation.handed_off else "triage"


def handoff_tool(spec: AgentSpec) -> Tool:
    return Tool(
        f"handoff_to_{spec.name}",
        f"Pass the conversation to the {spec.name} agent.",
        {"type": "object", "properties": {spec.subjects.argument: {"type": "string"}}},
    )


def tools_for(work: Work) -> list[Tool]:
    if current_agent(work) == "triage":
        return [handoff_tool(work.spec), ASK_FOR_PERSON]
    return [*(connected.tool for connected in work.tools.values()), ASK_FOR_PERSON]


def briefing(work: Work) -> list[Proposal]:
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
        return [read for read in rules.briefing(subject) if read.tool not in names]
    if made and made[-1].tool == handoff_tool(work.spec).name:
        named = claimed(work, arguments.loads(made[-1].arguments) or {})
        return [Proposal(rules.lookup, {rules.argument: named})] if named else []
    return []


def within(spec: AgentSpec, subject: str, tool: Tool, given: Json) -> Json:
    """`given`, aimed at `subject`. It may leave the subject out, but not name another."""
    name = spec.subjects.argument
    if name not in tool.schema.get("properties", {}):
        return given
    if given.get(name) and spec.subjects.canonical(str(given[name])) != subject:
        raise Forbidden(f"This conversation is about {subject} only.")
    return {**given, name: subject}


def claimed(work: Work, given: Json) -> str:
    """The subject in `given`, if it stands in the traveller's own words."""
    subject = work.spec.subjects.canonical(str(given.get(work.spec.subjects.argument) or ""))
    pattern = re.compile(rf"(?<![\w-]){re.escape(subject)}(?!-?\w)", re.IGNORECASE)
    said = work.transcript.travellers_words
    return subject if subject and any(pattern.search(message.text) for message in said) else ""
