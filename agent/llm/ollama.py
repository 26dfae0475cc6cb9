"""Ollama's own API, which alone lets a request set the size of the context.

Its client library gives the shape of an answer. The sending is ours, because the client has no
way to read `Retry-After` or to set `truncate`.
"""

from collections.abc import Iterator

from ollama import ChatResponse

from agent.llm.prompts import Completion, Prompt, Proposal
from agent.llm.remote import Body, Remote, answer, functions
from approvals.validation import json_object


class Ollama(Remote):
    name = "ollama"
    path = "/api/chat"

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
        for call in dict(body["message"]).get("tool_calls") or []:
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
        )


def _messages(prompt: Prompt) -> Iterator[Body]:
    yield {"role": "system", "content": prompt.instructions}
    for turn in prompt.turns:
        calls = [{"function": {"name": c.tool, "arguments": c.arguments}} for c in turn.calls]
        yield {"role": turn.role, "content": turn.text, **({"tool_calls": calls} if calls else {})}
        for call in turn.calls:
            yield {"role": "tool", "tool_name": call.tool, "content": call.result}
