"""What goes to a model and what comes back, in no provider's dialect."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

ResultStatus = Literal["ok", "error", "refused"]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class Proposal:
    """A call as the model made it. Nothing about it has been checked."""

    tool: str
    arguments: object


@dataclass(frozen=True)
class Exchange:
    """An earlier call and its one result."""

    id: str
    tool: str
    arguments: dict[str, Any]
    result: str
    status: ResultStatus


@dataclass(frozen=True)
class Turn:
    role: Literal["user", "assistant"]
    text: str
    calls: Sequence[Exchange] = ()


@dataclass(frozen=True)
class Prompt:
    agent: str
    """`triage`, or the name of the agent that it hands off to."""
    instructions: str
    tools: Sequence[Tool]
    turns: Sequence[Turn]
    subject: str
    conversation_id: str


@dataclass(frozen=True)
class Completion:
    text: str = ""
    calls: Sequence[Proposal] = ()
    model: str = ""
    finish_reason: str = "stop"
    input_tokens: int | None = None
    output_tokens: int | None = None
