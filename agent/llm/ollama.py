"""Ollama's own API, which alone lets a request set the size of the context.

Its client library gives the shape of an answer. The sending is ours, because the client cannot
set `truncate`, hides `Retry-After`, and drops the nested properties of a tool's arguments.
"""

from collections.abc import Iterator
from dataclasses import replace

from ollama import ChatResponse

from agent.llm.prompts import Additions, Completion, Prompt, Proposal
from agent.llm.remote import Body, Remote, answer, beyond, functions
from approvals.validation import json_object


class Ollama(Remote):
    name = "ollama"
    path = "/api/chat"

    def fitted(self, prompt: Prompt) -> Prompt:
        return super().fitted(replace(prompt, tools=[tool.spelled_out for tool in prompt.tools]))

    def request(self, prompt: Prompt) -> Body:
        options = {
            "temperature": 0,
            "num_predict": self.answer_tokens,
            **self.server.options,
            "num_ctx": self.server.context_tokens,
        }
        return {
            "model": self.model,
            "messages": list(_messages(prompt)),
            **({"format": prompt.schema} if prompt.schema else {"tools": functions(prompt.tools)}),
            "stream": False,
            "think": self.server.think,
            "truncate": False,  # Or it drops what overflows without a word.
            "options": options,
        }

    def completion(self, body: Body) -> Completion:
        made = dict(body["message"]).get("tool_calls") or []
        for call in made:
            if isinstance(written := call["function"]["arguments"], str):
                call["function"]["arguments"] = json_object(written)
        response = ChatResponse.model_validate(body)
        if response.done is False:
            raise ValueError("The answer is only a part.")
        calls = [call.function for call in response.message.tool_calls or []]
        return Completion(
            text=answer(response.message.content),
            calls=[Proposal(call.name, dict(call.arguments)) for call in calls],
            model=response.model or "",
            finish_reason=response.done_reason or "stop",
            input_tokens=response.prompt_eval_count,
            output_tokens=response.eval_count,
            additions=Additions(
                self.identity,
                beyond(body["message"], "role", "content", "tool_calls"),
                [beyond(call, "function") for call in made],
                # Thinking is prose, which has twice the bytes to a token that a prompt is allowed.
                size=len(response.message.thinking or "") // 2,
            ),
        )


def _messages(prompt: Prompt) -> Iterator[Body]:
    yield {"role": "system", "content": prompt.instructions}
    for turn in prompt.turns:
        calls = [
            {**turn.additions.of_call(n), "function": {"name": c.tool, "arguments": c.arguments}}
            for n, c in enumerate(turn.calls)
        ]
        message = {"role": turn.role, "content": turn.text, **turn.additions.message}
        yield {**message, "tool_calls": calls} if calls else message
        for call, sent in zip(turn.calls, calls, strict=True):
            link = {"tool_call_id": sent["id"]} if "id" in sent else {}
            yield {"role": "tool", "tool_name": call.tool, "content": call.result, **link}
