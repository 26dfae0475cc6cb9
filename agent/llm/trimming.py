"""Making a prompt fit its context, so that no server has to choose what to forget."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum

from agent.errors import ModelFailed
from agent.llm.prompts import Prompt, Turn, shortened
from approvals import policy

# Results that must be cut get this share of the room, and each at least so many bytes.
FACTS_SHARE = 0.75
SHORTEST_RESULT = 300


class Worth(IntEnum):
    STALE_READ = 0
    TALK = 1
    OUTCOME = 2
    LATEST_CALL = 3
    ESSENTIAL = 4


def fit(prompt: Prompt, size: int) -> Prompt:
    """Drops whole turns until `size` bytes are left: the least worth first, then the oldest."""
    room = size - replace(prompt, turns=()).size
    worths = _worths(prompt)
    turns = _with_results_cut(prompt.turns, worths, room)
    excess = sum(turn.size for turn in turns) - room
    dropped = set()
    for worth, index in sorted((worth, index) for index, worth in enumerate(worths)):
        if excess <= 0:
            break
        if worth == Worth.ESSENTIAL:
            cause = "the latest message and its facts do not fit; raise LLM_CONTEXT_TOKENS"
            raise ModelFailed(cause, "context_too_small")
        dropped.add(index)
        excess -= turns[index].size
    return replace(prompt, turns=[turn for i, turn in enumerate(turns) if i not in dropped])


def _with_results_cut(turns: Sequence[Turn], worths: list[Worth], room: int) -> Sequence[Turn]:
    """If the latest facts cannot fit, cut the longest results, leaving some room for the talk."""
    facts = [turn for turn, worth in zip(turns, worths, strict=True) if worth >= Worth.LATEST_CALL]
    if sum(turn.size for turn in facts) <= room:
        return turns

    def is_too_long(size: int) -> bool:
        return sum(_cut(turn, size).size for turn in facts) > room * FACTS_SHARE

    longest = max(bisect_left(range(max(room, 0)), True, key=is_too_long) - 1, SHORTEST_RESULT)
    return [_cut(turn, longest) for turn in turns]


def _cut(turn: Turn, size: int) -> Turn:
    return replace(turn, calls=[replace(c, result=shortened(c.result, size)) for c in turn.calls])


def _worths(prompt: Prompt) -> list[Worth]:
    turns, is_free = list(enumerate(prompt.turns)), policy.of(prompt.agent).is_free
    said = [index for index, turn in turns if turn.role == "user"]
    offered = {tool.name for tool in prompt.tools}
    latest = {c.tool: index for index, turn in turns for c in turn.calls if c.tool in offered}
    essential = {*said[-1:], *(i for i in latest.values() if i > said[-1]), len(turns) - 1}

    def worth(index: int, turn: Turn) -> Worth:
        if index in essential:
            return Worth.ESSENTIAL
        if index in latest.values():
            return Worth.LATEST_CALL
        if index == said[0] or any(c.tool in offered and not is_free(c.tool) for c in turn.calls):
            return Worth.OUTCOME
        return Worth.STALE_READ if turn.calls else Worth.TALK

    return [worth(index, turn) for index, turn in turns]
