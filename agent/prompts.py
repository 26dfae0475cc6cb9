"""What goes to a model and what comes back, in no provider's dialect."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

ResultStatus = Literal["ok", "error", "refused"]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]

    @cached_property
    def function(self) -> dict[str, Any]:
        """As a model is shown it, without what only costs tokens."""
        properties = {name: _lean(s) for name, s in self.schema.get("properties", {}).items()}
        parameters = {**_lean(self.schema), "properties": properties}
        return {"name": self.name, "description": self.description, "parameters": parameters}

    @cached_property
    def size(self) -> int:
        return len(json.dumps(self.function))


def _lean(schema: dict[str, Any]) -> dict[str, Any]:
    """An optional parameter need not also be nullable, which Ollama's templates cannot show."""
    options = [option for option in schema.get("anyOf", []) if option != {"type": "null"}]
    if len(options) == 1:
        schema = {**options[0], **schema, "anyOf": None}
    return {key: value for key, value in schema.items() if key != "title" and value is not None}


ASK_FOR_PERSON = Tool(
    "ask_for_person",
    "Pass the conversation to a person, if one is asked for or you cannot help.",
    {"type": "object", "properties": {}},
)
"""The runner's own tool, which every agent has."""

SET_ASIDE = "The traveller wrote something else instead of confirming."
"""The note on a card that was withdrawn for that reason."""

NOT_BOUGHT = " Nothing was bought. Do not try this call again."
"""Ends the result of a call whose offer could not be had."""

CUT_SHORT = "We could get no further than that. If you asked for more, please ask again."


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
    schema: dict[str, Any] | None = None
    """If given, the answer must be JSON of this shape, and no tools are offered."""


@dataclass(frozen=True)
class Completion:
    text: str = ""
    calls: Sequence[Proposal] = ()
    model: str = ""
    finish_reason: str = "stop"
    input_tokens: int | None = None
    output_tokens: int | None = None
