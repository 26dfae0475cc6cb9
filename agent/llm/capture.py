"""Messages in the form that OpenTelemetry's GenAI conventions give them."""

import json
from collections.abc import Iterator
from typing import Any
from weakref import WeakSet

from opentelemetry.trace import Span

from agent.llm.prompts import Completion, Prompt

Part = dict[str, Any]

_agents_with_input: WeakSet[Span] = WeakSet()


def record_prompt(prompt: Prompt, chat: Span, agent: Span) -> None:
    """The agent's span keeps its first prompt."""
    content = {
        "gen_ai.system_instructions": _json(_text(prompt.instructions)),
        "gen_ai.input.messages": _json(list(_messages(prompt))),
    }
    chat.set_attributes(content)
    if agent not in _agents_with_input:
        agent.set_attributes(content)
        _agents_with_input.add(agent)


def record_completion(completion: Completion, chat: Span, agent: Span) -> None:
    """The agent's span keeps its last answer."""
    calls = [_call(call.tool, call.arguments) for call in completion.calls]
    message = {
        "role": "assistant",
        "parts": [*_text(completion.text), *calls],
        "finish_reason": completion.finish_reason,
    }
    for span in (chat, agent):
        span.set_attribute("gen_ai.output.messages", _json([message]))


def _messages(prompt: Prompt) -> Iterator[Part]:
    for turn in prompt.turns:
        calls = [{**_call(call.tool, call.arguments), "id": call.id} for call in turn.calls]
        yield {"role": turn.role, "parts": [*_text(turn.text), *calls]}
        for call in turn.calls:
            response = {"type": "tool_call_response", "id": call.id, "response": call.result}
            yield {"role": "tool", "parts": [response]}


def _text(text: str) -> list[Part]:
    return [{"type": "text", "content": text}] if text else []


def _call(tool: str, arguments: object) -> Part:
    return {"type": "tool_call", "name": tool, "arguments": arguments}


def _json(value: object) -> str:
    # A model can write half a surrogate pair, which would cost the whole batch its export.
    return json.dumps(value, ensure_ascii=False, default=str).encode(errors="replace").decode()
