"""What a request may hold. Whatever we would have to ignore is refused by name."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    StrictBool,
    Tag,
    model_validator,
)

from approvals.api.base import Text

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
    "tools": [],
    "truncation": "auto",
}
INSTEAD = {
    "conversation": "Use previous_response_id.",
    "instructions": "An agent's instructions are set on the server.",
    "store": "Every run is stored.",
    "stream": "Wait for the response, or use background and fetch it.",
    "tools": "An agent's tools are set on the server.",
}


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


Item = Annotated[
    Annotated[Said, Tag("message")] | Annotated[Answer, Tag("mcp_approval_response")],
    Discriminator(_type_of),
]


class Metadata(Strict):
    subject: Annotated[Text, Field(max_length=200)] = ""


class NewResponse(BaseModel):
    model_config = ConfigDict(extra="allow")

    model: Annotated[str | None, Field(description="The agent's name.")] = None
    input: Annotated[
        list[Item], Field(min_length=1, max_length=50), BeforeValidator(_as_items, str | list[Item])
    ]
    previous_response_id: str | None = None
    metadata: Metadata | None = None
    background: StrictBool | None = None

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
