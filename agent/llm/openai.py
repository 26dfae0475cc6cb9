"""Any server that speaks OpenAI's chat completions."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import replace

from pydantic import BaseModel, JsonValue

from agent.llm.prompts import Additions, Completion, Exchange, Prompt, Proposal
from agent.llm.remote import Body, Remote, answer, beyond, functions

ALLOWED_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


class _Function(BaseModel):
    name: str
    arguments: JsonValue = ""


class _Call(BaseModel):
    function: _Function


class _Part(BaseModel):
    type: str = "text"
    text: str | None = None


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    tool_calls: list[_Call] | None = None

    @property
    def text(self) -> str | None:
        if isinstance(self.content, list):
            return "".join(part.text or "" for part in self.content if part.type == "text")
        return self.content


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Response(BaseModel):
    choices: list[_Choice]
    model: str | None = None
    usage: _Usage | None = None


class OpenAI(Remote):
    name = "openai"
    path = "/chat/completions"

    def complete(self, prompt: Prompt, seconds: float) -> Completion:
        completion = super().complete(prompt, seconds)
        names = {_allowed(tool.name): tool.name for tool in prompt.tools}
        calls = [replace(call, tool=names.get(call.tool, call.tool)) for call in completion.calls]
        return replace(completion, calls=calls)

    def request(self, prompt: Prompt) -> Body:
        # No temperature and no cap on tokens: reasoning models refuse the one and outrun the other.
        body = {**self.server.options, "model": self.model, "messages": list(_messages(prompt))}
        if not prompt.schema:
            return {**body, "tools": functions(prompt.tools, named=_allowed)}
        schema = {"name": "choice", "strict": True, "schema": prompt.schema}
        return {**body, "response_format": {"type": "json_schema", "json_schema": schema}}

    def completion(self, body: Body) -> Completion:
        response = _Response.model_validate(body)
        choice, usage = response.choices[0], response.usage or _Usage()
        calls = [call.function for call in choice.message.tool_calls or []]
        return Completion(
            text=answer(choice.message.text),
            calls=[Proposal(c.name, {} if c.arguments == "" else c.arguments) for c in calls],
            model=response.model or "",
            finish_reason=choice.finish_reason or "stop",
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            additions=self._additions(body["choices"][0]["message"]),
        )

    def _additions(self, message: Body) -> Additions:
        """A content that is a list goes back whole, as it holds the reasoning."""
        plain = () if isinstance(message.get("content"), list) else ("content",)
        calls = [beyond(call, "type", "function") for call in message.get("tool_calls") or []]
        return Additions(self.identity, beyond(message, "role", "tool_calls", *plain), calls)


def _messages(prompt: Prompt) -> Iterator[Body]:
    yield {"role": "system", "content": prompt.instructions}
    used_ids: set[str] = set()
    for turn in prompt.turns:
        calls = [_call(c, turn.additions.of_call(n), used_ids) for n, c in enumerate(turn.calls)]
        message = {"role": turn.role, "content": turn.text, **turn.additions.message}
        yield {**message, "tool_calls": calls} if calls else message
        for call, sent in zip(turn.calls, calls, strict=True):
            yield {"role": "tool", "tool_call_id": sent["id"], "content": call.result}


def _call(call: Exchange, added: Body, used_ids: set[str]) -> Body:
    """It keeps the server's own id, unless that is missing or an earlier call has it."""
    call_id = str(added.get("id", ""))
    if not call_id or call_id in used_ids:
        call_id = call.id[-9:]  # Some chat templates accept only nine letters and digits.
    used_ids.add(call_id)
    arguments = json.dumps(call.arguments, ensure_ascii=False)
    function = {"name": _allowed(call.tool), "arguments": arguments}
    return {**added, "id": call_id, "type": "function", "function": function}


def _allowed(name: str) -> str:
    """A tool's name as servers allow it. The hash keeps `crm.find` apart from `crm_find`."""
    if ALLOWED_NAME.fullmatch(name):
        return name
    plain = re.sub(r"^(?![A-Za-z])|[^A-Za-z0-9_-]", "_", name)
    return f"{plain[:55]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
