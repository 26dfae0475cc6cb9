"""Any server that speaks OpenAI's chat completions."""

import json
from collections.abc import Iterator

from pydantic import BaseModel, JsonValue

from agent.llm.prompts import Completion, Exchange, Prompt, Proposal
from agent.llm.remote import Body, Remote, answer, functions


class _Function(BaseModel):
    name: str
    arguments: JsonValue = ""


class _Call(BaseModel):
    function: _Function


class _Message(BaseModel):
    content: str | None = None
    tool_calls: list[_Call] | None = None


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

    def request(self, prompt: Prompt) -> Body:
        # No temperature and no cap on tokens: reasoning models refuse the one and outrun the other.
        body = {**self.server.options, "model": self.model, "messages": list(_messages(prompt))}
        if not prompt.schema:
            return {**body, "tools": functions(prompt.tools)}
        schema = {"name": "choice", "strict": True, "schema": prompt.schema}
        return {**body, "response_format": {"type": "json_schema", "json_schema": schema}}

    def completion(self, body: Body) -> Completion:
        response = _Response.model_validate(body)
        choice, usage = response.choices[0], response.usage or _Usage()
        calls = [call.function for call in choice.message.tool_calls or []]
        return Completion(
            text=answer(choice.message.content),
            calls=[Proposal(c.name, {} if c.arguments == "" else c.arguments) for c in calls],
            model=response.model or "",
            finish_reason=choice.finish_reason or "stop",
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
        )


def _messages(prompt: Prompt) -> Iterator[Body]:
    yield {"role": "system", "content": prompt.instructions}
    for turn in prompt.turns:
        calls = [_call(call) for call in turn.calls]
        yield {"role": turn.role, "content": turn.text, **({"tool_calls": calls} if calls else {})}
        for call in turn.calls:
            yield {"role": "tool", "tool_call_id": _short_id(call), "content": call.result}


def _call(call: Exchange) -> Body:
    function = {"name": call.tool, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
    return {"id": _short_id(call), "type": "function", "function": function}


def _short_id(call: Exchange) -> str:
    """Some chat templates accept only nine letters and digits."""
    return call.id[-9:]
