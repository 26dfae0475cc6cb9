"""What goes to a model and what comes back, in no provider's dialect."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from agent.llm.schemas import has_default, lean, one_object, parts_of, without_references

# What a chat template adds around each part of a turn.
TEMPLATE_BYTES = 40

ResultStatus = Literal["ok", "error", "refused"]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    is_outside: bool = False
    """Someone else wrote it, so its schema is all that we know of its arguments."""

    @cached_property
    def parameters(self) -> set[str]:
        """Every argument that the schema names, in any of its branches."""
        return {name for part in parts_of(self.schema) for name in part.get("properties", ())}

    @cached_property
    def defaults(self) -> dict[str, Any]:
        properties = self.schema.get("properties", {})
        return {name: s["default"] for name, s in properties.items() if has_default(s)}

    def takes(self, name: str) -> bool:
        """The schema names it, or expressly leaves room for other names."""
        is_open = self.schema.get("additionalProperties", "properties" not in self.schema)
        return name in self.parameters or is_open is not False or "patternProperties" in self.schema

    @cached_property
    def function(self) -> dict[str, Any]:
        """As a model is shown it, without what only costs tokens."""
        whole = one_object(self.schema)
        required = whole.get("required", ())
        properties = {
            name: lean(schema, needs_null=name in required or name in self.defaults)
            for name, schema in whole["properties"].items()
        }
        parameters = {**lean(whole, needs_null=True), "properties": properties}
        return {"name": self.name, "description": self.description, "parameters": parameters}

    @cached_property
    def spelled_out(self) -> "Tool":
        return replace(self, schema=without_references(self.schema))

    @cached_property
    def size(self) -> int:
        return len(json.dumps(self.function))


ASK_FOR_PERSON = Tool(
    "ask_for_person",
    "Pass the conversation to a person, if one is asked for or you cannot help.",
    {"type": "object", "properties": {}},
)
"""The runner's own tool, which every agent has."""


def shortened(result: str, size: int) -> str:
    """The first `size` bytes of a tool's result, and a notice if there were more."""
    kept = result.encode()[:size].decode(errors="ignore")
    notice = f"\n[Cut: only the first {len(kept):,} characters are shown. Ask for less at a time.]"
    return min(result, kept + notice, key=len)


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
class Additions:
    """What a server put beside the words and calls of its message, such as signed reasoning."""

    server: str = ""
    """It alone gets them back."""
    message: dict[str, Any] = field(default_factory=dict)
    calls: Sequence[dict[str, Any]] = ()
    size: int = 0
    """The room that they take in a prompt."""

    def of_call(self, position: int) -> dict[str, Any]:
        return self.calls[position] if position < len(self.calls) else {}


@dataclass(frozen=True)
class Turn:
    role: Literal["user", "assistant"]
    text: str
    calls: Sequence[Exchange] = ()
    notes: dict[str, Any] = field(default_factory=dict)
    """Those of the completion behind it. No model reads them."""
    additions: Additions = Additions()

    @property
    def size(self) -> int:
        parts = [self.text]
        for call in self.calls:
            parts += [call.tool + json.dumps(call.arguments), call.result]
        return self.additions.size + sum(len(part.encode()) + TEMPLATE_BYTES for part in parts)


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
    asks_consent: bool = False
    """Each purchase will be put to the user first, so nobody need ask them in words."""
    wishes: dict[str, Any] = field(default_factory=dict)
    """The conversation's."""

    @property
    def size(self) -> int:
        """In bytes."""
        tools = sum(tool.size for tool in self.tools)
        return len(self.instructions.encode()) + tools + sum(turn.size for turn in self.turns)


@dataclass(frozen=True)
class Completion:
    text: str = ""
    calls: Sequence[Proposal] = ()
    model: str = ""
    finish_reason: str = "stop"
    input_tokens: int | None = None
    output_tokens: int | None = None
    additions: Additions | None = None
    from_menu: bool = False
    """The model's own answer was unusable, and it picked this from a list."""
    notes: dict[str, Any] = field(default_factory=dict)
    """What the agent's rules keep of this turn, for its reply and for the next message."""
    topics: list[str] | None = None
    """The run's from now on, if given."""
    wishes: dict[str, Any] | None = None
    """The conversation's from now on, if given."""
