"""Making a prompt fit its context, so that no server has to choose what to forget."""

import json
from dataclasses import replace
from enum import IntEnum

from agent.prompts import Prompt, Turn
from agent.providers import ModelFailed
from approvals import policy

# We have no tokenizer. Prose takes about four bytes a token, and times and ids take far fewer.
BYTES_A_TOKEN = 2
TEMPLATE_BYTES = 40


class Worth(IntEnum):
    STALE_READ = 0
    TALK = 1
    OUTCOME = 2
    ESSENTIAL = 3


def room_for_answer(tokens: int) -> int:
    return tokens // 8


def fit(prompt: Prompt, tokens: int) -> Prompt:
    """Drops whole turns: the least worth first, and the oldest first among equals."""
    fixed = len(prompt.instructions.encode()) + sum(tool.size for tool in prompt.tools)
    sizes = [_size(turn) for turn in prompt.turns]
    excess = fixed + sum(sizes) - (tokens - room_for_answer(tokens)) * BYTES_A_TOKEN
    if excess <= 0:
        return prompt
    dropped = set()
    for worth, index in sorted((worth, index) for index, worth in enumerate(_worths(prompt))):
        if excess <= 0:
            break
        if worth == Worth.ESSENTIAL:
            cause = "the latest message and its facts do not fit; raise LLM_CONTEXT_TOKENS"
            raise ModelFailed(cause, "context_too_small")
        dropped.add(index)
        excess -= sizes[index]
    return replace(prompt, turns=[t for i, t in enumerate(prompt.turns) if i not in dropped])


def _size(turn: Turn) -> int:
    parts = [turn.text]
    for call in turn.calls:
        parts += [call.tool + json.dumps(call.arguments), call.result]
    return sum(len(part.encode()) + TEMPLATE_BYTES for part in parts)


def _worths(prompt: Prompt) -> list[Worth]:
    turns, is_free = list(enumerate(prompt.turns)), policy.of(prompt.agent).is_free
    said = [index for index, turn in turns if turn.role == "user"]
    offered = {tool.name for tool in prompt.tools}
    latest = {c.tool: index for index, turn in turns for c in turn.calls if c.tool in offered}
    essential = {*said[-1:], *latest.values(), len(turns) - 1}

    def worth(index: int, turn: Turn) -> Worth:
        if index in essential:
            return Worth.ESSENTIAL
        if index == said[0] or any(c.tool in offered and not is_free(c.tool) for c in turn.calls):
            return Worth.OUTCOME
        return Worth.STALE_READ if turn.calls else Worth.TALK

    return [worth(index, turn) for index, turn in turns]
