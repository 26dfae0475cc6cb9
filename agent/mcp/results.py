"""Reading what a tool answered over MCP."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from mcp_types import (
    CallToolResult,
    ContentBlock,
    EmbeddedResource,
    ResourceLink,
    TextContent,
    TextResourceContents,
)

from agent.llm.prompts import shortened
from approvals.validation import storable

SIZE = 100_000
NOTHING_CHANGED = "nothing_changed"
"""The key in an error's `_meta` with which a tool says that the call had no effect."""


@dataclass(frozen=True)
class Result:
    text: str
    is_error: bool
    data: str = ""
    """Its structured content as JSON, where the text does not already hold that."""
    changed_nothing: bool = False
    original: CallToolResult | None = None

    @classmethod
    def of(cls, answer: CallToolResult) -> Self:
        text = "\n".join(map(_as_text, answer.content))
        data = ""
        if _adds_to(text, answer.structured_content):
            data = json.dumps(answer.structured_content, ensure_ascii=False)
        if not text:
            text, data = data, ""
        return cls(
            shortened(storable(text), SIZE),
            answer.is_error,
            shortened(storable(data), SIZE),
            changed_nothing=(answer.meta or {}).get(NOTHING_CHANGED) is True,
            original=answer,
        )

    @property
    def whole(self) -> str:
        return f"{self.text}\n{self.data}" if self.data else self.text


def _as_text(part: ContentBlock) -> str:
    match part:
        case TextContent(text=text) | EmbeddedResource(resource=TextResourceContents(text=text)):
            return text
        case EmbeddedResource(resource=file):
            return f"[A file that cannot be shown: {file.uri}]"
        case ResourceLink():
            return f"[A link to {part.name}: {part.uri}] {part.description or ''}".strip()
        case _:
            return f"[An attachment that cannot be shown: {part.mime_type}]"


def _adds_to(text: str, structured: object) -> bool:
    # The Python SDK repeats any plain return value under "result".
    is_wrapper = isinstance(structured, dict) and structured.keys() == {"result"}
    if structured is None or (text and is_wrapper):
        return False
    with suppress(ValueError, RecursionError):
        return bool(json.loads(text) != structured)
    return True
