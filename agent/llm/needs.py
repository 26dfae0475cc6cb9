"""What some servers demand beyond OpenAI's protocol, and others would refuse.

A model's name does not tell which server is behind it. So we meet a need once a server's refusal
has named it, and remember that for the life of the process.
"""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any

Body = dict[str, Any]
Need = Callable[[Body], None]


def _sign_calls(body: Body) -> None:
    """Gemini signs its own calls, and takes this word as the signature of anyone else's."""
    for message in body["messages"]:
        for call in message.get("tool_calls", [])[:1]:
            unsigned = {"google": {"thought_signature": "skip_thought_signature_validator"}}
            call.setdefault("extra_content", unsigned)


def _fill_reasoning(body: Body) -> None:
    """DeepSeek wants reasoning in every assistant's message, and some take an empty one as none."""
    for message in body["messages"]:
        if message["role"] == "assistant":
            message["reasoning_content"] = message.get("reasoning_content") or " "


def _do_not_reason(body: Body) -> None:
    """GPT-5.6 takes tools only without reasoning. An operator's own choice stands."""
    body.setdefault("reasoning_effort", "none")


def _answer_results(body: Body) -> None:
    """Mistral lets no user speak straight after a tool's result."""
    messages = body["messages"][:1]
    for before, message in pairwise(body["messages"]):
        if (before["role"], message["role"]) == ("tool", "user"):
            messages.append({"role": "assistant", "content": "I have read the result."})
        messages.append(message)
    body["messages"] = messages


# In the order in which they are met.
NAMED_BY: dict[Need, str] = {
    _answer_results: r"role 'user' after role 'tool'",
    _sign_calls: r"thought_?signature",
    _fill_reasoning: r"reasoning_content.{0,60}(?:passed back|missing)|missing .?reasoning_content",
    _do_not_reason: r"reasoning_effort to 'none'",
}


def named_in(refusal: str) -> frozenset[Need]:
    return frozenset(need for need, words in NAMED_BY.items() if re.search(words, refusal, re.I))


def met(body: Body, needs: frozenset[Need]) -> Body:
    for need in NAMED_BY:
        if need in needs:
            need(body)
    return body
