"""What a request may hold. Whatever we would have to ignore is refused by name."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    ModelWrapValidatorHandler,
    StrictBool,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)

from approvals.api.base import Text
from approvals.quotes import Person

# No answer depends on these.
IGNORED = {
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "safety_identifier",
    "service_tier",
    "user",
}
# These are taken only with the value that describes what we do anyway.
ONLY: dict[str, object] = {
    "include": [],
    "parallel_tool_calls": True,
    "store": True,
    "stream": False,
    "text": {"format": {"type": "text"}},
    "tool_choice": "auto",
    "truncation": "auto",
}
INSTEAD = {
    "conversation": "Use previous_response_id.",
    "instructions": "An agent's instructions are set on the server.",
    "store": "Every run is stored.",
    "stream": "Wait for the response, or use background and fetch it.",
}
# What a client may say of an agent as a hosted MCP server. No answer depends on it.
HOSTED = {"type", "server_label", "server_url", "server_description", "require_approval"}
OUR_ITEM = re.compile(r"(msg|mcp|mcpr|mcpa)_([0-9a-f]{32})")


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Part(Strict):
    type: Literal["input_text"]
    text: str


def _as_parts(content: object) -> object:
    return [{"type": "input_text", "text": content}] if isinstance(content, str) else content


def _as_items(given: object) -> object:
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


class Said(Strict):
    type: Literal["message"] = "message"
    role: Literal["user"]
    content: Annotated[list[Part], BeforeValidator(_as_parts, str | list[Part])]
    status: Literal["completed"] | None = None


class Answer(Strict):
    type: Literal["mcp_approval_response"]
    approval_request_id: Text
    approve: StrictBool
    reason: str | None = None
    id: str | None = None


def _type_of(item: object) -> str:
    return str(item.get("type", "message")) if isinstance(item, dict) else "message"


def _is_ours(item: object) -> bool:
    return isinstance(item, dict) and bool(OUR_ITEM.fullmatch(str(item.get("id"))))


Item = Annotated[
    Annotated[Said, Tag("message")] | Annotated[Answer, Tag("mcp_approval_response")],
    Discriminator(_type_of),
]


class Metadata(Strict):
    subject: Annotated[Text, Field(max_length=200)] = ""
    on_behalf_of: Annotated[Person, Field(alias="onBehalfOf")] = ""


class NewResponse(BaseModel):
    model_config = ConfigDict(extra="allow")

    model: Annotated[str | None, Field(description="The agent's name.")] = None
    input: Annotated[
        list[Item], Field(min_length=1, max_length=50), BeforeValidator(_as_items, str | list[Item])
    ]
    previous_response_id: str | None = None
    metadata: Metadata | None = None
    background: StrictBool | None = None
    tools: list[dict[str, Any]] | None = None
    _last_item_id: str = ""

    @model_validator(mode="wrap")
    @classmethod
    def without_history(cls, given: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        """A client may send back all that has passed. Only what follows our last item is new."""
        items = given.get("input") if isinstance(given, dict) else None
        ours = [n for n, item in enumerate(items) if _is_ours(item)] if type(items) is list else []
        if not (items and ours):
            return handler(given)
        body = handler({**given, "input": items[ours[-1] + 1 :]})
        body._last_item_id = items[ours[-1]]["id"]
        return body

    @property
    def last_item(self) -> tuple[str, str] | None:
        """The kind and the row of the last of our items that was sent back."""
        found = OUR_ITEM.fullmatch(self._last_item_id)
        return (found[1], found[2]) if found else None

    @field_validator("tools")
    @classmethod
    def only_names_the_agent(cls, tools: Any, info: ValidationInfo) -> Any:
        """The Agents SDK takes an approval request only from a hosted MCP server that it lists."""
        for tool in tools or ():
            is_agent = tool.get("type") == "mcp" and tool.get("server_label") == info.data.get(
                "model"
            )
            if (
                not is_agent
                or tool.keys() - HOSTED
                or tool.get("require_approval") not in (None, "always")
            ):
                raise ValueError(
                    "an agent's tools and their approval are set on the server. "
                    "Give none, or one of type mcp whose server_label is the model"
                )
        return tools

    @model_validator(mode="after")
    def is_one_thing(self) -> Self:
        if 0 < len(self.answers) < len(self.input):
            raise ValueError("send messages and approval responses apart, each with its own token")
        return self

    @property
    def answers(self) -> list[Answer]:
        return [item for item in self.input if isinstance(item, Answer)]

    @property
    def words(self) -> str:
        said = (item for item in self.input if isinstance(item, Said))
        return "\n\n".join(part.text for item in said for part in item.content)


def unsupported(parameters: dict[str, Any]) -> str:
    """A sentence about the first of these that we cannot honour, if there is one."""
    for name, value in parameters.items():
        if name not in IGNORED and value not in (None, ONLY.get(name)):
            return f"{name}: this parameter is not supported. {INSTEAD.get(name, '')}".strip()
    return ""
